"""Long sources whose records are hard to know by their places, and models that stop early."""

import json
import random
import re
from datetime import date, timedelta
from itertools import chain, count, cycle
from typing import Literal

import pytest
from pydantic import create_model

from dripstone import (
    Capabilities,
    Inferred,
    InvalidOutputError,
    ModelResponse,
    Source,
    TruncatedError,
)
from dripstone.testing import ScriptedProvider, fragments
from tests.long.trial import Trial, without_limits
from tests.test_parts import Model, Row, agent_of, as_items, dumped, listed, rows, rows_in, table


def reading(pattern, *names):
    def read(text):
        found = re.findall(pattern, text, re.MULTILINE)
        return {"items": [dict(zip(names, each, strict=True)) for each in found]}

    return read


def check(model, read, text, **options):
    """Split, the stand-in gives what it would give for the whole text at once."""
    result = listed(
        Model(read), Source(text=text, **{"part_size": 900} | options), output_model=model
    )
    assert dumped(result) == read(text)["items"]


def test_a_list_with_no_places_does_not_disturb_the_one_beside_it():
    model = create_model("Report", rows=list[Row], topics=Inferred[list[str]])
    agent = agent_of(Model(lambda text: {"rows": rows_in(text), "topics": ["money"]}), model)
    output = agent(Source(text=table(400), part_size=900)).collect_sync().output
    assert output.model_dump() == {"rows": rows(400), "topics": ["money"]}


def test_a_record_that_was_placed_on_the_wrong_line_is_not_added_again():
    rng, names = random.Random(1), ["Ann", "Bob", "Cy", "Dee"]
    lines = (" | ".join([*rng.sample(names, 2), rng.choice(["paid", "open"])]) for _ in range(300))
    text, model = "From | To | State\n" + "\n".join(lines), create_model("Paid", sender=str, to=str)
    check(model, reading(r"^(\w+) \| (\w+) \| paid", "sender", "to"), text, part_size=None)


def test_a_lone_value_is_placed_in_the_column_of_its_name():
    rng, names = random.Random(2), ["Ann", "Bob", "Cy", "Dee"]
    lines = (" | ".join([*rng.sample(names, 2), rng.choice("yn")]) for _ in range(300))
    model = create_model("Sent", sender=str, ok=Literal["y", "n"])
    text = "Sender | Receiver | Ok\n" + "\n".join(lines)
    check(model, reading(r"^(\w+) \| \w+ \| ([yn])$", "sender", "ok"), text)


def test_items_that_can_have_no_place_are_shown_to_one_part_only():
    rng, model = random.Random(3), create_model("Vote", vote=Literal["yes", "no"], by=Inferred[str])
    text = "\n".join(f"Member{rng.randint(1, 3)} | {rng.choice(['yes', 'no'])}" for _ in range(400))
    check(model, reading(r"^(Member\d) \| (\w+)", "by", "vote"), text)


def test_items_whose_only_place_is_their_heading_are_all_kept():
    def read(text):
        found, team = [], None
        for heading, member in re.findall(r"^Team (\w+)|^(\w+) \| ok", text, re.MULTILINE):
            team = heading or team
            found += [{"team": team, "member": member}] * bool(member)
        return {"items": found}

    teams = (
        [f"Team {name}", *(f"{name[0]}{n}x | ok" for n in range(150))] for name in ("Red", "Blue")
    )
    model = create_model("Member", team=str, member=Inferred[str])
    check(model, read, "\n\n".join(map("\n".join, teams)))


def test_a_long_record_is_one_although_its_first_line_is_shown_as_a_heading():
    def read(text):
        found = re.findall(r"^Name: (\w+)(?:(?:(?!Name:).)*?Amount: (\d+))?", text, re.M | re.S)
        return {"items": [{"name": n, "amount": int(a) if a else None} for n, a in found]}

    filler = "Nothing of note was said at this point.\n" * 25
    text = "\n\n".join(f"Name: {r['name']}\n{filler}Amount: {r['amount']}" for r in rows(12))
    check(create_model("Long", name=str, amount=(int | None, None)), read, text, part_size=2500)


def test_short_paragraphs_that_are_the_records_are_not_taken_for_headings():
    rng = random.Random(4)
    lines = [f"{rng.choice(['Fox', 'Hare'])} went over the hill" for _ in range(200)]
    model = Model(lambda text: {"items": re.findall(r"^\w+ went .*", text, re.MULTILINE)})
    source = Source(text="\n\n".join(["Log.", *lines]), part_size=900)
    assert listed(model, source, output_model=str).output == lines


@pytest.mark.parametrize(
    "gives",
    [
        lambda found, is_asked_again: found[:15],
        lambda found, is_asked_again: found if is_asked_again or rows(1)[0] not in found else [],
        lambda found, is_asked_again: found if is_asked_again or rows(200)[-1] not in found else [],
    ],
    ids=["stops early", "first part empty", "middle part empty"],
)
def test_rows_that_a_model_breaks_off_from_are_asked_about(gives):
    model = Model(lambda text: {"items": gives(rows_in(text), "passed over" in text)})
    assert dumped(listed(model, Source(text=table(400), part_size=1200))) == rows(400)


def test_a_row_that_is_skipped_in_one_of_two_short_sources_is_asked_about():
    lines = table(20).split("\n")
    sources = [Source(text="\n".join([lines[0], *half])) for half in (lines[1:11], lines[11:])]
    skipped = rows(20)[14]
    model = Model(
        lambda t: {"items": [r for r in rows_in(t) if r != skipped or "passed over" in t]}
    )
    assert dumped(listed(model, sources)) == rows(20)


def test_a_short_source_goes_with_each_part_of_a_long_one():
    model, long = Model(as_items), Source(text=table(300), part_size=900)
    assert dumped(listed(model, [Source(text="All amounts are in EUR."), long])) == rows(300)
    assert all("in EUR" in prompt for prompt in model.prompts)


def test_a_conflict_of_booleans_is_shown_with_the_words_about_it():
    model = Model(lambda text: {"signed": "Signed by" in text})
    source = Source(text="The terms go on and on.\n" * 200 + "Signed by the owner.", part_size=900)
    assert agent_of(model, create_model("Deal", signed=bool))(source).collect_sync().output.signed


def test_things_that_a_model_names_once_are_listed_once():
    model = Model(lambda text: {"parties": ["Acme", "Globex"]})
    source = Source(text="Acme shall pay Globex.\n" * 200, part_size=900)
    result = agent_of(model, create_model("Deal", parties=list[str]))(source).collect_sync()
    assert result.output.parties == ["Acme", "Globex"]


def test_merge_on_keeps_names_that_differ_in_a_symbol_and_amounts_that_repeat():
    def read(text):
        found = re.findall(r"(\S+) costs (\d+)", text)
        return {"items": [{"name": name, "costs": [int(cost)]} for name, cost in found]}

    source = Source(text="C costs 10.\nC++ costs 20.\nc costs 10.\nC# costs 30.")
    model = create_model("Course", name=str, costs=list[int])
    result = listed(Model(read), source, merge_on="name", output_model=model)
    assert [(each.name, each.costs) for each in result.output] == [
        ("C", [10, 10]),
        ("C++", [20]),
        ("C#", [30]),
    ]


def test_a_model_that_goes_round_in_circles_is_stopped_and_a_fresh_part_goes_on():
    written = []

    class Circling(Model):
        async def complete(self, request, context):
            found = rows_in(request.messages[0].text)
            await context.emit('{"items": [')
            for row in chain(found[:12], cycle(found[9:12])) if len(found) > 12 else found:
                written.append(row)
                await context.emit(json.dumps(row) + ", " * (row != found[-1]))
            await context.emit("]}")
            return ModelResponse()

    assert dumped(
        listed(Circling(), Source(text=table(60).replace("\n", " | paid in full, with thanks\n")))
    ) == rows(60)
    assert len(written) < 300


INVOICE = """Invoice FT-2041

Item | Delivered | Price
Oak workbench | 4 January 2027 | 1,340.00
Bench vice | 5 January 2027 | 86.50
Brass screws | 12 January 2027 | 0.05
Total | | 1,426.55

Prices are for one unit. Payable within 30 days of the date of this invoice."""
DELIVERY = create_model("Delivery", item=str, delivered=date, price=float)
DELIVERED = [
    {"item": "Oak workbench", "delivered": "2027-01-04", "price": 1340.0},
    {"item": "Bench vice", "delivered": "2027-01-05", "price": 86.5},
    {"item": "Brass screws", "delivered": "2027-01-12", "price": 0.05},
]


class Looping:
    """It gives the first rows, and then gives them for ever, with `step` days added each time."""

    capabilities = Capabilities(list_part_size=2000)

    def __init__(self, rows, step):
        self.rows, self.step, self.written = rows, step, 0

    async def complete(self, request, context):
        await context.emit('{"items": [')
        for turn in count():
            for row in self.rows:
                day = date.fromisoformat(row["delivered"]) + timedelta(turn * self.step)
                self.written += 1
                await context.emit(json.dumps(row | {"delivered": str(day)}) + ", ")


@pytest.mark.parametrize("step", [0, 1, 7])
def test_a_small_model_that_loops_at_the_end_of_a_table_has_given_its_list(step):
    model = Looping(DELIVERED, step)
    result = listed(model, Source(text=INVOICE), output_model=DELIVERY)
    assert [each.model_dump(mode="json") for each in result.output] == DELIVERED
    assert model.written <= 12


def test_a_loop_that_never_reaches_the_last_row_is_an_error():
    with pytest.raises(TruncatedError, match="kept repeating"):
        listed(Looping(DELIVERED[:2], 7), Source(text=INVOICE), output_model=DELIVERY)


def test_an_item_that_is_put_together_from_the_rows_of_others_is_questioned():
    mixed = DELIVERED[0] | {"delivered": "2027-01-12"}
    replies = {"items": [*DELIVERED, mixed]}, {"items.3.delivered": None}
    with pytest.raises(InvalidOutputError, match="only as part of another item"):
        listed(
            ScriptedProvider(*replies, *replies[1:]), Source(text=INVOICE), output_model=DELIVERY
        )


@pytest.mark.parametrize("seed", [1907, 2489, 2532, 2714, 2868, 4389, 7530, 9921, 10422, 11247])
async def test_twin_rows_under_two_headings_and_a_record_that_opens_the_document(seed):
    for trial in Trial(seed), without_limits(seed):
        assert not (await trial.run()).faults, str(trial)


def test_a_matrix_that_is_read_column_by_column_is_no_loop():
    names = ["Ann", "Bob", "Cid", "Dee", "Eve", "Fay", "Gus", "Hal"]
    days = ["2024-03-04", "2024-03-05", "2024-03-06"]
    text = f"First aid\nName | {' | '.join(days)}\n" + "".join(f"{n} | x | x | x\n" for n in names)
    items = [{"course": "First aid", "name": name, "day": day} for day in days for name in names]
    small = Capabilities(list_part_size=2000)
    provider = ScriptedProvider(fragments({"items": items}, 16), capabilities=small)
    model = create_model("Visit", course=str, name=str, day=str)
    assert dumped(listed(provider, Source(text=text), output_model=model)) == items


def test_a_loop_at_the_end_of_a_table_does_not_lose_the_records_in_the_prose_after_it():
    text = f"{INVOICE}\n\nA saw came late, on 2027-02-01, for 19.00."
    with pytest.raises(TruncatedError):
        listed(Looping(DELIVERED, 0), Source(text=text), output_model=DELIVERY)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (
            "Region | 2023 | 2024\nNorth | 10 | 12\nSouth | 8 | 9",
            [("North", 2023, 10), ("North", 2024, 12), ("South", 2023, 8), ("South", 2024, 9)],
        ),
        (
            "Year | Region | Sales\n2023 | North | 510\n | South | 520",
            [("North", 2023, 510), ("South", 2023, 520)],
        ),
    ],
)
def test_a_year_in_a_header_or_a_merged_cell_holds_for_the_rows_below(text, values):
    model = create_model("Sales", region=str, year=int, sales=int)
    items = [dict(zip(model.model_fields, each, strict=True)) for each in values]
    provider = ScriptedProvider({"items": items})
    assert dumped(listed(provider, Source(text=text), output_model=model)) == items


@pytest.mark.parametrize(
    "text",
    [
        "A vice came on 2027-01-05 for 86.50. A saw came on 2027-01-06 for 19.00.",
        "Item: vice\nDay: 2027-01-05\nPrice: 86.50\n\nItem: saw\nDay: 2027-01-06\nPrice: 19.00",
    ],
)
def test_a_date_from_another_record_does_not_make_a_record_new(text):
    first = {"item": "vice", "delivered": "2027-01-05", "price": 86.5}
    replies = {"items": [first, first | {"delivered": "2027-01-06"}]}, {"items.1.delivered": None}
    with pytest.raises(InvalidOutputError, match="only as part of another item"):
        listed(ScriptedProvider(*replies, replies[1]), Source(text=text), output_model=DELIVERY)


def test_a_loop_on_the_last_row_after_a_leap_is_not_the_end_of_the_list():
    class Leaping(Model):
        capabilities = Capabilities(list_part_size=2000)

        async def complete(self, request, context):
            found = rows_in(request.messages[0].text)
            given = found[:5] + found[-1:] * 30 if len(found) == 40 else found
            for piece in fragments({"items": given}, 16):
                await context.emit(piece)
            return ModelResponse()

    assert dumped(listed(Leaping(as_items), Source(text=table(40)))) == rows(40)


@pytest.mark.timeout(20)
def test_an_exit_within_a_part_reaches_a_blocking_caller():
    def leave(_):
        raise SystemExit(3)

    with pytest.raises(SystemExit):
        listed(ScriptedProvider(leave, repeat=True), Source(text=table(100), part_size=500))
    assert dumped(listed(Model(as_items), Source(text=table(5)))) == rows(5)
