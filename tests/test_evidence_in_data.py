"""Values in CSV, JSON, XML, logs and mail, and in text that a page's end interrupts."""

from datetime import date, datetime, time

import pytest

from dripstone import InvalidOutputError
from tests.test_misses import extract

CLAUSE = (
    "The supplier shall deliver the goods within thirty days",
    "and bear all costs of carriage.",
)
URL = "https://shop.example.com/products/outdoor/furniture/garden-chair-teak/variant-{}/details"


@pytest.mark.parametrize(
    ("kind", "text", "value", "words"),
    [
        (str, "code,amount\nINV-17200,5", "INV-17200", "INV-17200"),
        (int, "code,amount\nINV-17200,5", 5, "5"),
        (str, "code,amount\nRoom 12,250", "Room 12", "Room 12"),
        (int, "store,2023,2024\n1,237,682", 682, "682"),
        (int, "1,237,682\n2,9,921\n3,14,800", 682, "682"),
        (int, '{"sales":[729,900,178]}', 900, "900"),
        (int, 'name,address,qty,price\nAnn,"1 High St\nLeeds",3,199', 199, "199"),
        (int, 'name,qty,price\nMonitor 24",3,199', 199, "199"),
        (float, "gene,count,p\nTP53,12,3e-05", 3e-05, "3e-05"),
        (float, "name,qty,discount\nAnn,3,15%", 0.15, "15%"),
        (date, "date,qty\n06-Mar-24,12", "2024-03-06", "06-Mar-24"),
        (time, "10:04:10 up\n10:04:00 down", "10:04:00", "10:04:00"),
        (datetime, "[10/Oct/2023:13:55:36]", "2023-10-10T13:55:36", "10/Oct/2023:13:55:36"),
        (str, r'{"body": "Regards,\nAnna Meyer"}', "Anna Meyer", "Anna Meyer"),
        (str, r'{"name": "Jos\u00e9"}', "José", r"Jos\u00e9"),
        (str, "<n>Smith &amp; Sons</n>", "Smith & Sons", "Smith &amp; Sons"),
        (str, "<n>Smith &amp; Sons</n>", "Smith &amp; Sons", "Smith &amp; Sons"),
        (
            str,
            "<a>https://x.org/?a=1&amp;b=2</a>",
            "https://x.org/?a=1&b=2",
            "https://x.org/?a=1&amp;b=2",
        ),
        (str, r'{"url":"https:\/\/x.org\/a"}', "https://x.org/a", r"https:\/\/x.org\/a"),
        (str, r'Login "failed": user CORP\tsmith', "tsmith", "tsmith"),
        (float, r'{"t": "Total \u00a312.30"}', 12.3, "12.30"),
        (date, r'{"t": "Due 5 M\u00e4rz 2024"}', "2024-03-05", r"5 M\u00e4rz 2024"),
        (str, r'["Great \ud83d\ude00 fun"]', "Great \U0001f600 fun", r"Great \ud83d\ude00 fun"),
        (
            datetime,
            "5 May 2024 at 14:00, moved\nto 9 May 2024",
            "2024-05-09T14:00",
            "14:00, moved\nto 9 May 2024",
        ),
        (str, "> we will ship\n> on Monday", "we will ship on Monday", "we will ship\n> on Monday"),
        (str, "Write to Anna.Meyer@\nacme.com.", "anna.meyer@acme.com", "Anna.Meyer@\nacme.com"),
        (str, "\n\nPage 1\n\nAcme\n\n".join(CLAUSE), " ".join(CLAUSE), None),
    ],
)
def test_it_is_found_with_no_further_call(kind, text, value, words):
    span = extract(kind, text, value).evidence["x"]
    assert (span.text, span.derived) == (words or text.rstrip("."), False)


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        (str, "Tee 2,50\nKaffee 3,20", "Tee 2"),
        (float, "Shop\nLeeds,England\nThank you\nCash\nTotal 1,234.50", 234.5),
        (int, 'name,total\nAnn,"1,250"', 250),
        (str, "Anna Meyer\nacme.com", "anna.meyer@acme.com"),
        (str, "anna@my-shop.com", "anna@myshop.com"),
        (str, "mary-ann@example.com", "ann@example.com"),
        (str, "https://example.com/annual-report", "https://example.com/annual"),
        (int, "Name | Pay\nLee,Ann | 52,300", 300),
        (datetime, "2024-03-05 | 22:00\n2024-03-06 | 02:00", "2024-03-06T22:00:00"),
        (str, "\n\nIt does not cover:\n\n".join(CLAUSE), " ".join(CLAUSE)),
        (str, "Pay 1.5% and " + "\n\nPage 2\n\n".join(CLAUSE), "Pay 15% and " + " ".join(CLAUSE)),
        (str, URL.format("a"), URL.format("b")),
        (datetime, "Out: 2024-03-05 22:10\nIn: 2024-03-06 06:45", "2024-03-05T06:45:00"),
        (str, "\nunless it rains,\n".join(CLAUSE), " ".join(CLAUSE)),
    ],
)
def test_it_is_not_in_the_source(kind, text, value):
    with pytest.raises(InvalidOutputError):
        extract(kind, text, value, None, None)
