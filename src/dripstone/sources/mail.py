"""A mail in the internet's own format (.eml), or a web page saved in it (.mht)."""

import re
from collections.abc import Iterator
from email import errors, message_from_bytes, policy
from email.message import EmailMessage
from typing import Any, cast

from dripstone.errors import PromptError
from dripstone.sources.content import Page
from dripstone.sources.decoding import decode, decode_declared
from dripstone.sources.file import MAX_NESTING, File
from dripstone.sources.letter import Attachment, Body, Letter, pages_of

MAX_PART_DEPTH = 4 * MAX_NESTING
MAX_PARTS = 1000
_HEADERS = ("From", "Reply-To", "To", "Cc", "Bcc", "Date", "Subject")


class _Part(EmailMessage):
    """Stops the parser at the limits, since its work on each line grows with the depth."""

    depth = 0

    def attach(self, payload: Any) -> None:
        payload.depth = self.depth + 1
        if payload.depth > MAX_PART_DEPTH:
            cause = f"Its parts are nested more than {MAX_PART_DEPTH} deep."
            raise PromptError(cause, "save the inner file")
        super().attach(payload)
        if len(self.get_payload()) > MAX_PARTS:
            raise PromptError(f"It has over {MAX_PARTS:,} parts.", "save them as files")


def read(file: File) -> Iterator[Page]:
    data = file.data
    if data.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")):  # saved by a text editor
        data = decode(data).encode()
    message = message_from_bytes(data.lstrip(), _Part, policy=policy.default)
    return pages_of(_letter(message, file), file)


def _letter(message: EmailMessage, file: File) -> Letter:
    letter = Letter()
    for name in _HEADERS:
        for raw in (value for key, value in message.raw_items() if key.title() == name):
            if not raw.isascii():
                data = raw.encode(errors="surrogateescape")
                raw = decode_declared(
                    data, next(filter(None, message.get_charsets()), None), file.note
                )
            # Read as free text, because the parsers for addresses and dates drop what is malformed.
            value = policy.default.header_factory("subject", " ".join(raw.split()))
            letter.headers.append((name, str(value)))
    _add(message, letter, file)
    return letter


def _add(part: EmailMessage, letter: Letter, file: File) -> None:
    kind, name = part.get_content_type(), part.get_filename() or ""
    if not part.is_multipart():
        _add_leaf(part, letter, file)
        return
    children = cast(list[EmailMessage], part.get_payload())
    if kind in ("message/rfc822", "message/global"):
        if "base64" in part.get("Content-Transfer-Encoding", "").lower():
            # The standard forbids this, so the parser took the encoded mail for a body.
            children[0]["Content-Transfer-Encoding"] = "base64"
            letter.attachments.append(Attachment(name, _bytes(children[0], file), "message/rfc822"))
        else:
            letter.attachments.append(Attachment(name, _letter(children[0], file), kind))
    elif kind.startswith("message/"):  # a report of delivery, which is written as headers
        letter.bodies += [Body(child.as_string()) for child in children]
    else:
        if any(isinstance(each, errors.CloseBoundaryNotFoundDefect) for each in part.defects):
            file.note("It ends early, so its last part may be incomplete.")
        first = len(letter.bodies)
        for child in children:
            _add(child, letter, file)
        if kind == "multipart/alternative":
            forms = letter.bodies[first:]
            plain, html = "\n".join(f.plain for f in forms), "".join(f.html for f in forms)
            letter.bodies[first:] = [Body(plain, html)]


def _add_leaf(part: EmailMessage, letter: Letter, file: File) -> None:
    kind, name, data = part.get_content_type(), part.get_filename() or "", _bytes(part, file)
    charset, is_inline = part.get_content_charset(), not part.is_attachment()
    # A multipart gets here if its boundary is missing, and is then shown as it is written.
    if name or not is_inline or not kind.startswith(("text/plain", "text/html", "multipart/")):
        address = str(part.get("Content-ID") or part.get("Content-Location", "")).strip("<> ")
        letter.attachments.append(Attachment(name, data, kind, charset, address, is_inline))
        return
    text = decode_declared(data, charset, file.note, file.encoding)
    if str(part.get_param("format")).lower() == "flowed":  # RFC 3676: a last space joins two lines
        space = "" if str(part.get_param("delsp")).lower() == "yes" else " "
        text = re.sub(r"(?<!^--) \n(?![>\n]) ?", space, text, flags=re.M)
    letter.bodies.append(Body(html=text) if kind == "text/html" else Body(text))


def _bytes(part: EmailMessage, file: File) -> bytes:
    data = cast(bytes | None, part.get_payload(decode=True))
    if any(isinstance(each, errors.InvalidBase64LengthDefect) for each in part.defects):
        where = f"attachment {name}" if (name := part.get_filename()) else ""
        raise file.error("Its base64 is damaged.", "save the mail again", where=where)
    return data or b""
