"""Seeded documents whose records, and the places of those, are known."""

import csv
import io
import random
import textwrap
from dataclasses import dataclass
from datetime import date, timedelta

KINDS = ("prose", "blocks", "table")
DUPLICATES = 0.03

FAMILIES = ("Alder", "Birch", "Corvin", "Dunmore", "Eastley", "Farrow", "Garnet", "Holt", "Ibsen")
TRADES = ("Foods", "Metals", "Freight", "Paper Mills")
BRANCHES = ("Leeds", "Porto", "Ghent", "Turin", "Malmo", "Graz")
LABELS = {"payer": "Payer", "payee": "Payee", "paid_on": "Date", "amount": "Amount"}
DATE_FORMS = ("%d %B %Y", "%B %d, %Y", "%d.%m.%Y", "%Y-%m-%d")
AMOUNT_FORMS = ("${:,.2f}", "{:.2f}", "USD {:,.2f}")

# A record is a run of clauses. Each gives one field, and can be understood without the others.
SENTENCES = (
    ("On {paid_on},", "the firm {payer} paid", "a sum of {amount}", "to {payee}."),
    ("{payee} received", "exactly {amount}", "from {payer}", "on {paid_on}."),
    ("{payer} settled a bill", "of {payee}.", "It came to {amount},", "and cleared {paid_on}."),
)
BLOCK = tuple(f"{label}: {{{name}}}" for name, label in LABELS.items())
FILLER = (
    "The committee took note of this.",
    "Nothing else of interest happened in that week, as far as the clerk could tell.",
    "Trade was slow, and {number} letters went unanswered.",
    "The auditors asked for the papers in box {number}, which were found after a search.",
    "There was some talk about {name}, but no money changed hands.",
    "See section {number} for the rules that apply.",
)


@dataclass(frozen=True)
class Record:
    values: dict
    place: range
    heading: range | None = None
    """Where its branch is given."""


@dataclass(frozen=True)
class Document:
    kind: str
    traits: tuple[str, ...]
    title: str | None
    text: str
    records: list[Record]


def generate(seed, kind, count):
    writer = _Writer(random.Random(f"document {seed}"))
    title = f"Ledger L-{writer.rng.randint(1000, 9999)}" if writer.has("title") else None
    if title:
        writer.write(f"{title}\n\n")
    getattr(writer, kind)(_payments(writer.rng, count))
    text = "".join(writer.pieces).rstrip()
    return Document(kind, tuple(writer.traits), title, text, writer.records)


def _name(rng):
    return f"{rng.choice(FAMILIES)} {rng.choice(TRADES)}"


def _payments(rng, count):
    def amount():
        return rng.randint(100, 2_000_000) / 100

    names = sorted({_name(rng) for _ in range(rng.choice([12, 60]))})
    days = [date(2023, 1, 1) + timedelta(rng.randrange(700)) for _ in range(count // 4 + 2)]
    usual_amounts = [amount() for _ in range(6)]
    payments = []
    for _ in range(count):
        if payments and rng.random() < DUPLICATES:
            payments.append(payments[-1] if rng.random() < 0.5 else rng.choice(payments))
            continue
        payer, payee = rng.sample(names, 2)
        paid = rng.choice(usual_amounts) if rng.random() < 0.3 else amount()
        payments.append(
            {"payer": payer, "payee": payee, "paid_on": rng.choice(days), "amount": paid}
        )
    return payments


class _Writer:
    def __init__(self, rng):
        self.rng = rng
        self.pieces, self.records, self.traits = [], [], []
        self._length = 0
        self._date_form, self._amount_form = rng.choice(DATE_FORMS), rng.choice(AMOUNT_FORMS)

    def has(self, trait, chance=0.5):
        if present := self.rng.random() < chance:
            self.traits.append(trait)
        return present

    def write(self, text):
        self.pieces.append(text)
        self._length += len(text)
        return range(self._length - len(text), self._length)

    def prose(self, payments):
        width = self.rng.randint(50, 100) if self.has("wrapped") else None
        paragraph_ends = 0.02 if self.has("long paragraphs", 0.2) else 0.3
        first_piece = len(self.pieces)
        for at, payment in enumerate(payments, 1):
            while self.rng.random() < 0.45:
                filler = self.rng.choice(FILLER)
                self.write(
                    filler.format(number=self.rng.randint(2, 99), name=_name(self.rng)) + " "
                )
            self._record(
                payment, " ".join(self.rng.choice(SENTENCES)).format(**self._spelt(payment))
            )
            if at < len(payments) and self.rng.random() > paragraph_ends:
                self.write(" ")
                continue
            if width:  # a line break takes the place of a space, so that nothing moves
                paragraph = "".join(self.pieces[first_piece:])
                lines = textwrap.wrap(paragraph, width, break_on_hyphens=False)
                self.pieces[first_piece:] = ["\n".join(lines)]
            self.write("\n\n")
            first_piece = len(self.pieces)

    def blocks(self, payments):
        between = "\n\n" if self.has("blank lines") else "\n"
        for payment in payments:
            self._record(payment, "\n".join(BLOCK).format(**self._spelt(payment)))
            self.write(between)

    def table(self, payments):
        row = _csv_row if self.has("csv") else " | ".join
        columns = self.rng.sample([*LABELS], len(LABELS))
        page_rows = self.rng.randint(15, 45) if self.has("footers", 0.4) else None
        repeats_header = page_rows and self.has("repeated header")
        is_grouped = self.has("groups", 0.35)
        second_table = len(payments) // 2 if self.has("second table", 0.15) else None
        branch = heading = None

        def write_header():
            self.write(row([LABELS[name] for name in columns]) + "\n")

        write_header()
        for at, payment in enumerate(payments):
            if at and at == second_table:
                self.write("\nLate entries\n\n")
                columns = self.rng.sample(columns, len(columns))
                write_header()
            elif at and page_rows and at % page_rows == 0:
                self.write(f"\nPage {at // page_rows}\n\n")
                if repeats_header:
                    write_header()
            if is_grouped and (at in (0, second_table) or self.rng.random() < 0.06):
                branch = self.rng.choice([other for other in BRANCHES if other != branch])
                heading = self.write(f"{branch} branch\n")
            spelt = self._spelt(payment)
            self._record(payment, row([spelt[name] for name in columns]), branch, heading)
            self.write("\n")
        if self.has("total"):
            total = self._amount_form.format(sum(payment["amount"] for payment in payments))
            cells = {"payer": "Total", "amount": total}
            self.write(row([cells.get(name, "") for name in columns]))

    def _spelt(self, payment):
        return payment | {
            "paid_on": payment["paid_on"].strftime(self._date_form),
            "amount": self._amount_form.format(payment["amount"]),
        }

    def _record(self, payment, text, branch=None, heading=None):
        self.records.append(Record(payment | {"branch": branch}, self.write(text), heading))


def _csv_row(cells):
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(cells)
    return line.getvalue()
