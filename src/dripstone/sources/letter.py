"""A mail as pages, whichever format it was saved in: headers and body, then each attachment."""

import mimetypes
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from zipfile import BadZipFile

from dripstone.errors import PromptError
from dripstone.sources.content import Page, PageWriter, Table
from dripstone.sources.decoding import decode_declared
from dripstone.sources.file import File
from dripstone.sources.formats import format_of
from dripstone.sources.html import write_html

_LARGEST_LOGO = 30_000
_MOST_LOGO_PIXELS = 250_000
_WIDEST_STRIP = 250  # a banner is long, but no more than this many pixels across
_SIGNATURES = ("pkcs7-signature", "pgp-signature", "pgp-keys")
_DECORATIONS = ("image/", "font/", "text/css")


@dataclass(frozen=True)
class Body:
    plain: str = ""
    html: str = ""
    """It is preferred to `plain`, since it is what the reader saw and it keeps its tables."""


@dataclass(frozen=True)
class Attachment:
    name: str
    content: bytes | Letter
    media_type: str = ""
    charset: str | None = None
    content_id: str = ""
    """The address by which the body may show it."""
    is_inline: bool = False


@dataclass
class Letter:
    headers: list[tuple[str, str]] = field(default_factory=list)
    bodies: list[Body] = field(default_factory=list)
    attachments: list[Attachment] = field(default_factory=list)


def pages_of(letter: Letter, file: File) -> Iterator[Page]:
    html = "".join(body.html for body in letter.bodies)
    attached, unread = list[tuple[str, Attachment]](), list[str]()
    for number, each in enumerate(letter.attachments, 1):
        name = " ".join(each.name.split()) or str(number)
        if not PurePath(name).suffix and each.media_type != "application/octet-stream":
            name += mimetypes.guess_extension(each.media_type) or ""
        if each.media_type.endswith(("pkcs7-mime", "pgp-encrypted")):
            raise file.error("It is encrypted or sealed.", "save it from a mail program as text")
        if _is_decoration(each, html) and not _is_pasted_document(each):
            unread.append(name)
            if each.media_type.startswith("image/") and len(_data(each)) > _LARGEST_LOGO:
                file.note(f"The picture {name} in its body was not read.")
        else:
            attached.append((name, each))
    headers = [
        *letter.headers,
        ("Attachments", ", ".join(name for name, _ in attached)),
        ("Inline pictures and signatures, not read", ", ".join(unread)),
    ]
    writer = PageWriter()
    for name, value in headers:
        writer.paragraph(value.strip() and f"{name}: {' '.join(value.split())}", "\n")
    for body in letter.bodies:
        if not (body.html and write_html(body.html, writer, file)):
            writer.paragraph(body.plain.strip())
    yield writer.page("the message" if attached else "")
    for name, each in attached:
        for page in _attachment_pages(name, each, file):
            yield _named(page, f"{name}, {page.label}" if page.label else name)


def _is_decoration(attachment: Attachment, html: str) -> bool:
    """Whether it is a logo, a font or a signature, and so not worth reading.

    A large picture that the body does not show is none of those: it may be a receipt.
    """
    if attachment.media_type.startswith(_DECORATIONS) and isinstance(attachment.content, bytes):
        is_shown = bool(attachment.content_id) and attachment.content_id in html
        return is_shown or (attachment.is_inline and len(attachment.content) <= _LARGEST_LOGO)
    return attachment.media_type.endswith(_SIGNATURES)


def _is_pasted_document(attachment: Attachment) -> bool:
    """A picture that is too large for a logo, such as a receipt or a screenshot."""
    # One with a web address illustrates a saved page.
    if not attachment.media_type.startswith("image/") or "://" in attachment.content_id:
        return False
    from dripstone.sources.picture import size_of

    width, height = size_of(_data(attachment))
    return width * height > _MOST_LOGO_PIXELS and min(width, height) > _WIDEST_STRIP


def _data(attachment: Attachment) -> bytes:
    return attachment.content if isinstance(attachment.content, bytes) else b""


def _attachment_pages(name: str, attachment: Attachment, file: File) -> Iterator[Page]:
    if isinstance(attachment.content, Letter):
        return pages_of(attachment.content, file.attached(name, b""))
    inner = file.attached(name, attachment.content)
    with suppress(PromptError, BadZipFile):  # `pages` meets the same fault, and names the file
        if attachment.charset and format_of(inner.data, name) in ("text", "html"):
            text = decode_declared(inner.data, attachment.charset, inner.note)
            inner = replace(inner, data=text.encode(), encoding="utf-8")
    return inner.pages()


def _named(page: Page, name: str) -> Page:
    """An attachment's page under a line with its name, with all offsets moved to match."""
    line = f"Attachment: {name}\n\n"
    by = len(line)
    tables = [Table(each.start + by, each.header_end + by, each.end + by) for each in page.tables]
    text = line + page.text if page.text else line.rstrip()
    inner = page.locate
    locate = (lambda start, end: inner(start - by, end - by)) if inner else None
    return replace(page, text=text, tables=tables, label=f"attachment {name}", locate=locate)
