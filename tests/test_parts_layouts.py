"""Layouts in which a part's context, or a value that recurs, could mislead the joining."""

import random
import re
import textwrap
from itertools import count, product
from typing import Literal

import pytest
from pydantic import create_model

from dripstone import PromptTooLongError, Source
from tests.test_parts import Model, agent_of, as_items, dumped, listed, rows
from tests.test_parts_hard import check, reading

PRODUCTS = ["Tea", "Coffee", "Sugar", "Milk", "Bread", "Rice"]
Line = create_model("Line", qty=int, product=str)
Order = create_model("Order", number=str | None, lines=list[Line], total=int | None)
Clause = create_model("Clause", number=int | None, text=str)


def read_orders(text):
    orders = []
    for number, qty, name, total in re.findall(
        r"^Order (A-\d+)|^(\d) \W? ?(\w+)|^Total: (\d+)|^\[…", text, re.M
    ):
        if number or not orders or orders[-1]["total"] or not (qty or total):
            orders.append({"number": number or None, "lines": [], "total": None})
        orders[-1]["lines"] += [{"qty": int(qty), "product": name}] if qty else []
        orders[-1]["total"] = int(total) if total else None
    return {"items": [order for order in orders if order["lines"]]}


@pytest.mark.parametrize(
    "layout",
    ["Order A-{0}\n{1}", "Order A-{0}\nBy post\n\nQty | Product\n{1}\n\nTotal: {0}1"],
    ids=["the first is the opening paragraph", "a headless rest has only its total"],
)
def test_nested_items_stay_with_their_record(layout):
    rng, mark = random.Random(1), "| " * ("|" in layout)

    def lines():
        return "\n".join(f"{rng.randint(1, 3)} {mark}{p}" for p in rng.sample(PRODUCTS, 5))

    text = "\n\n".join(layout.format(100 + n, lines()) for n in range(200))
    check(Order, read_orders, text, part_size=2000)


@pytest.mark.parametrize(
    ("headings", "between", "mark"),
    [
        (["Acme GmbH", "Globex Inc.", "Stark S.A."], "\n\n", " | "),
        (["Acme", "Globex", "Stark"], "\n", "    "),
        (["2019", "2020", "2021"], "\n\n", " | "),
        (["Acme", "Now come those of Globex.", "And last, those of Stark!"], "\n\n", " | "),
    ],
    ids=["abbreviations", "no blank line", "years", "sentences"],
)
def test_a_row_has_the_heading_of_its_own_section(headings, between, mark):
    def read(text):
        found, section = [], None
        for invoice, name in re.findall(r"^(INV-\d+)|(Acme|Globex|Stark|^20\d\d$)", text, re.M):
            section = name or section
            found += [{"section": section, "invoice": invoice}] * bool(invoice)
        return {"items": found}

    numbers = count(1000)
    sections = (
        "\n".join([heading, *(f"INV-{next(numbers)}{mark}5.00" for _ in range(200))])
        for heading in headings
    )
    model = create_model("Open", section=str | None, invoice=str)
    check(model, read, "Open invoices\n\n" + between.join(sections))


def test_a_value_that_ends_with_its_full_stop_is_not_near_the_next_line():
    rng, said = random.Random(1), ["Yes.", "No.", "Thank you.", "No, thank you."]
    text = "\n".join(f"{rng.choice(['Ann', 'Ben'])}: {rng.choice(said)}" for _ in range(600))
    model = create_model("Turn", speaker=str, said=str)
    check(model, reading(r"^(\w+): (.+)", "speaker", "said"), text)


@pytest.mark.parametrize("month", [str, Literal["Jan", "Feb", "Mar"]])
@pytest.mark.parametrize("part_size", [900, None])
def test_a_wide_table_may_be_read_as_a_record_for_each_cell(month, part_size):
    def read(text):
        found = re.findall(r"^(\w+) \| (\d+) \| (\d+) \| (\d+)", text, re.M)
        cells = ((row[0], *c) for row in found for c in zip(months, row[1:], strict=True))
        return {"items": [{"seller": s, "month": m, "sales": int(n)} for s, m, n in cells]}

    rng, months = random.Random(1), ["Jan", "Feb", "Mar"]
    lines = (" | ".join([rng.choice(PRODUCTS), *rng.choices("0057", k=3)]) for _ in range(300))
    model = create_model("Sale", seller=str, month=month, sales=int)
    check(model, read, "\n".join(["Seller | Jan | Feb | Mar", *lines]), part_size=part_size)


def test_picked_rows_of_one_name_are_not_taken_for_the_cells_of_one_row():
    rng = random.Random(1)
    lines = (" | ".join([rng.choice(PRODUCTS), *rng.choices("123456", k=2)]) for _ in range(900))
    text = "\n".join(["Product | Qty | Shelf", *lines])

    def read(shown):
        found = re.findall(r"^Tea \| (\d)", shown, re.M)
        return {"items": [{"qty": int(qty), "product": "Tea"} for qty in found]}

    result = listed(Model(read), Source(text=text), output_model=Line)
    starts = [result.evidence[at, "product"].start for at in range(len(result.output))]
    assert len(set(starts)) == len(starts)


def contract(width):
    rng, words = random.Random(1), ["the", "party", "shall", "give", "notice", "of", "any", "fault"]

    def sentences(length):
        return " ".join(" ".join(rng.choices(words, k=9)).capitalize() + "." for _ in range(length))

    texts = (textwrap.fill(sentences(rng.choice([3, 15, 30, 90])), width) for _ in range(30))
    return "AGREEMENT\n\n" + "\n\n".join(f"Clause {n}\n{t}" for n, t in enumerate(texts, 1))


def read_clauses(text, with_tails=False):
    found = re.findall(r"Clause (\d+)\n([^\[\n].*(?:\n[^\[\n<].*)*)", text)
    tail = re.findall(r"\[…\]\n(?!Clause)(.+(?:\n[^\[\n<].*)*)", text) if with_tails else []
    clauses = [(None, each) for each in tail] + [(int(number), each) for number, each in found]
    return {"items": [{"number": number, "text": each.strip()} for number, each in clauses]}


@pytest.mark.parametrize("width", [70, 10_000])
@pytest.mark.parametrize("with_tails", [False, True])
def test_a_long_text_that_straddles_a_cut_comes_out_whole(width, with_tails):
    check(Clause, lambda text: read_clauses(text, with_tails), contract(width), part_size=3000)


def test_a_text_that_no_call_can_see_whole_is_an_error():
    with pytest.raises(PromptTooLongError):
        source = Source(text=contract(70), part_size=2000)
        listed(Model(read_clauses, window=3500), source, output_model=Clause)


def test_many_short_sources_are_not_sent_with_each_other():
    texts = [f"{r['name']} | {r['amount']}\n" + "We will send it soon. " * 40 for r in rows(50)]
    model = Model(as_items)
    result = agent_of(model).stream_iterable([Source(text=t) for t in texts]).collect_sync()
    assert dumped(result) == rows(50)
    assert sum(len(each.messages[0].text) for each in model.requests) < 2 * sum(map(len, texts))


def read_sections(text):
    found, region, customer = [], None, None
    for r, c, invoice in re.findall(r"\b(R\dx)|\b(C\dx\d)|(INV-\d+)", text):
        region, customer = r or region, c or customer
        found += [{"region": region, "customer": customer, "invoice": invoice}] * bool(invoice)
    return {"items": found}


@pytest.mark.parametrize(
    ("chapter", "section", "indent", "page_break"),
    [
        ("## {}\n\nAll that is due.\n\n", "### {}\n\n", "", ""),
        ("{}\n\n", "{}\n\n", "", ""),
        ("Region {}\n\nAll that is due.\n\n", "1. {}\n\n", "", ""),
        ("{}\n\n", "{}\n\n", "", "\nPágina {}\n\nAcme Corp, aged debtors\n\n"),
        ("{}\n\n", "Account: {}\nHolder: Ann\nCurrency: EUR\n\n", "", ""),
        ("{}\n\n", "{} | \n", "", ""),
        ("{}\n\n", "{} | INV-9{:03} | 5.00\n", " | ", ""),
    ],
    ids=["Markdown", "plain", "labels", "page headers", "caption", "own row", "first row"],
)
def test_a_part_is_shown_each_level_of_heading(chapter, section, indent, page_break):
    numbers, pieces = count(1000), ["Report\n\n"]
    for region, customer in product(range(3), range(5)):
        pieces += [chapter.format(f"R{region}x")] * (customer == 0)
        pieces += [section.format(f"C{region}x{customer}", len(pieces))]
        for _ in range(4):
            pieces += [f"{indent}INV-{next(numbers)} | 5.00\n" for _ in range(25)]
            pieces += [page_break.format(len(pieces))]
        pieces += ["\n"]
    model = create_model("Due", region=str | None, customer=str | None, invoice=str)
    check(model, read_sections, "".join(pieces), part_size=1500)


@pytest.mark.parametrize("sentences", [2, 20])
def test_a_last_field_stays_with_its_record(sentences):
    def read(text):
        found = re.findall(r"Ticket (\S+): (\w+)(?:(?:(?!Ticket|…).)*?Status: (\w+))?", text, re.S)
        return {"items": [{"id": a, "title": b, "status": c or None} for a, b, c in found]}

    rng, filler = random.Random(1), "Nobody could say why it stopped. " * sentences
    tickets = (
        f"Ticket T-{n}: Fault{n}\nBy post\n\n{filler}\n\nStatus: {rng.choice(['open', 'closed'])}"
        for n in range(100, 200)
    )
    model = create_model("Ticket", id=str, title=str, status=str | None)
    check(model, read, "\n\n".join(["Tickets", *tickets]), part_size=3000)


def test_a_sender_is_not_placed_on_the_signature():
    rng, words = random.Random(1), ["we", "shall", "send", "the", "goods", "soon", "today"]

    def mail(n):
        name, body = rng.choice(["Ann Lee", "Ben Kim"]), " ".join(rng.choices(words, k=90))
        return f"From: {name}\nSubject: Order {n // 4}\n\nHi,\n\n{body}\n\nBest,\n{name}"

    pattern = r"^From: (.+)\nSubject: (.+)\n\n(Hi,(?:\n\n[a-z].*)?(?:\n\nBest,\n.+)?)"
    model = create_model("Mail", sender=str, subject=str, body=str)
    text = "\n\n".join(["Export", *map(mail, range(60))])
    check(model, reading(pattern, "sender", "subject", "body"), text, part_size=3000)


def test_a_nested_list_that_runs_up_to_a_cut_is_whole_although_no_part_gives_a_headless_rest():
    def read(text):
        orders = read_orders(text)["items"]
        return {"items": [order for order in orders if order["number"]]}

    lines = ("\n".join(f"{m % 9 + 1} Part{n}x{m}" for m in range(50)) for n in range(30))
    text = "\n".join(f"Order A-{n} came in by post today.\n{each}" for n, each in enumerate(lines))
    check(Order, read, text, part_size=3000)


def test_a_row_of_equal_figures_is_one_record():
    rng, names = random.Random(1), ["teacher", "a", "b", "c", "d", "e"]
    lines = (" | ".join([rng.choice(PRODUCTS), *rng.choices("33334", k=5)]) for _ in range(300))

    def read(text):
        found = re.findall(r"^\w+(?: \| \d){5}", text, re.M)
        cells = (line.split(" | ") for line in found)
        return {"items": [dict(zip(names, [t, *map(int, n)], strict=True)) for t, *n in cells]}

    model = create_model("Scores", teacher=str, **dict.fromkeys(names[1:], int))
    check(model, read, "\n".join([" | ".join(names), *lines]))


@pytest.mark.parametrize("seed", range(8))
def test_a_record_is_not_replaced_by_the_next_for_a_value_that_both_have(seed):
    def read(text):
        found = re.findall(r"^(Event \d+)(?:(?:(?!Event).)*?Contact: (\w+))?", text, re.M | re.S)
        return {"items": [{"name": name, "contact": contact or None} for name, contact in found]}

    rng = random.Random(seed)
    events = (
        f"Event {n}\n\n{'All are welcome to come and see it. ' * rng.randint(1, 20)}\n\n"
        + rng.choice(["", "Contact: Ann\n\n", "Contact: Ann\n\n", "Contact: Ben\n\n"])
        for n in range(100)
    )
    model = create_model("Event", name=str, contact=str | None)
    check(model, read, "Diary\n\n" + "".join(events), part_size=4000)


@pytest.mark.parametrize("part_size", [900, None])
def test_a_record_with_another_rows_cell_is_offered_its_own(part_size):
    def read(text):
        found = re.findall(r"^(Firm\d+) \| (\w+) \| (\d+)", text, re.M)
        items = [{"firm": firm, "city": city, "staff": int(n)} for firm, city, n in found]
        return {"items": [i | {"city": "York"} if i["firm"] == "Firm48" else i for i in items]}

    def mend(feedback):
        assert "only as part of another item" in feedback
        key, offer = re.search(
            r'(items\S+):.*The source has "(\w+)"\. What', feedback, re.S
        ).groups()
        return {key: offer}

    lines = (f"Firm{n} | {'Leeds' if n % 20 else 'York'} | {100 + n}" for n in range(100))
    source = Source(text="\n".join(["Firm | City | Staff", *lines]), part_size=part_size)
    model = create_model("Notice", firm=str, city=str, staff=int)
    result = listed(Model(read, mend), source, output_model=model)
    assert len(result.output) == 100
    assert (result.output[48].city, result.evidence[48, "city"].derived) == ("Leeds", False)


def test_an_opening_that_only_mentions_the_values_takes_no_record():
    filler = "The doors, the stairs and the lights were all in good order. " * 20
    months = ["In May, Acme paid 950 euros.", filler] * 16
    text = "\n\n".join(["The house is let to Acme from May, for 950 euros a month.", *months])
    model = create_model("Rent", month=str, name=str, amount=str)
    check(
        model,
        reading(r"In (\w+), (\w+) paid (\d+)", "month", "name", "amount"),
        text,
        part_size=3000,
    )
