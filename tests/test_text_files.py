"""Plain text and CSV, in the encodings that people save them in."""

import random
import re

import pytest

from dripstone.errors import PromptError
from dripstone.sources.formats import format_of
from dripstone.sources.source import Source
from tests.support import shared_files


@pytest.mark.parametrize("text", ["Ada, 36", "Zoë is 34", "Иван Петров, 34 года"])
@pytest.mark.parametrize(
    "encoding",
    ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"],
)
def test_unicode_is_read_without_a_note(text, encoding):
    source = Source(text.encode(encoding))
    assert (source.text, source.notes) == (text, [])


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "café"),
        ("cp1252", "Zoë is 34"),
        ("cp1252", "Zoë Müller"),
        ("cp1252", "Hélène, 34"),
        ("cp1252", "naïve résumé"),
        ("cp1252", "Chloë Brontë"),
        ("cp1253", "Γιώργος Παπαδόπουλος, 34"),
        ("cp1252", "Total: £412.50"),
        ("cp1252", "He said “hello” for 12 €"),
        ("cp1250", "Klient: Łukasz Wałęsa, ulica Długa 5, Gdańsk."),
        ("cp1251", "Invoice 17, payment due in thirty days.\nCustomer: Иван Петров"),
        ("cp932", "Invoice 17, due soon. Customer: 山田太郎"),
        ("cp949", "김철수, 서울, 34세"),
        ("gb18030", "Invoice 17. Customer: 王小明"),
    ],
)
def test_a_legacy_encoding_is_guessed_and_named(encoding, text):
    source = Source(text.encode(encoding))
    assert source.text == text
    [note] = source.notes
    assert text.encode(encoding).decode(re.search(r"guessed to be (\w+)", note)[1]) == text


def test_the_only_accent_may_come_last():
    assert Source(b"word " * 60_000 + "Zoë".encode()).text.endswith("Zoë")


def test_a_stated_encoding_is_obeyed_and_a_wrong_one_is_refused():
    source = Source("½ cup".encode("cp1252"), encoding="cp1252")
    assert (source.text, source.notes) == ("½ cup", [])
    for wrong in ("utf-8", "ascii", "no-such"):
        with pytest.raises(PromptError, match="--encoding"):
            _ = Source("Иван Петров".encode("cp1251"), encoding=wrong).text


def test_a_stray_byte_in_a_stated_encoding_costs_one_character():
    source = Source("Zoë Müller".encode() + b"\x92s", encoding="utf-8")
    assert source.text == "Zoë Müller\ufffds"
    assert "1 in all" in source.notes[0]


def test_a_log_loses_its_colour_codes():
    log = b"\x1b[1;31mERROR\x1b[0m disk full\r\n\x1b[2K\x1b[32mok\x1b(B\x1b[m\n"
    assert Source(log, name="a.log").text == "ERROR disk full\nok"


def test_binary_data_is_refused():
    with pytest.raises(PromptError, match=r"a\.bin: It is not text"):
        _ = Source(random.Random(0).randbytes(2000), name="a.bin").text


def test_text_is_only_stripped_and_given_plain_line_ends():
    [page] = Source(b" \r\na,  b\r\n\r\n\r\n\tc\rd \n", name="a.txt").pages
    assert (page.text, page.tables) == ("a,  b\n\n\n\tc\nd", ())


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("name,age", "\nAda,36"),
        ("name\tage", "\nAda, Countess\t36"),
        ('"full\nname";age', "\nAda;36"),
        ("Staff,,\n\nname,age,city", "\nAda,36,London"),
        ("name", ""),
    ],
)
def test_a_csv_keeps_its_text_and_knows_its_header(header, rows):
    [page] = Source((header + rows).encode(), name="a.CSV").pages
    [table] = page.tables
    assert page.text[table.start : table.header_end] == header
    assert page.text[table.header_end : table.end] == rows


@pytest.mark.parametrize(
    ("data", "name", "expected"),
    [
        (b"<!-- saved -->\n<!DOCTYPE html><p>a", "stdin", "html"),
        ("<html><p>a".encode("utf-16"), "report.xls", "html"),
        (b"<html> is a tag", "a.txt", "text"),
        (b"From ada Mon Jan 1\nMessage-ID: <1@x>\n\nHi", "stdin", "mail"),
        (b"Name: Ada\nAge: 36", "stdin", "text"),
    ],
)
def test_content_tells_the_format_where_the_name_does_not(data, name, expected):
    assert format_of(data, name) == expected


@pytest.mark.parametrize("path", shared_files("documents", "*/*.csv"))
def test_a_real_csv_is_read_as_written(path):
    encoding = "cp932" if "kanji" in path.name else "utf-8"
    assert Source(path).text == path.read_text(encoding).strip()
