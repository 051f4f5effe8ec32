"""A mail saved by Outlook (.msg).

The file is a tree of folders: one for the mail, and one for each recipient and attachment. A text
is a stream named for its property's number, and numbers share one stream. See [MS-OXMSG].
"""

import io
import mimetypes
import struct
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from typing import Any

from compressed_rtf import decompress
from olefile import OleFileIO
from striprtf.striprtf import rtf_to_text

from dripstone.sources.content import Page
from dripstone.sources.decoding import decode_declared
from dripstone.sources.file import File
from dripstone.sources.letter import Attachment, Body, Letter, pages_of

_SUBJECT, _SENT, _PLAIN, _RTF, _HTML = 0x0037, 0x0039, 0x1000, 0x1009, 0x1013
_SENDER, _SENDER_ADDRESSES, _STARTS, _ENDS = 0x0C1A, (0x5D01, 0x0C1F), 0x0060, 0x0061
_NAME, _ADDRESSES, _RECIPIENT_KIND = 0x3001, (0x39FE, 0x3003), 0x0C15
_DATA, _FILE_NAMES, _MEDIA_TYPE = 0x3701, (0x3707, 0x3704, _NAME), 0x370E
_CONTENT_ID, _IS_HIDDEN, _CODE_PAGE, _HTML_CODE_PAGE = 0x3712, 0x7FFE, 0x3FFD, 0x3FDE
_CHARSETS = {20866: "koi8-r", 50220: "iso2022_jp", 51932: "euc_jp", 54936: "gb18030"} | {
    28590 + part: f"iso8859-{part}" for part in range(1, 16)
}


class _Folder:
    def __init__(
        self, ole: Any, entry: Any, path: list[str], file: File, charset: str = ""
    ) -> None:
        self._ole, self._path, self.file = ole, path, file
        self._entries = {each.name: each for each in entry.kids}
        # Each number takes 16 bytes, after a header whose size depends on the kind of folder.
        header = 32 if not path else 24 if path[-1].startswith("__substg") else 8
        table = self._stream("__properties_version1.0")[header:]
        rows = struct.iter_unpack("<HH4xQ", table[: len(table) // 16 * 16])
        masks = {0x0003: 0xFFFFFFFF, 0x000B: 0xFF}  # the rest of a shorter value is not cleared
        self.numbers: dict[int, int] = {
            key: value & masks.get(kind, -1) for kind, key, value in rows
        }
        self._charset = self.charset(_CODE_PAGE) or self.charset(_HTML_CODE_PAGE) or charset

    def charset(self, key: int) -> str:
        return _CHARSETS.get(page, f"cp{page}") if (page := self.numbers.get(key)) else ""

    def folders(self, prefix: str) -> Iterator[_Folder]:
        for name in sorted(name for name in self._entries if name.startswith(prefix)):
            path = [*self._path, name]
            yield _Folder(self._ole, self._entries[name], path, self.file, self._charset)

    def data(self, key: int, kind: str = "0102") -> bytes:
        return self._stream(f"__substg1.0_{key:04X}{kind}")

    def text(self, *keys: int) -> str:
        """The first of these properties that it has."""
        for key in keys:
            if data := self.data(key, "001F"):
                return data.decode("utf-16-le", "replace").rstrip("\0").replace("\r\n", "\n")
            if data := self.data(key, "001E").rstrip(b"\0"):
                return decode_declared(data, self._charset, self.file.note)
        return ""

    def time(self, key: int) -> str:
        if not (ticks := self.numbers.get(key)):
            return ""
        return format_datetime(datetime(1601, 1, 1, tzinfo=UTC) + timedelta(seconds=ticks // 10**7))

    def _stream(self, name: str) -> bytes:
        if name not in self._entries:
            return b""
        self.file.count_unpacked(size := self._entries[name].size)
        data: bytes = self._ole.openstream([*self._path, name]).read()
        if len(data) < size:
            raise self.file.error("It ends early.", "save it again")
        return data


def read(file: File) -> Iterator[Page]:
    with OleFileIO(io.BytesIO(file.data)) as ole:
        letter = _letter(_Folder(ole, ole.root, [], file))
    return pages_of(letter, file)


def _letter(mail: _Folder) -> Letter:
    recipients: dict[int, list[str]] = {1: [], 2: [], 3: []}
    for each in mail.folders("__recip_version1.0_"):
        kind = each.numbers.get(_RECIPIENT_KIND, 1) & 3 or 1
        recipients[kind].append(_person(each.text(_NAME), each.text(*_ADDRESSES)))
    headers = [
        ("From", _person(mail.text(_SENDER), mail.text(*_SENDER_ADDRESSES))),
        *zip(("To", "Cc", "Bcc"), map(", ".join, recipients.values()), strict=True),
        ("Date", mail.time(_SENT)),
        ("Subject", mail.text(_SUBJECT)),
        ("Starts", mail.time(_STARTS)),
        ("Ends", mail.time(_ENDS)),
    ]
    plain, html = mail.text(_PLAIN), mail.text(_HTML)
    if data := mail.data(_HTML).rstrip(b"\0"):
        html = decode_declared(data, mail.charset(_HTML_CODE_PAGE), mail.file.note)
    if not (plain.strip() or html) and (data := mail.data(_RTF)):
        plain = rtf_to_text(
            decompress(data).decode("cp1252", "replace").rstrip("\0"), errors="replace"
        )
    attachments = [*map(_attachment, mail.folders("__attach_version1.0_"))]
    return Letter(headers, [Body(plain, html)], attachments)


def _attachment(folder: _Folder) -> Attachment:
    name = folder.text(*_FILE_NAMES)
    for inner in folder.folders(f"__substg1.0_{_DATA:04X}000D"):
        if inner.numbers:
            return Attachment(name, _letter(inner))
        # An object pasted into a Rich Text body, which is nearly always a picture.
        return Attachment(name, b"", "image/ole", is_inline=True)
    kind = folder.text(_MEDIA_TYPE).lower() or mimetypes.guess_type(name)[0] or ""
    if kind == "multipart/signed":  # a signed mail keeps all its content here
        name += ".eml"
    if not (data := folder.data(_DATA)):
        folder.file.note(f"Its attachment {name} is empty, or only a link to a file.")
    address = folder.text(_CONTENT_ID)
    is_inline = bool(address or folder.numbers.get(_IS_HIDDEN))
    return Attachment(name, data, kind, content_id=address, is_inline=is_inline)


def _person(name: str, address: str) -> str:
    """An address inside an Exchange server, such as /O=ACME/CN=ADA, tells a reader nothing."""
    return f"{name} <{address}>" if name and "@" in address and name != address else name or address
