"""`dripstone score`: how an output compares with the truth, and with an earlier output."""

import re
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from dripstone.attempts import clip
from dripstone.cli.destination import print_report
from dripstone.cli.exits import Exit, printable, say
from dripstone.cli.inputs import Loader
from dripstone.cli.record_files import read_records
from dripstone.output.serialise import as_json_text
from dripstone.scoring.documents import USUAL_KEYS
from dripstone.scoring.judging import score
from dripstone.scoring.meanings import meaning
from dripstone.scoring.scores import Score

_MOST_SHOWN = 10
_ISO_DATE = re.compile(r"\s*\d{4}-\d\d-\d\d").match
_MAY_BE_THOUSANDS = re.compile(r"\W*[1-9][0-9]{0,2}([.,][0-9]{3})+\W*").fullmatch


def report(arguments: Namespace) -> Exit:
    loader, keys = Loader(arguments.encoding), [arguments.key] if arguments.key else USUAL_KEYS
    truth = read_records(arguments.truth, loader, keys)
    now, *earlier = (
        score(read_records(path, loader, keys), truth, key=arguments.key)
        for path in filter(None, (arguments.output, arguments.against))
    )
    _warn_of_ambiguous_truth(now)
    data = _figures(now) | {"mistakes": [each._asdict() for each in now.mistakes]}
    for before in earlier:
        changes = [each._asdict() for each in now.changes_since(before)]
        data |= {"earlier": _figures(before), "changes": changes}
    is_json = arguments.format == "json"
    print_report(as_json_text(data, indent=2) if is_json else printable("\n".join(_lines(data))))
    return Exit.OK


def _warn_of_ambiguous_truth(scored: Score) -> None:
    """A spreadsheet saves values as it shows them, and `04/05/2024` and `1,234` have two readings.

    They are not guessed at, so the user is told once of each kind why it counts as wrong.
    """
    warnings: dict[str, str] = {}
    for each in (each for each in scored.mistakes if each.kind == "wrong"):
        truth = str(each.truth).strip()
        if _ISO_DATE(str(each.output)) and not _ISO_DATE(truth):
            given, advice = "a date", "dates as YYYY-MM-DD"
        elif _MAY_BE_THOUSANDS(truth) and meaning(re.sub("[.,]", "", truth)) == meaning(
            each.output
        ):
            given, advice = each.output, "numbers without thousands separators"
        else:
            continue
        warnings.setdefault(
            advice, f"The truth has {each.truth!r} for {each.path}, where the output has {given}."
        )
    for advice, example in warnings.items():
        say(f"{example} Such values count as wrong. Write the truth's {advice}.")


def _figures(scored: Score) -> dict[str, Any]:
    def row(counts: Any, *shares: str) -> dict[str, Any]:
        return {share: getattr(counts, share) for share in shares} | asdict(counts)

    return {
        "documents": len(scored.documents),
        "without_output": scored.without_output,
        "without_truth": scored.without_truth,
        "total": row(scored.total, "accuracy"),
        "fields": {name: row(each, "accuracy") for name, each in scored.fields.items()},
        "lists": {name: row(each, "precision", "recall") for name, each in scored.lists.items()},
    }


def _lines(data: dict[str, Any]) -> Iterator[str]:
    yield f"Documents: {data['documents']}"
    for key, label in (("without_output", "With no output"), ("without_truth", "Not in the truth")):
        if data[key]:
            yield f"{label}: {len(data[key])} ({clip(', '.join(data[key]), 200)})"
    earlier = data.get("earlier", {})
    now, before = (each and each["fields"] | {"(all)": each["total"]} for each in (data, earlier))
    yield from _table("field", now, before)
    yield from _table("list", data["lists"], earlier.get("lists", {}))
    if earlier:
        counts = Counter(each["kind"] for each in data["changes"])
        yield "\n" + ", ".join(f"{counts[kind]} {kind}" for kind in ("fixed", "broken", "changed"))
        yield from _examples(sorted(data["changes"], key=lambda each: each["kind"]))
    elif data["mistakes"]:
        yield f"\nMistakes: {len(data['mistakes'])}"
        yield from _examples(data["mistakes"])


def _table(title: str, rows: Mapping[str, Any], earlier: Mapping[str, Any]) -> Iterator[str]:
    if not rows:
        return
    lines = [[title, *next(iter(rows.values()))]]
    for name, figures in rows.items():
        before = earlier.get(name, figures)
        lines.append([name, *(_figure(figures[key], before[key]) for key in figures)])
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    yield ""
    for name, *cells in lines:
        yield "  ".join([name.ljust(first), *map(str.rjust, cells, widths)])


def _figure(now: float | None, before: float | None) -> str:
    text = "-" if now is None else f"{now:.1%}" if isinstance(now, float) else str(now)
    return text if now == before else f"{_figure(before, before)} -> {text}"


def _examples(entries: list[dict[str, Any]]) -> Iterator[str]:
    for entry in entries[:_MOST_SHOWN]:
        document, path, kind = entry["document"], entry["path"], entry["kind"]
        values = (f"{key} {clip(as_json_text(entry[key]), 60)}" for key in [*entry][3:])
        yield f"  {kind}: {f'{document} {path}'.strip()}: {', '.join(values)}"
    if len(entries) > _MOST_SHOWN:
        yield f"  and {len(entries) - _MOST_SHOWN} more, which --format json lists"
