"""Promise 12, where a value is not in the source: it ends as found, derived, empty or an error."""

import re
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal

import pytest
from pydantic import BaseModel, Field, SecretStr, create_model

from dripstone import Agent, Copied, Delta, Image, Inferred, InvalidOutputError, Reset, Source
from dripstone.output.output_type import output_type
from dripstone.readers.quotations import with_spans
from dripstone.testing import ScriptedProvider
from tests.support import Person, scripted

PNG = b"\x89PNG\r\n"


def said(words, value):
    return {"words": words, "value": value}


def extract(kind, text, first, *later, description=None, prompt=()):
    """The result for one field, which the model first gives as `first`."""
    model = create_model("Holder", x=(kind, Field(description=description)), other=(int, 7))
    agent = scripted({"x": first}, *({"x": each} for each in later), output_model=model)
    return agent([*prompt, Source(text=text)]).collect_sync()


@pytest.mark.parametrize(
    ("kind", "text", "first", "words", "value", "span"),
    [
        (date, "19-03-2018 18:08", "1903-03-18", "19-03-2018 18:08", "2018-03-19", "19-03-2018"),
        (Decimal, "Summe 1.234,50 EUR", "123450", "1.234,50 EUR", "1234.5", "1.234,50"),
        (float, "Total 12.50", 12.05, "Total 12.50", "12.5", "12.50"),
        (float, "Amount due 40.00", -40, "Amount due 40.00", "40.0", "40.00"),
        (float, "Total 12.50", 12.05, "Total", "12.5", "12.50"),
        (date, "Date: 5 March 2024", "2024-03-06", "Date", "2024-03-05", "5 March 2024"),
        (date, "before 5 March 2024", "2023-03-05", "before 5 March 2024", "2024-03-05",
         "5 March 2024"),
        (date, "5 March 2024 (net 30)", "2024-03-15", "5 March 2024 (net 30)", "2024-03-05",
         "5 March 2024"),
        (time, "14:30 CET", "09:12:00", "14:30 CET", "14:30:00", "14:30"),
        (time, "14:30 +02:00", "14:30:00Z", "14:30", "14:30:00+02:00", "14:30"),
        (datetime, "5 May 2024 14:30 JST", "2024-05-05T14:30:00Z", "5 May 2024 14:30 JST",
         "2024-05-05 14:30:00+09:00", "5 May 2024 14:30"),
        (int, "Due 05/03/2024", 5, "05/03/2024", "5", "05"),
        (str, "Room 12B", "Room 13B", "Room 12B", "Room 12B", "Room 12B"),
        (float, "Revenue: 1.2 million", 1.2, "1.2 million", "1.2", "1.2"),
        (int, "Bolt 2 150,00", 2, "2", "2", "2"),
        (str, "Dear John Smith,", "Jon Smith", "John Smith", "John Smith", "John Smith"),
        (str, "Maria Gomez is 34", "Maria Schmidt", "Maria Gomez", "Maria Gomez", "Maria Gomez"),
        (str, "Invoice INV-2041", "INV-2014", "INV-2041", "INV-2041", "INV-2041"),
        (Copied[str], "ACME Limited", "Acme Ltd", "ACME Limited", "ACME Limited", "ACME Limited"),
        (datetime, "5 May 2024, 2:30 pm", "2024-05-05T02:30:00", "5 May 2024, 2:30 pm",
         "2024-05-05 14:30:00", "5 May 2024, 2:30 pm"),
    ],
)  # fmt: skip
def test_words_that_spell_a_value_give_it_whatever_the_model_repeats(
    kind, text, first, words, value, span
):
    result = extract(kind, text, first, said(words, first))
    assert str(result.output.x) == value
    assert (result.evidence["x"].text, result.evidence["x"].derived) == (span, False)


@pytest.mark.parametrize(
    ("kind", "words", "value"),
    [
        (date, "next Friday", "2024-03-08"),
        (date, "March 5", "2024-03-05"),
        (date, "30 days after 5 March 2024", "2024-04-04"),
        (str, "United States", "US"),
        (str, "Lopez, Maria", "Maria Lopez"),
        (str, "020-1234567", "+31201234567"),
        (str, "the parcel came a week late", "shipping delay"),
        (int, "drei", 3),
        (int, "free of charge", 0),
        (int, "1.5 hours", 90),
        (int, "a loss of 40", -40),
        (int, "Discount -5", 5),
        (int, "(in thousands) Sales 512", 512000),
        (int, "Total 12.50", 1250),
        (int, "50-60k", 50000),
        (float, "99¢", 0.99),
        (int, "class of '98", 1998),
        (int, "1 hour 30 minutes", 90),
        (float, "twelve dollars and fifty cents", 12.5),
        (int, "68°F", 20),
        (date, "March 30 - April 2, 2024", "2024-03-30"),
        (date, "01.05.-31.05.2014", "2014-05-01"),
        (date, "5 March 2024, payable tomorrow", "2024-03-06"),
        (date, "DOB 03/05/28", "1928-03-05"),
        (time, "9 to 5pm", "09:00:00"),
        (time, "quarter to 3 pm", "14:45:00"),
        (str, "University of California, Berkeley", "UC Berkeley"),
        (str, "Sr. Engineer", "Senior Engineer"),
        (str, "www.acme.com", "https://www.acme.com"),
        (str, "+44 20 7946 0958", "020 7946 0958"),
        (str, "Mar 24", "2024-03"),
        (int, "12 boys and 14 girls", 26),
    ],
)
def test_nothing_true_is_lost_because_the_source_words_it_otherwise(kind, words, value):
    result = extract(kind, f"It says: {words}.", value, said(words, value))
    assert str(result.output.x) == str(value)
    assert (result.evidence["x"].text, result.evidence["x"].derived) == (words, True)
    with pytest.raises(InvalidOutputError):
        extract(Copied[kind], f"It says: {words}.", value, said("", None))


@pytest.mark.parametrize(
    ("words", "value"), [("Australian", "Australia"), ("Nueva York", "New York")]
)
def test_a_name_that_may_be_a_slip_or_another_form_is_the_models_choice(words, value):
    assert extract(str, words, value, said(words, value), value).evidence["x"].derived
    assert extract(str, words, value, said(words, value), words).output.x == words


@pytest.mark.parametrize(
    ("kind", "words", "value"),
    [
        (float, "Thank you", 77.3),
        (int, "Layoff Permanent", 0),
        (str, "Thank you", "bob@example.com"),
        (str, "Thank you", "Not found"),
        (str, "Contact: ann@acme.com", "anne@acme.org"),
        (int, "9" * 5000, 7),
    ],
    ids=lambda each: str(each)[:12],
)
def test_real_words_do_not_make_just_any_value_derived(kind, words, value):
    assert extract(kind | None, words, value, said(words, value)).output.x is None


def test_a_copied_value_is_never_derived():
    with pytest.raises(InvalidOutputError, match="no words of the source"):
        extract(Copied[date], "next Friday", "2024-03-08", *[said("next Friday", "2024-03-08")] * 2)


def test_where_words_have_two_readings_the_model_chooses():
    result = extract(
        date, "04-05-2018", "0405-01-08", said("04-05-2018", "0405-01-08"), "2018-04-05"
    )
    assert result.output.x == date(2018, 4, 5)
    assert len(result.attempts) == 3


def test_an_order_that_the_user_states_settles_the_reading():
    first = "2018-04-05"
    assert extract(date, "04-05-18", first).output.x == date(2018, 4, 5)
    for hint in ({"description": "day first"}, {"prompt": ["Dates are DD/MM/YY."]}):
        assert extract(date, "04-05-18", first, said("04-05-18", first), **hint).output.x.month == 5
    assert extract(date, "12/25/2018", "2018-12-25", description="day first").output.x.day == 25


def test_code_does_not_put_an_unrelated_number_in_a_values_place():
    assert extract(int | None, "Born in 1990", 34, said("Born in 1990", 34), None).output.x is None


@pytest.mark.parametrize(
    "replies",
    [
        [None],
        [{"withdraw": True}],
        [said("PO 4471", "4471")],
        [said("Thank you", "4471")],
        [said("Thank you", "N/A")],
        ["4471", "4471"],
        ["5582", "6693"],
    ],
)
def test_with_no_words_an_optional_value_is_emptied_on_the_record_and_a_required_one_fails(replies):
    result = extract(str | None, "Thank you", "4471", *replies)
    assert result.output.x is None
    assert result.attempts[-1].repairs[-1].kind == "withdrawn"
    with pytest.raises(InvalidOutputError, match=r"(?s)x: .* is not in the source.*Inferred"):
        extract(str, "Thank you", "4471", *replies, *replies)


def test_a_value_from_the_instructions_or_the_examples_is_not_in_the_source():
    ada = {"name": "Ada", "age": 36}
    agent = scripted(ada, {"name": "Bob", "age": 51}, examples=[("Ada is 36.", ada)])
    assert agent(["As for Ada, 36:", Source(text="Bob is 51.")]).collect_sync().output.age == 51


def test_a_zero_for_an_optional_field_needs_its_label():
    model = create_model("Bill", tip=(float | None, ...), change=(float | None, ...))
    source = Source(text="Rounding 0.00\nChange 0.00\nTrinkgeld 0.00")
    zeros = {"tip": 0, "change": 0}
    result = scripted(zeros, {"tip": said("0.00", 0)}, output_model=model)(source).collect_sync()
    assert (result.output.tip, result.evidence["change"].start) == (None, 21)
    agent = scripted(zeros, {"tip": said("Trinkgeld 0.00", 0)}, output_model=model)
    assert agent(source).collect_sync().evidence["tip"].text == "Trinkgeld 0.00"


class Receipt(BaseModel):
    issued: date
    due: date | None = None
    total: Decimal = Field(gt=0)
    number: str | None = None


@pytest.mark.parametrize("answer", ["2018-03-19", said("19-03-2018", "1903-03-18")])
def test_all_that_is_wrong_is_asked_in_one_call_and_one_date_does_not_fill_two_fields(answer):
    first = {"issued": "1903-03-18", "due": "1903-03-18", "total": -9, "number": "77"}
    repair = {"due": answer, "issued": answer, "total": 9, "number": None}
    agent = scripted(first, repair, output_model=Receipt)
    result = agent(Source(text="19-03-2018\nTotal 9.00")).collect_sync()

    assert result.output == Receipt(issued=date(2018, 3, 19), total=9)
    asked = agent.provider.requests[1].output_schema.json_schema["properties"]
    assert asked.keys() == repair.keys()
    assert asked["issued"]["anyOf"][0]["enum"] == ["2018-03-19"]


def test_a_whole_answer_that_mends_the_value_is_taken_and_changes_nothing_else():
    agent = scripted({"name": "Ada", "age": 63}, {"name": "Eve", "age": 36})
    assert agent(Source(text="Ada is 36. Eve")).collect_sync().output == Person(name="Ada", age=36)


ADA, BOB, ZED = {"name": "Ada", "age": 36}, {"name": "Bob", "age": 51}, {"name": "Zed", "age": 99}
TWO = Source(text="Ada is 36.\nBob is 51.")


@pytest.mark.parametrize("extra", [ZED, ADA], ids=["invented", "repeated"])
@pytest.mark.parametrize("is_stubborn", [False, True])
def test_an_item_with_nothing_of_its_own_in_the_source_is_withdrawn_on_the_record(
    extra, is_stubborn
):
    first = {"items": [ADA, extra, BOB]}
    later = [first, first] if is_stubborn else [{"items.1.name": None, "items.1.age": None}]
    stream, held = scripted(first, *later).stream_iterable(TWO), []
    for event in stream:
        held = [] if isinstance(event, Reset) else held + [event] * isinstance(event, Delta)
    result = stream.collect_sync()

    assert [each.value.value for each in held] == result.output == [Person(**ADA), Person(**BOB)]
    assert [(r.kind, r.before) for r in result.attempts[-1].repairs] == [("withdrawn", extra)]
    assert result.evidence[1, "name"].text == held[1].value.evidence["name"].text == "Bob"


@pytest.mark.parametrize("age", [99, 36], ids=["invented", "another's"])
def test_an_item_that_is_partly_true_is_not_dropped_unless_that_is_allowed(age):
    replies = {"items": [ADA, BOB | {"age": age}]}, {"items.1.age": None}
    with pytest.raises(InvalidOutputError, match="drop_invalid") as caught:
        scripted(*replies).stream_iterable(TWO).collect_sync()
    assert caught.value.items == [Person(**ADA)]
    assert (
        len(scripted(*replies, drop_invalid=True).stream_iterable(TWO).collect_sync().output) == 1
    )


def test_a_figure_from_a_like_line_is_asked_about_whatever_the_order():
    agent = scripted({"items": [ADA | {"age": 51}, BOB]}, {"items.0.age": said("36", 36)})
    assert [each.age for each in agent.stream_iterable(TWO).collect_sync().output] == [36, 51]
    replies = {"items": [ADA, BOB | {"age": 36}]}, {"items.1.age": said("Bob is too", 36)}
    result = (
        scripted(*replies).stream_iterable(Source(text="Ada is 36. Bob is too.")).collect_sync()
    )
    assert result.evidence[1, "age"].text == "Bob is too"


def test_each_item_of_a_long_list_may_have_a_derived_value_for_one_call():
    model = create_model("Member", name=str, country=str)
    text = "\n".join(f"Member{at}, United States" for at in range(200))
    first = {"items": [{"name": f"Member{at}", "country": "US"} for at in range(200)]}
    repair = {f"items.{at}.country": said("United States", "US") for at in range(200)}
    agent = scripted(first, repair, output_model=model)
    evidence = agent.stream_iterable(Source(text=text)).collect_sync().evidence
    assert all(evidence[at, "country"].start == evidence[at, "name"].end + 2 for at in range(200))


def test_plain_items_and_entries_are_derived_or_withdrawn():
    model = create_model("Note", topics=list[str], fees=dict[str, int], mood=Inferred[list[str]])
    first = {"topics": ["parcel", "delay", "cats"], "fees": {"post": 4, "tax": 9}, "mood": ["sad"]}
    repair = {"topics.1": said("came late", "delay"), "topics.2": None, "fees.tax": None}
    agent = scripted(first, repair, output_model=model)
    result = agent(Source(text="The parcel came late, for 4 euros.")).collect_sync()
    assert dict(result.output) == {
        "topics": ["parcel", "delay"],
        "fees": {"post": 4},
        "mood": ["sad"],
    }


def test_the_innermost_mark_counts():
    model = Inferred[create_model("Note", summary=str, number=Copied[str])]
    agent = scripted({"summary": "A bill", "number": "A1"}, {"number": "A7"}, output_model=model)
    assert [*agent(Source(text="No. A7")).collect_sync().evidence] == [("number",)]


def test_an_answer_that_is_one_plain_value_is_checked_too():
    source = Source(text="See you next Friday")
    agent = scripted(
        {"value": "2024-03-08"}, {"answer": said("next Friday", "2024-03-08")}, output_model=date
    )
    assert agent(source).collect_sync().evidence[()].text == "next Friday"
    with pytest.raises(InvalidOutputError, match="not in the source"):
        scripted({"value": "2024-03-08"}, {"answer": None}, output_model=date)(
            source
        ).collect_sync()


def test_a_value_that_the_model_stands_by_may_come_from_a_picture():
    result = extract(str, "See the stamp.", "Paid", said("PAID", "Paid"), prompt=[Image(PNG)])
    assert (result.output.x, result.evidence) == ("Paid", {})
    assert extract(str | None, "See the stamp.", "Paid", None, prompt=[Image(PNG)]).output.x is None


def test_a_model_that_is_never_asked_for_its_words_loses_nothing_silently():
    model = create_model("Holder", country=(str | None, None))
    with pytest.raises(InvalidOutputError, match="not in the source"):
        scripted({"country": "US"}, output_model=model, max_iter=1)(Source(text="x")).collect_sync()


def test_the_journal_keeps_evidence_and_redoes_a_result_that_was_not_checked(tmp_path):
    model = create_model("Member", name=str, country=str)
    first = {"name": "Ada", "country": "US"}
    agent = scripted(first, first, {"country": said("United States", "US")}, output_model=model)
    text, options = "Ada, United States", {"journal": tmp_path / "journal"}
    source = Source(text=text)
    (plain,), (checked,), (again,) = (
        agent.map([each], **options) for each in (text, source, source)
    )

    assert (plain.from_journal, checked.from_journal, again.from_journal) == (False, False, True)
    assert again.result.evidence == checked.result.evidence
    assert again.result.evidence["country"].derived


@pytest.mark.parametrize(("age", "words"), [(17, "Ann"), (41, "The")])
def test_a_name_or_any_word_at_all_does_not_back_a_figure(age, words):
    replies = {"items": [{"name": "Ann", "age": age}]}, *[{"items.0.age": said(words, age)}] * 2
    stream = scripted(
        *replies, output_model=create_model("Aged", name=str, age=int)
    ).stream_iterable
    with pytest.raises(InvalidOutputError):
        stream(Source(text="The members\nAnn 34\nBob 41")).collect_sync()


def test_a_copied_figure_of_another_row_is_not_accepted_for_being_quoted():
    item = create_model("Item", name=str, price=Copied[float])
    first = {"items": [{"name": "Tea", "price": 7.0}]}
    agent = scripted(first, *[{"items.0.price": said("7.00", 7.0)}] * 2, output_model=item)
    with pytest.raises(InvalidOutputError, match="only as part of another item"):
        agent.stream_iterable(Source(text="Tea | 2.50\nRice | 7.00")).collect_sync()


@pytest.mark.parametrize("mark", [" | ", ",", "\t"])
def test_a_figure_holds_for_the_blank_cells_below_it(mark):
    line = create_model("Line", order=int | None, product=str, qty=int)
    items = [{"order": 101, "product": name, "qty": n} for name, n in [("Tea", 2), ("Milk", 3)]]
    source = Source(text="order,product,qty\n101,Tea,2\n,Milk,3".replace(",", mark))
    result = scripted({"items": items}, output_model=line).stream_iterable(source).collect_sync()
    assert result.evidence[1, "order"].text == "101"


def test_an_error_does_not_name_a_secret_that_is_not_found():
    agent = scripted(*[{"pin": "hunter22"}] * 4, output_model=create_model("Key", pin=SecretStr))
    with pytest.raises(InvalidOutputError, match="the value is not in the source") as caught:
        agent(Source(text="PIN: hunter23")).collect_sync()
    assert "hunter" not in str(caught.value)


def test_a_derived_quotation_that_holds_a_secret_once_more_is_left_out():
    model = create_model("Key", pin=SecretStr, expires=date)
    words, first = (
        "Your PIN hunter22 ends next Friday",
        {"pin": "hunter22", "expires": "2024-03-08"},
    )
    agent = scripted(first, {"expires": said(words, "2024-03-08")}, output_model=model)
    result = agent(Source(text=f"PIN: hunter22\n\n{words}.")).collect_sync()
    assert result.evidence["expires"].derived
    assert with_spans(result, output_type(model))[1] == {}


def test_the_repair_of_a_decimal_allows_only_a_number():
    provider = ScriptedProvider({"name": "Bench", "total": "£3,259.10"}, '{"total": 3259.10}')
    model = create_model("Bill", name=str, total=Decimal)
    result = Agent("test", provider=provider, output_model=model)("£3,259.10").collect_sync()
    assert str(result.output.total) == "3259.10"
    schema = provider.requests[1].output_schema.json_schema
    assert schema["properties"]["total"] == {"type": "number"}


@pytest.mark.parametrize("words", ["- $40.00", "- 40,00 €", "EUR-40.00"])
def test_a_dash_that_the_model_reads_as_a_minus_is_one(words):
    assert extract(float, f"Coupon {words}", -40, said(words, -40)).output.x == -40


NOTICES = """Firm | City | Staff | Kind
Oak Mills | Leeds | 72 | Layoff
11 Elm Foods, Inc. (Store #2) | York | 55 | Closure, for good
Ash Metals | " | 9 | Layoff"""
Notice = create_model("Notice", firm=str, city=str, staff=int)


@pytest.mark.parametrize(
    ("field", "wrong", "right"), [("staff", 55, 72), ("city", "York", "Leeds")]
)
def test_a_cell_of_another_row_is_asked_about_however_unlike_their_words(field, wrong, right):
    true = {"firm": "Oak Mills", "city": "Leeds", "staff": 72}
    mended = {f"items.0.{field}": said(str(right), right)}
    agent = scripted({"items": [true | {field: wrong}]}, mended, output_model=Notice)
    assert agent.stream_iterable(Source(text=NOTICES)).collect_sync().output == [Notice(**true)]


@pytest.mark.parametrize(
    ("text", "item"),
    [
        (NOTICES, ("Ash Metals", "York", 9)),
        ("Firm | Oak | Elm\nCity | Leeds | York\nStaff | 72 | 55", ("Elm", "York", 55)),
        ("Oak | A-1 | 72\nMill Lane | Leeds | North\nElm | A-2 | 55", ("Oak", "Leeds", 72)),
        ("Oak | Leeds | 60\nTotal | B-2 | 72", ("Oak", "Leeds", 72)),
        ("Oak | Leeds | 72\nElm | as above | 55", ("Elm", "Leeds", 55)),
        (
            "Firm | City | Year\nOak | Leeds | 9\n\nSite | Kind | Staff\nMill | B-2 | 72",
            ("Oak", "Leeds", 72),
        ),
    ],
    ids=["ditto", "in a column", "in two rows", "a sum", "as above", "in two tables"],
)
def test_a_record_may_rightly_have_cells_of_several_rows(text, item):
    first = {"items": [dict(zip(Notice.model_fields, item, strict=True))]}
    result = scripted(first, output_model=Notice).stream_iterable(Source(text=text)).collect_sync()
    assert len(result.evidence) == 3


@pytest.mark.parametrize(
    ("text", "item", "offers"),
    [
        ("Oak | Leeds | 72\nElm | York | 55", ("Oak", "York", 55), ['"Leeds"', "72"]),
        ('Firm,City,Staff\nOak,Leeds,"1,200"\nElm,York,55', ("Oak", "Leeds", 55), ["1.2 and 1200"]),
    ],
    ids=["its name is not outvoted", "a quoted cell"],
)
def test_the_cells_that_are_offered_are_the_records_own(text, item, offers):
    provider = ScriptedProvider(
        {"items": [dict(zip(Notice.model_fields, item, strict=True))]}, repeat=True
    )
    with suppress(InvalidOutputError):
        Agent("test", provider=provider, output_model=Notice).stream_iterable(
            Source(text=text)
        ).collect_sync()
    assert (
        re.findall(r"The source has (.*)\. What", provider.requests[1].messages[-1].text) == offers
    )
