"""Texts with known values, for the tests and the benchmark of evidence."""

import json
import random
import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal

from pydantic import BaseModel, create_model

from dripstone import Agent, Source
from dripstone.testing import ScriptedProvider

_PRINTED = "%d/%m/%Y %d/%m/%y %d-%m-%Y %d-%m-%y %d.%m.%Y %d.%m.%y %Y-%m-%d %Y/%m/%d %m/%d/%Y %Y%m%d"
_FORMATS = [*_PRINTED.split(), "%d %b %Y", "%d/%b/%Y", "%d-%b-%Y", "%d %b %y", "%b %d, %Y"]
_HOLDERS = {}


def span_of(value, text):
    """Where a model's answer of this one value is placed, or None."""
    kind = type(value)
    if kind not in _HOLDERS:
        _HOLDERS[kind] = create_model("Holder", value=(kind, ...))
    provider = ScriptedProvider({"value": value})
    agent = Agent("test", provider=provider, output_model=_HOLDERS[kind])
    return agent(Source(text=text, checked=False)).collect_sync().evidence.get(("value",))


def _lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def spelling_values(folder):
    kinds = {"date": date.fromisoformat, "number": Decimal}
    rows = _lines(folder / "spellings.jsonl")
    return [(row["text"], kinds[row["type"]](row["value"])) for row in rows]


def printed_date(text):
    for layout in _FORMATS:
        with suppress(ValueError):
            return datetime.strptime(text.strip("() "), layout).date()
    return None


def printed_total(text):
    digits = re.search(r"-?[0-9][0-9,]*\.?[0-9]*", text)
    return digits and Decimal(digits[0].replace(",", ""))


def receipt_values(folder):
    return [
        (row["text"], value)
        for row in _lines(folder / "receipts.jsonl")
        for value in (printed_date(row["date"]), printed_total(row["total"]))
        if value is not None
    ]


def near_misses(folder, count, seed):
    """Values that are nearly a receipt's own. A crude test, which shares no code with the search,
    leaves out those that the text might hold elsewhere."""
    rng, misses = random.Random(seed), []
    rows = _lines(folder / "receipts.jsonl")
    while len(misses) < count:
        row = rng.choice(rows)
        value = _near_miss(row, rng)
        if value is not None and not _might_hold(row["text"], value):
            misses.append((row["text"], value))
    return misses


def _near_miss(row, rng):
    day, total, words = (
        printed_date(row["date"]),
        printed_total(row["total"]),
        row["company"].split(),
    )
    match rng.choice(["digit", "sign", "part", "day", "year", "name"]):
        case "digit" if total:
            digits = [*str(total)]
            at = rng.choice([at for at, each in enumerate(digits) if each.isdigit()])
            digits[at] = rng.choice("0123456789".replace(digits[at], ""))
            return Decimal("".join(digits))
        case "sign" if total:
            return -total
        case "part" if longer := re.findall(r"[1-9][0-9]{3,}|[1-9][0-9]+\.[0-9]{2}", row["text"]):
            digits = rng.choice(longer)
            return Decimal(rng.choice([digits[1:], digits[:-1], digits.partition(".")[0]]))
        case "day" if day:
            return day + timedelta(days=rng.choice([-10, -2, -1, 1, 2, 10]))
        case "year" if day and day.day < 29:
            return day.replace(year=day.year + rng.choice([-100, -1, 1]))
        case "name" if len(words) > 1:
            at = rng.randrange(len(words))
            words[at] = rng.choice([words[at][:-1] + "Q", words[at] + "S", "LOPEZ"])
            return " ".join(words)
    return None


def _might_hold(text, value):
    if isinstance(value, str):
        return re.sub(r"\W", "", value) in re.sub(r"\W", "", text)
    if isinstance(value, date):
        parts = sorted([value.day, value.month, value.year % 100])
        triples = re.findall(r"(?<!\d)(?=(\d+)\W+(\d+)\W+(\d+))", text)
        spelt = any(sorted(int(each) % 100 for each in three) == parts for three in triples)
        return value.year > 2000 and spelt
    if value < 0:
        return bool(re.search(rf"[-(]\D{{0,4}}{-value}|{-value} ?[-)CD]", text))
    tokens = re.findall(r"(?<![\d.,])\d+(?:[.,]\d+)*|(?<=\D[.,])\d+(?:[.,]\d+)*|(?<!\d)\.\d+", text)
    forms = [
        form
        for t in tokens
        for form in (t.replace(",", ""), t.replace(",", "."), t.replace(".", ""))
    ]
    forms += [
        piece
        for t in tokens
        if len(re.findall("[.,]", t)) > 1 or "," in t
        for piece in re.split("[.,]", t)
    ]
    forms += [f"{digits}e-2" for digits in re.findall(r"([\d.]+) ?%", text)]
    return any(re.fullmatch(r"\d*\.?\d+(e-2)?", form) and Decimal(form) == value for form in forms)


class Sale(BaseModel):
    customer: str
    city: str
    day: date
    quantity: int
    amount: Decimal


LAYOUTS = {
    "table": "{customer} | {city} | {day} | {quantity} | {amount}\n",
    "table in another order": "{amount}\t{day}\t{quantity}\t{city}\t{customer}\n",
    "prose": "On {day}, {customer} of {city} bought {quantity} crates for {amount} euros. ",
    "two sentences": "{customer} lives in {city}. On {day} they took {quantity}, for {amount}. ",
    "lines": "Name: {customer}\nCity: {city}\nDate: {day}\nCount: {quantity}\nPaid: {amount}\n",
    "blocks in another order": "Paid {amount}\nCount {quantity}\nOn {day}\n{city}\n{customer}\n\n",
}
_NAMES = [f"{a} {b}" for a in ("Zoë", "Omar", "Ann", "Anna") for b in ("Lee", "Müller", "Díaz")]
_CITIES = ["Lyon", "São Paulo", "Köln", "Oslo"]
_GERMAN = ["Januar", "Februar", "März", "April", "Mai", "Juni"]


def sales_text(layout, seed, count):
    """Records whose values all repeat, each in any spelling; and where each record is."""
    rng, text, records = random.Random(seed), "", []
    for _ in range(count):
        day = date(2024, rng.randint(1, 6), rng.choice([14, 21, 28]))
        amount = Decimal(rng.choice(["1234.50", "99.90", "15000.00", "45.25"]))
        name, city, quantity = rng.choice(_NAMES), rng.choice(_CITIES), rng.randint(1, 4)
        grouped = f"{amount:,}"
        line = LAYOUTS[layout].format(
            customer=rng.choice([name, name.upper()]),
            city=rng.choice([city, city.replace("ã", "a").replace("ö", "o")]),
            day=rng.choice(
                [
                    f"{day}",
                    f"{day:%d/%m/%Y}",
                    f"{day:%B %d, %Y}",
                    f"{day:%d}. {_GERMAN[day.month - 1]} 2024",
                ]
            ),
            quantity=rng.choice([quantity, ["zero", "one", "two", "three", "four"][quantity]]),
            amount=rng.choice(
                [amount, f"${grouped}", grouped.translate(str.maketrans(",.", ".,"))]
            ),
        )
        sale = Sale(customer=name, city=city, day=day, quantity=quantity, amount=amount)
        records.append((sale, range(len(text), len(text) + len(line))))
        text += line
    return text, records


def placed_in_own_record(layout, seed, count):
    """How many values of a shuffled answer are placed in their own record, and out of how many."""
    text, records = sales_text(layout, seed, count)
    answer = random.Random(seed).sample([sale for sale, _ in records], count)
    # A record that is misplaced leaves its lines unclaimed, and the model is asked about those.
    provider = ScriptedProvider({"items": answer}, {"items": []})
    agent = Agent("test", provider=provider, output_model=Sale)
    evidence = agent.stream_iterable(Source(text=text, checked=False)).collect_sync().evidence
    right = 0
    for index, sale in enumerate(answer):
        starts = [span.start for name in Sale.model_fields if (span := evidence.get((index, name)))]
        # Equal records may change places, but each is used once.
        score, at = max(
            (sum(start in stretch for start in starts), at)
            for at, (each, stretch) in enumerate(records)
            if each == sale
        )
        right += score
        del records[at]
    return right, count * len(Sale.model_fields)
