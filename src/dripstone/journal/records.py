"""A result as the journal stores it (format 1), and back. The prompt itself is not stored."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from dripstone.attempts import Attempt, Path, Problem, Repair, Replay, ToolCall, Usage
from dripstone.evidence.examiner import Quotation
from dripstone.history import decode_exactly, encode_exactly, part_of, stored_part
from dripstone.messages import Message
from dripstone.parsing.values import Json, WrittenFloat
from dripstone.sources.source import Source
from dripstone.sources.span import Span

_PARTS_OF_USAGE = "cache_read_tokens", "cache_write_tokens", "reasoning_tokens"
_FRACTION = r"-?[0-9]+(?:\.[0-9]+(?:[eE][+-]?[0-9]+)?|[eE][+-]?[0-9]+)"
_UNQUOTED_FRACTIONS = re.compile(rf"[:,[]\s*({_FRACTION})").findall
_QUOTED_FRACTIONS = re.compile(rf"""["']({_FRACTION})["']""").findall
# A number that a validator was given with all its digits must come back with them.
_decode = msgspec.json.Decoder(
    float_hook=lambda text: WrittenFloat(text) if repr(float(text)) != text else float(text)
).decode


@dataclass(frozen=True)
class Record:
    answer: Json
    snapshot: Json
    """The output's state, from which its generated defaults are restored."""
    attempts: list[Attempt]
    turns: list[Message]
    quotations: list[Quotation]
    """With these, a search finds the same evidence again."""
    may_lack_items: bool
    compares_objects: bool
    """Whether its key covers the provider and other objects. Those of release 0.1.0 do not."""
    spans: list[Json] | None
    """Kept for a source that was split, which is too long to search again."""
    label: str
    """For one call of an unfinished document: what was asked."""
    part: tuple[int, int, int] | None
    """If that was a part's draft: its source's index, and its offsets."""

    @property
    def usage(self) -> Usage:
        return sum((each.usage for each in self.attempts), Usage())

    def spans_in(self, sources: Sequence[Source]) -> dict[Path, Span]:
        return {tuple(path): Span(sources[at], *rest) for path, at, *rest in self.spans or ()}

    @property
    def answer_with_numbers(self) -> Json:
        """A number for a `Decimal` is stored as text, unless a validator ran before it then."""
        texts = "".join(attempt.text for attempt in self.attempts)
        numbers = set(_UNQUOTED_FRACTIONS(texts)) - set(_QUOTED_FRACTIONS(texts))

        def as_written(value: Json) -> Json:
            if type(value) is dict:
                return {key: as_written(member) for key, member in value.items()}
            if type(value) is list:
                return [*map(as_written, value)]
            return WrittenFloat(value) if type(value) is str and value in numbers else value

        return as_written(self.answer)


def evidence_of(
    spans: Mapping[Path, Span] | None, quotations: Sequence[Quotation], sources: Sequence[Source]
) -> dict[str, Json]:
    """As a record's `extras`."""
    extras: dict[str, Json] = {"quotations": quotations} if quotations else {}
    if spans is not None:
        index = sources.index
        extras["spans"] = [
            [p, index(s.source), s.start, s.end, s.derived] for p, s in spans.items()
        ]
    return extras


def write_record(
    data: Json, attempts: Sequence[Attempt], turns: Sequence[Message], extras: Mapping[str, Json]
) -> str:
    record = {
        "answer": data,
        **extras,
        "attempts": [
            {
                "text": each.text,
                "usage": [each.usage.input_tokens, each.usage.output_tokens, each.usage.unreported],
                "parts": [getattr(each.usage, name) for name in _PARTS_OF_USAGE],
                "model": each.model,
                "errors": [[problem.path, problem.message] for problem in each.errors],
                "repairs": [[r.kind, r.path, r.before, r.after] for r in each.repairs],
                "calls": [*map(_call, each.tool_calls)],
            }
            for each in attempts
        ],
        "turns": [
            {
                "role": each.role,
                "text": each.text,
                **({} if type(each.content) is str else {"parts": [*map(stored_part, each.parts)]}),
                "calls": [*map(_call, each.tool_calls)],
                "answers": each.answers and _call(each.answers),
                "is_error": each.is_error,
                "replay": each.replay and [each.replay.origin, each.replay.data],
            }
            for each in turns
        ],
    }
    return encode_exactly(record).decode()


def read_record(text: Any) -> Record | None:
    """None if there is none, or it is damaged."""
    try:
        return None if text is None else _record_of(_decode(text))
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        return None


def _record_of(record: Json) -> Record:
    attempts = [
        Attempt(
            number,
            each["text"],
            _usage(*each["usage"], *each.get("parts", ())),
            tuple(Problem(tuple(path), message) for path, message in each["errors"]),
            tuple(Repair(kind, tuple(path), old, new) for kind, path, old, new in each["repairs"]),
            tuple(ToolCall(*call) for call in each["calls"]),
            each.get("model", ""),
        )
        for number, each in enumerate(record["attempts"], 1)
    ]
    turns = [
        Message(
            each["role"],
            tuple(map(part_of, each["parts"])) if "parts" in each else each["text"],
            tuple(ToolCall(*call) for call in each["calls"]),
            each["answers"] and ToolCall(*each["answers"]),
            each["is_error"],
            each["replay"] and Replay(*decode_exactly(encode_exactly(each["replay"]))),
        )
        for each in record["turns"]
    ]
    # Release 0.1.0 wrote no "drop_invalid", and always behaved as if it were set.
    may_lack_items = record.get("drop_invalid", True) and any(
        repair.kind == "withdrawn" for each in attempts for repair in each.repairs
    )
    return Record(
        record["answer"],
        record.get("snapshot"),
        attempts,
        turns,
        [Quotation(tuple(field), *rest) for field, *rest in record.get("quotations", ())],
        may_lack_items,
        compares_objects="drop_invalid" in record,
        spans=record.get("spans"),
        label=record.get("label", ""),
        part=record.get("part"),
    )


def _usage(read: int, written: int, unreported: bool, *parts: int) -> Usage:
    counts: list[Any] = [*map(int, parts)][: len(_PARTS_OF_USAGE)]
    return Usage(int(read), int(written), bool(unreported), *counts)


def _call(call: ToolCall) -> list[str]:
    return [call.name, call.arguments, call.id]
