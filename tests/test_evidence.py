"""Promise 12, where the model's values are in the source: each is placed, and nothing is asked."""

import pickle
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from typing import Literal

import pytest
from pydantic import BaseModel, Field, create_model, field_validator, model_validator

from dripstone import Agent, Delta, Document, Inferred, Source
from dripstone.testing import ScriptedProvider
from tests import evidence_data
from tests.evidence_data import span_of
from tests.support import Person, require, scripted, shared
from tests.test_cli import pdf

QUOTE = "The tenant shall keep the premises in good repair and pay 1,200 euros on each quarter day"

FOUND = [
    (1234.5, "Summe 1.234,50 EUR", "1.234,50"),
    (1234.5, "total: 1\u202f234,50 €", "1\u202f234,50"),
    (Decimal("1234.50"), "CHF 1'234.50", "1'234.50"),
    (1234567.89, "Rs 12,34,567.89", "12,34,567.89"),
    (-40, "Refund (40.00)", "(40.00)"),
    (-40, "Saldo \u221240", "\u221240"),
    (-5.25, "less -$5.25 off", "-$5.25"),
    (-0.01, "ROUNDING 0.01-", "0.01-"),
    (20, "pages 10-20", "20"),
    (-1234.5, "Saldo 1.234,50-EUR", "1.234,50-"),
    (-1250, "Stock 1,250- kg", "1,250-"),
    (-5, "from -20--5 C", "-5"),
    (date(2024, 3, 5), "05.-07.03.2024", "05.-07.03.2024"),
    *((time(14, 30, tzinfo=UTC), f"14:30{after}", "14:30") for after in (" +12.50", "+1", " CT")),
    (time(9, tzinfo=UTC), "from 09:00:00-11:00", "09:00:00"),
    (2024, "on 05/03/2024", "2024"),
    (time(14, 30, tzinfo=UTC), "14:30 GMT", "14:30"),
    (time(9, tzinfo=UTC), "9:00-11:00", "9:00"),
    (time(14, 30, tzinfo=timezone(timedelta(hours=2))), "14:30 CEST", "14:30"),
    (1200000, "some 1.2 million people", "1.2 million"),
    (3500000000, "rund 3,5 Mrd. Euro", "3,5 Mrd"),
    (2500000, "two and a half million", "two and a half million"),
    (5000000, "raised £5m", "5m"),
    (45000, "salary $45k", "45k"),
    (0.15, "a 15% share", "15%"),
    (15, "a 15% share", "15"),
    (0.5, "add .5 litres", ".5"),
    (1.5, "add 1½ cups", "1½"),
    (2.75, "a 2 3/4 inch nail", "2 3/4"),
    (0.0012, "p = 1.2e-3", "1.2e-3"),
    (3, "Three cats", "Three"),
    (125, "one hundred and twenty-five days", "one hundred and twenty-five"),
    (24, "two dozen eggs", "two dozen"),
    (12000, "価格は1万2000円", "1万2000"),
    (250, "二百五十元", "二百五十"),
    (1234.5, "المبلغ ١٬٢٣٤٫٥٠", "١٬٢٣٤٫٥٠"),
    (42, "कुल ४२", "४२"),
    (9, "RM9.00", "9.00"),
    (120, "Bob,34,120,Lyon", "120"),
    (989.85, "Ann,Bob,2023-02-26,989.85", "989.85"),
    (date(2023, 10, 1), "7251.17,01 October 2023", "01 October 2023"),
    (150, "Widget 2 150.00", "150.00"),
    (date(2024, 3, 5), "am 5. März 2024", "5. März 2024"),
    (date(2024, 3, 5), "on March 5th, 2024.", "March 5th, 2024"),
    (date(2024, 3, 5), "the 5th of Mar. 2024", "5th of Mar. 2024"),
    (date(2024, 3, 5), "el 5 de marzo de 2024", "5 de marzo de 2024"),
    (date(2024, 3, 5), "от 5 марта 2024 г.", "5 марта 2024"),
    (date(2024, 3, 5), "5 मार्च 2024 को", "5 मार्च 2024"),
    (date(2024, 3, 5), "令和6年3月5日", "令和6年3月5日"),
    (date(2024, 3, 5), "2024년 3월 5일", "2024년 3월 5일"),
    (date(2024, 3, 5), "05.03.24 12:30", "05.03.24"),
    (date(2024, 3, 5), "3/5/2024", "3/5/2024"),
    (date(2024, 3, 5), "5\u20137 March 2024", "5\u20137 March 2024"),
    (date(2024, 3, 7), "March 5-7, 2024", "March 5-7, 2024"),
    (date(1992, 10, 2), "2-OCT-92", "2-OCT-92"),
    (datetime(2018, 12, 25, 20, 13, 39), "25/12/2018 8:13:39 PM", "25/12/2018 8:13:39 PM"),
    (datetime(2018, 12, 25), "on 25/12/2018", "25/12/2018"),
    (datetime(2024, 3, 5, 14, 30), "2024-03-05T14:30:00Z", "2024-03-05T14:30:00"),
    (time(14, 30), "à 14h30", "14h30"),
    (time(15), "at 3 pm", "3 pm"),
    ("Jose Muller", "to JOSÉ  MÜLLER,", "JOSÉ  MÜLLER"),
    ("José", "Jose\u0301 came", "Jose\u0301"),
    ("Hauptstrasse", "in der Hauptstraße 5", "Hauptstraße"),
    ("office equipment", "oﬃce equip-\nment", "oﬃce equip-\nment"),
    ("12 High St, London", "12 High St\nLondon", "12 High St\nLondon"),
    ("Acme Inc.", "by ACME INC. today", "ACME INC."),
    ("NL50INGB0683", "IBAN NL50 INGB 0683", "NL50 INGB 0683"),
    ("C++", "C and C++", "C++"),
    ("москва", "г. МОСКВА", "МОСКВА"),
    ("東京", "本社は東京にある", "東京"),
    ("서울", "서울에서", "서울"),
    ("€", "5 €", "€"),
    ("1234.50", "1,234.50", "1,234.50"),
    (QUOTE.replace("premises", "premisis"), f"1. {QUOTE}.", QUOTE),
]
NOT_FOUND = [
    *((value, "Total 1,234.50") for value in (1234.51, 234.5, 1234, 1, 50, -1234.5, 123450)),
    *((value, "Total 1 234,50") for value in (234.5, 1)),
    (40, "Balance -40"),
    *((5, f"On {day} we met") for day in ("2024-03-05", "5/3/24", "05.03.2024", "3-5-2024")),
    (30, "at 14:30"),
    (4567, "call 555-123-4567"),
    (2, "version 1.2.3"),
    *((time(14, 30, tzinfo=UTC), f"14:30{zone}") for zone in (" +02:00", " CET", " (UTC-5)")),
    (datetime(2024, 3, 5, 14, 30, tzinfo=UTC), "2024-03-05T14:30:00-05:00"),
    (-20, "pages 10-20"),
    (40, "40 000 people"),
    (1.2, "1.2 million"),
    (5, "twenty-five"),
    (20, "the twenty-first"),
    (1, "someone"),
    (2000, "1万2000円"),
    (1.5, "SS6/4"),
    (1.2, "$1,200"),
    (6063, "06AABCO6063D1ZQ"),
    (5000000, "Screw 5mm, cable 5 m"),
    (date(2012, 3, 5), "5 March 12 guests"),
    (datetime(2024, 5, 5, 21, 15), f"5 May 2024 {'.' * 50} Total 9.15"),
    ("INV-2041", "INV-2041-07"),
    ("lee@acme.com", "joann.lee@acme.com"),
    (QUOTE, QUOTE.replace("shall", "shall not")),
    *((day, "5 March 2024") for day in (date(2024, 3, 6), date(2024, 5, 3), date(2023, 3, 5))),
    (date(2024, 3, 5), "15 March 2024"),
    (date(2024, 3, 5), "March 5, 20245"),
    (date(1918, 3, 19), "19-03-18"),
    (date(2024, 4, 12), "March 5, 2024 April 12, 2025"),
    (date(2012, 3, 5), "5 March 12:30"),
    (datetime(2024, 3, 5, 15, 30), "5 March 2024, 14:30"),
    (time(2, 30), "2:30 pm"),
    ("Ann", "Anna and Joann"),
    ("Maria Lopes", "Maria Lopez"),
    ("INV-001", "INV-0012"),
    ("A12", "A12B"),
    ("1250", "12.50"),
    ("1250", "12 | 50"),
    ("123", "00123"),
    ("40 kg", "-40 kg"),
    ("v1.5", "v15"),
    ("A+", "type A-"),
    ("서우", "서울"),
    (QUOTE.replace("1,200", "1,300"), QUOTE),
]


@pytest.mark.parametrize(("value", "text", "words"), FOUND)
def test_a_value_is_found_in_any_ordinary_spelling(value, text, words):
    span = span_of(value, text)
    assert span and span.text == words == text[span.start : span.end] and not span.derived


@pytest.mark.parametrize(("value", "text"), NOT_FOUND)
def test_a_near_miss_is_not_placed(value, text):
    assert span_of(value, text) is None


@pytest.fixture
def truth():
    require(shared("truth"), "DRIPSTONE_SHARED is not set")
    return shared("truth")


@pytest.mark.parametrize("values", [evidence_data.spelling_values, evidence_data.receipt_values])
def test_the_known_values_of_real_texts_are_placed(truth, values):
    cases = values(truth)
    assert sum(span_of(value, text) is not None for text, value in cases) >= 0.95 * len(cases)


def test_no_near_miss_of_a_real_receipts_values_is_placed(truth):
    misses = evidence_data.near_misses(truth, 5000, seed=0)
    assert [value for text, value in misses if span_of(value, text)] == []


@pytest.mark.parametrize("layout", evidence_data.LAYOUTS)
def test_repeated_and_respelt_values_of_shuffled_records_are_placed_in_their_own(layout):
    results = [evidence_data.placed_in_own_record(layout, seed, 100) for seed in range(5)]
    right, count = map(sum, zip(*results, strict=True))
    assert right >= 0.99 * count


class Line(BaseModel):
    item: str
    quantity: int = 1
    price: Decimal = Field(alias="unitPrice")


class State(Enum):
    OPEN = "open"


class Invoice(BaseModel):
    lines: list[Line]
    total: Decimal
    fees: dict[str, float] = {}
    kind: Literal["bill", "credit"] = "bill"
    state: State = State.OPEN
    paid: bool = False
    summary: Inferred[str] = ""


def test_each_value_has_its_place_by_python_names_and_costs_no_further_call():
    source = Source(text="Clamp 9.00\nSub Total 9.00\nTotal 9.00\nCash 9.00\nPostage 2,50")
    answer = {"lines": [{"item": "clamp", "quantity": 1, "unitPrice": 9}], "total": "9.0"}
    answer |= {"fees": {"post": 2.5}, "kind": "credit", "state": "open", "paid": True}
    agent = scripted(answer | {"summary": "A clamp was bought."}, output_model=Invoice)
    result = agent(["Read this.", source]).collect_sync()

    assert {path: (span.start, span.text) for path, span in result.evidence.items()} == {
        ("lines", 0, "item"): (0, "Clamp"),
        ("lines", 0, "price"): (6, "9.00"),
        ("total",): (32, "9.00"),
        ("fees", "post"): (55, "2,50"),
    }
    assert result.evidence["total"].source is source
    assert len(result.attempts) == 1


def test_a_source_changes_nothing_in_the_request():
    agent = scripted(*[{"name": "Ada", "age": 36}] * 2)
    assert not agent("Ada is 36.").collect_sync().evidence
    assert agent(Source(text="Ada is 36.")).collect_sync().evidence
    assert agent.provider.requests[0] == agent.provider.requests[1]


def test_streamed_items_have_their_evidence_and_the_results_paths_start_with_the_index():
    people = [{"name": "Bob", "age": 34}, {"name": "Ann", "age": 34}]
    stream = scripted({"items": people}).stream_iterable(Source(text="Ann is 34. Bob is 34."))
    items = [event.value for event in stream if isinstance(event, Delta)]

    assert [item.evidence["age"].start for item in items] == [18, 7]
    assert stream.collect_sync().evidence[1, "age"] == items[1].evidence["age"]


def test_equal_records_and_equal_values_each_get_a_place_of_their_own():
    line = {"item": "tea", "quantity": 2, "unitPrice": 2}
    agent = scripted({"items": [line, line]}, output_model=Line)
    evidence = agent.stream_iterable(Source(text="tea 2 x 2\ntea 2 x 2")).collect_sync().evidence
    assert [span.start for span in evidence.values()] == [0, 4, 8, 10, 14, 18]


def test_records_may_share_a_heading():
    class Member(BaseModel):
        team: str
        name: str
        age: int

    rows = [("Blue", "Ann", 51), ("Red", "Bob", 34), ("Red", "Ann", 34), ("Blue", "Bob", 34)]
    answer = {"items": [dict(zip(Member.model_fields, row, strict=True)) for row in rows]}
    text = "Red\nAnn 34\nBob 34\n\nBlue\nBob 34\nAnn 51"
    result = scripted(answer, output_model=Member).stream_iterable(Source(text=text)).collect_sync()
    assert [result.evidence[at, "age"].start for at in range(4)] == [35, 15, 8, 28]


def test_a_piece_of_a_spaced_number_counts_beside_the_other_piece():
    answer = {"item": "Schraube", "quantity": 2, "unitPrice": 150.5}
    result = scripted(answer, output_model=Line)(Source(text="Schraube 2 150,50")).collect_sync()
    assert [span.text for span in result.evidence.values()] == ["Schraube", "2", "150,50"]


def test_the_value_is_checked_as_written_and_its_path_follows_the_validators():
    class Shouted(Person):
        @field_validator("name")
        @classmethod
        def with_title(cls, name):
            return f"Dr {name}"

    class Team(BaseModel):
        people: list[Shouted]

        @model_validator(mode="after")
        def oldest_two(self):
            self.people = sorted(self.people, key=lambda person: -person.age)[:2]
            return self

    people = [{"name": "Ann", "age": 20}, {"name": "Bob", "age": 30}, {"name": "Cy", "age": 40}]
    agent = scripted({"people": people}, output_model=Team)
    evidence = agent(Source(text="Ann 20, Bob 30, Cy 40")).collect_sync().evidence
    assert {path[1:]: span.text for path, span in evidence.items()} == {
        (0, "name"): "Cy",
        (0, "age"): "40",
        (1, "name"): "Bob",
        (1, "age"): "30",
    }


def test_a_span_names_its_source_and_page_and_survives_pickling():
    first, second = Source(text="Ada"), Source(pdf("Cover", "Blank", "She is 36"), pages=[1, 3])
    result = scripted({"name": "Ada", "age": 36})([first, second]).collect_sync()
    for age in (result.evidence["age"], pickle.loads(pickle.dumps(result)).evidence["age"]):
        assert (age.text, age.page, age.source.text[age.start : age.end]) == ("36", 3, "36")
        assert [box.page for box in age.boxes] == [3]
    assert (result.evidence["name"].source, result.evidence["name"].boxes) == (first, [])


def test_a_prompt_with_no_source_or_an_inferred_model_is_not_checked():
    assert not scripted({"name": "Zed", "age": 99})(Document(pdf("Ada"))).collect_sync().evidence
    agent = scripted({"name": "Zed", "age": 99}, output_model=Inferred[Person])
    assert agent(Source(text="Ada is 36.")).collect_sync().output.name == "Zed"


@pytest.mark.parametrize("shows_schema", [True, False])
@pytest.mark.parametrize("mode", ["native", "tool", "prompt"])
def test_every_request_states_the_formats_and_the_use_of_null(mode, shows_schema):
    class Task(BaseModel):
        due: date | None = Field(description="day first")

    provider = ScriptedProvider({"due": None})
    options = {"output_mode": mode, "capabilities": {"shows_schema": shows_schema}}
    Agent("test", provider=provider, output_model=Task, **options)("Soon").collect_sync()
    assert "date as YYYY-MM-DD" in provider.requests[0].system
    assert "null for what the source does not give" in provider.requests[0].system


def test_the_parts_of_a_date_are_numbers_together():
    model = create_model("Day", day=(int, ...), month=(int, ...), year=(int, ...))
    agent = scripted({"day": 5, "month": 3, "year": 2024}, output_model=model)
    evidence = agent(Source(text="Born 05.03.2024")).collect_sync().evidence
    assert [span.text for span in evidence.values()] == ["05", "03", "2024"]


def test_a_field_is_looked_up_by_its_bare_name_in_every_way():
    agent = scripted({"name": "Ann", "age": 34}, output_model=Person)
    evidence = agent(Source(text="Ann is 34.")).collect_sync().evidence
    assert "age" in evidence and evidence.get("age") == evidence["age"] == evidence["age",]
    assert "city" not in evidence and evidence.get("city") is None
