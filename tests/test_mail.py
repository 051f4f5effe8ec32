"""Mail, as .eml and as Outlook saves it."""

import base64
import io
import struct
from email.message import EmailMessage
from itertools import islice

import PIL.Image
import pytest
from compressed_rtf import compress

from dripstone.errors import PromptError
from dripstone.sources.file import File
from dripstone.sources.source import Source
from tests.support import shared_files

PNG = b"\x89PNG\r\n\x1a\n" + bytes(50)


def mail(body="Hello", subject="Bill", **options):
    message = EmailMessage()
    message["Subject"] = subject
    message.set_content(body, **options)
    return message


def eml(message):
    return Source(bytes(message), name="a.eml")


def test_headers_and_body_are_decoded():
    message = mail("Total: 412.50 €", "Счёт 17", cte="base64")
    message["From"], message["X-Spam"] = "Zoë <zoe@example.com>", "no"
    assert eml(message).text == "From: Zoë <zoe@example.com>\nSubject: Счёт 17\n\nTotal: 412.50 €"


@pytest.mark.parametrize(
    ("data", "text"),
    [
        ("To: Zoë <z@, x\n\nMüller".encode(), "To: Zoë <z@, x\n\nMüller"),
        ("Subject: é\r\n\r\nZoë".encode("utf-16"), "Subject: é\n\nZoë"),
        (b"Content-Type: text/plain; charset=iso-8859-1\n\n\xbd \x80", "½ €"),
        (b"Content-Type: text/plain; charset=unknown-8bit\n\nZo\xeb M\xfcller", "Zoë Müller"),
        (
            b"Content-Type: text/plain; charset=iso-2022-jp\n\n" + "山田".encode("iso2022_jp"),
            "山田",
        ),
        (b"Content-Type: text/plain; format=flowed\n\na \nb\n-- \nAda", "a b\n-- \nAda"),
        (b"Content-Type: text/html\n\n<p>1<b>2</b><script>x</script>", "12"),
        (b"Content-Type: multipart/mixed; boundary=b\n\nno parts", "no parts"),
    ],
)
def test_untidy_mail_is_read(data, text):
    assert eml(data).text == text


@pytest.mark.parametrize(("html", "body"), [("<table><td>Tea<td>4", "Tea | 4"), ("<p>", "Hello")])
def test_of_two_forms_of_the_body_the_html_is_read_unless_it_is_blank(html, body):
    message = mail()
    message.add_alternative(html, subtype="html")
    assert eml(message).text == f"Subject: Bill\n\n{body}"


def test_attachments_are_further_pages_that_name_themselves():
    message, inner = mail(), mail("Inside", "Old")
    inner.add_attachment("<p>deep", subtype="html", filename="d.html")
    message.add_attachment("who,sum\nŚ,4", subtype="csv", filename="ż.csv", charset="iso-8859-2")
    message.add_attachment(inner, filename="old.eml")
    body, table, old, deep = eml(message).pages
    assert body.text == "Subject: Bill\nAttachments: ż.csv, old.eml\n\nHello"
    assert (table.label, table.text) == ("attachment ż.csv", "Attachment: ż.csv\n\nwho,sum\nŚ,4")
    assert table.text[table.tables[0].start : table.tables[0].header_end] == "who,sum"
    assert old.text.endswith("Inside")
    assert deep.label == "attachment old.eml, attachment d.html"
    assert deep.text.endswith("deep")


def test_an_attached_mail_may_be_in_base64():
    head = b"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n"
    assert eml(head + base64.encodebytes(bytes(mail("Inside")))).text.endswith("Inside")


def test_logos_and_signatures_are_named_but_not_read():
    message = mail("<img src='cid:logo'>Hello", subtype="html")
    message.add_related(PNG * 1000, "image", "png", cid="<logo>", filename="logo.png")
    message.add_attachment(b"\0\1", "application", "pkcs7-signature", filename="smime.p7s")
    assert eml(message).text.endswith("not read: logo.png, smime.p7s\n\nHello")


@pytest.mark.parametrize(("size", "count"), [((900, 1200), 1), ((400, 400), 0), ((1800, 200), 0)])
def test_a_large_picture_in_the_body_is_a_further_page(size, count):
    PIL.Image.new("1", size).save(buffer := io.BytesIO(), "PNG")
    message = mail("<img src='cid:a'>Hello", subtype="html")
    message.add_related(buffer.getvalue(), "image", "png", cid="<a>", filename="a.png")
    assert [page.scan().data for page in eml(message).pages[1:]] == [buffer.getvalue()] * count


def test_a_large_picture_in_the_body_that_cannot_be_read_is_noted():
    message = mail("<img src='cid:a'>Hello", subtype="html")
    message.add_related(bytes(50_000), "image", "heic", cid="<a>", filename="a.heic")
    source = eml(message)
    assert len(source.pages) == 1
    assert source.notes == ["a.eml: The picture a.heic in its body was not read."]


@pytest.mark.parametrize(
    "data", [bytes(range(256)), b"PK\x03\x04 cut short"], ids=["binary", "zip"]
)
@pytest.mark.parametrize("params", [{}, {"charset": "utf-8"}])
def test_an_attachment_that_cannot_be_read_is_named_in_the_error(data, params):
    message = mail()
    message.add_attachment(data, "application", "octet-stream", filename="x.bin", params=params)
    with pytest.raises(PromptError, match=r"^a\.eml, attachment x\.bin: "):
        _ = eml(message).text


def test_encrypted_mail_is_refused():
    with pytest.raises(PromptError, match="encrypted"):
        _ = eml(b"Content-Type: application/pkcs7-mime\n\nabcd").text


def test_a_mail_that_is_cut_short_says_so():
    source = eml(b"Content-Type: multipart/mixed; boundary=b\n\n--b\n\nHel")
    assert source.text == "Hel"
    assert "ends early" in source.notes[0]


@pytest.mark.parametrize("depth", [10, 100, 5000])
@pytest.mark.parametrize("level", ["message/rfc822\n", "multipart/mixed; boundary=b{0}\n\n--b{0}"])
def test_deep_nesting_is_refused(level, depth):
    depth *= 4 if "multipart" in level else 1
    data = "".join(f"Content-Type: {level.format(at)}\n" for at in range(depth)) + "\nHello"
    with pytest.raises(PromptError, match="nested more than"):
        _ = eml(data.encode()).text


def properties(header, values, numbers=()):
    """A folder of an Outlook file. A key is a property's number, or else a stream's own name."""
    rows = b"".join(
        struct.pack("<HH4xQ", 0x40 if value >> 32 else 3, key, value)  # a time, or an integer
        for key, value in dict(numbers).items()
    )
    folder = {"__properties_version1.0": bytes(header) + rows}
    for key, value in values.items():
        kind = {str: "001F", bytes: "0102", dict: "000D"}[type(value)]
        name = key if isinstance(key, str) else f"__substg1.0_{key:04X}{kind}"
        folder[name] = value.encode("utf-16-le") if isinstance(value, str) else value
    return folder


def msg(values, numbers=()):
    """The smallest compound file that holds these properties, all in its stream of small data."""
    end, none, entries, small, chain = 0xFFFFFFFE, 0xFFFFFFFF, [], bytearray(), []

    def add(name, value):
        at, entry = len(entries), {"name": name, "next": none, "child": none, "data": (0, 0)}
        entries.append(entry)
        if isinstance(value, dict):
            entry["kind"] = 1 if at else 5
            for child in [add(*item) for item in value.items()]:
                entries[child]["next"], entry["child"] = entry["child"], child
        else:
            count = -(-len(value) // 64)
            entry["kind"], entry["data"] = 2, (len(chain), len(value))
            chain.extend([*range(len(chain) + 1, len(chain) + count), end])
            small.extend(value.ljust(count * 64, b"\0"))
        return at

    def table(numbers):
        return struct.pack("<128I", *numbers, *[none] * (128 - len(numbers)))

    add("Root Entry", properties(32, values, numbers))
    entries[0]["data"] = (18, len(small))
    directory = b"".join(
        struct.pack("<64sHBx", e["name"].encode("utf-16-le"), 2 * len(e["name"]) + 2, e["kind"])
        + struct.pack("<3I36xIQ", none, e["next"], e["child"], *e["data"])
        for e in entries
    )
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H10x9I", 62, 3, 0xFFFE, 9, 6, 1, 2, 0, 4096, 1, 1, end, 0, 0
    )
    sectors = table([0xFFFFFFFD, end, *range(3, 18), end, *range(19, 34), end])
    body = table(chain) + directory.ljust(8192, b"\0") + small.ljust(8192, b"\0")
    return Source(header.ljust(512, b"\xff") + sectors + body, name="a.msg")


def test_an_outlook_mail_has_its_headers_and_attachments():
    inner = properties(24, {0x0037: "Old", 0x1000: "Inside"}, {0x3FFD: 1252})
    source = msg(
        {
            0x0037: "Bill",
            0x0C1A: "Zoë",
            0x0C1F: "/O=ACME/CN=ZOE",
            0x1013: "<p>Щи".encode("koi8-r"),
            "__recip_version1.0_#0": properties(8, {0x3001: "Bo", 0x39FE: "b@x.org"}, {0x0C15: 2}),
            "__attach_version1.0_#0": properties(8, {0x3707: "a.txt", 0x3701: b"Note"}),
            "__attach_version1.0_#1": properties(8, {0x3001: "Old", 0x3701: inner}),
            "__attach_version1.0_#2": properties(8, {0x3707: "l.png", 0x3701: PNG, 0x3712: "l"}),
        },
        {0x3FDE: 20866, 0x0039: 116444736000000000},
    )
    assert [page.text for page in source.pages] == [
        "From: Zoë\nCc: Bo <b@x.org>\nDate: Thu, 01 Jan 1970 00:00:00 +0000\nSubject: Bill\n"
        "Attachments: a.txt, Old\nInline pictures and signatures, not read: l.png\n\nЩи",
        "Attachment: a.txt\n\nNote",
        "Attachment: Old\n\nSubject: Old\n\nInside",
    ]


@pytest.mark.parametrize(
    "rtf",
    [
        rb"{\rtf1\ansi\ansicpg1252 Zo\'eb paid {\b 12}\par}",
        rb"{\rtf1\ansi\fromhtml1 {\*\htmltag64 <p>}Zo\'eb paid 12{\*\htmltag72 </p>}}",
    ],
)
def test_an_outlook_body_in_rich_text_alone_is_read(rtf):
    assert msg({0x1009: compress(rtf)}).text == "Zoë paid 12"


def test_an_old_outlook_mail_is_read_in_its_code_page():
    assert msg({"__substg1.0_1000001E": "Śląsk".encode("cp1250")}, {0x3FFD: 1250}).text == "Śląsk"


@pytest.mark.parametrize("path", shared_files("documents", "docling/*_with_attachment.*"))
def test_a_real_mail_has_its_body_and_attachment(path):
    body, attached = islice(File(path.read_bytes(), path.name).pages(), 2)
    assert "From: Alice Example <alice@example.com>\nTo: Bob Example <bob@" in body.text
    assert "contains an attachment" in body.text
    assert attached.text.startswith("Attachment: test.txt\n\nThis is a test")


@pytest.mark.parametrize("path", shared_files("documents", "markitdown/*.msg"))
def test_a_real_outlook_mail_is_read(path):
    text = Source(path).text
    assert "test.sender@example.com" in text
    assert "body of the test email" in text
