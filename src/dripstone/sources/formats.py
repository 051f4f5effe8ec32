"""Tells a file's format by its content, and by its name only where the content cannot say."""

import io
import re
import zipfile
from pathlib import PurePath

from dripstone.errors import PromptError
from dripstone.media import Document, Image

_PICTURE = re.compile(rb"II\*\0|MM\0\*|BM....\0\0\0\0", re.DOTALL).match  # TIFF and BMP
_ZIP, _COMPOUND = b"PK\x03\x04", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_BY_FOLDER = {"word": "word", "xl": "excel", "ppt": "powerpoint"}
_BY_ENDING = {
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".eml", ".mht", ".mhtml"), "mail"),
    **dict.fromkeys((".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".log"), "text"),
}
_HTML = re.compile(
    rb"(?:\s|<\?xml[^>]*>|<!--.*?-->)*+<(?:!doctype\s+html|html|head|body|meta|table)[\s>]",
    re.I | re.S,
).match
_MAIL_START = re.compile(rb"[\w-]+: |From \S+ ").match
_MAIL_HEADER = re.compile(rb"^(?:MIME-Version|Message-ID|Received):", re.I | re.M).search
NEEDS_PASSWORD = "It needs a password.", "save a copy without one"
_UNSUPPORTED = "save it as PDF, .docx, .xlsx, .pptx or text"


def format_of(data: bytes, name: str) -> str:
    """The name of the module in this package that reads the file. Raises if none does."""
    ending = PurePath(name).suffix.lower()
    if data[:1024].lstrip().startswith(b"%PDF-") or (ending == ".pdf" and Document.type_of(data)):
        return "pdf"
    if Image.type_of(data) or _PICTURE(data):
        return "picture"
    if data.startswith(_ZIP):
        folders = {each.partition("/")[0] for each in zipfile.ZipFile(io.BytesIO(data)).namelist()}
        for folder, module in _BY_FOLDER.items():
            if folder in folders:
                return module
        raise PromptError(
            "It is an archive, or a format that is not read.", "unpack it", _UNSUPPORTED
        )
    if data.startswith(_COMPOUND):
        return _compound_format(data)
    if data.startswith(b"{\\rtf"):
        raise PromptError("It is Rich Text, which is not read.", _UNSUPPORTED)
    if ending in _BY_ENDING:
        return _BY_ENDING[ending]
    # Without byte order marks and zeros, tags look the same in every Unicode encoding.
    start = data[:65536].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    head = re.split(rb"\r?\n\r?\n", start, maxsplit=1)[0]
    is_mail = _MAIL_START(head) and _MAIL_HEADER(head)
    return "html" if _HTML(start) else "mail" if is_mail else "text"


def _compound_format(data: bytes) -> str:
    """Old Office files and Outlook's messages share a container, whose streams tell them apart."""

    def has(stream: str) -> bool:
        return stream.encode("utf-16-le") in data

    if has("__substg1.0_"):
        return "outlook"
    if has("Workbook") and not (has("WordDocument") or has("PowerPoint Document")):
        return "excel"  # those two have such a stream if a sheet is embedded in them
    if has("EncryptedPackage"):
        raise PromptError(*NEEDS_PASSWORD)
    raise PromptError("It is in an old Office format, which is not read.", _UNSUPPORTED)
