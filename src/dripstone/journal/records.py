"""A result as the journal stores it (format 1), and back. The prompt itself is not stored."""

from decimal import Decimal
from typing import Any

import msgspec

from dripstone.attempts import Attempt, Problem, Repair, ToolCall, Usage
from dripstone.journal.snapshot import restore, snapshot
from dripstone.messages import Message, Replay
from dripstone.output.output_type import OutputType
from dripstone.parsing.values import WrittenFloat
from dripstone.results import RunResult
from dripstone.run.options import RunOptions

# A number that a validator was given with all its digits must come back with them.
_encode = msgspec.json.Encoder(
    decimal_format="number", enc_hook=lambda written: Decimal(repr(written))
).encode
_decode = msgspec.json.Decoder(
    float_hook=lambda text: WrittenFloat(text) if repr(float(text)) != text else float(text)
).decode


def write_record(result: RunResult[Any], data: Any) -> str:
    record = {
        "answer": data,
        "attempts": [
            {
                "text": each.text,
                "usage": [each.usage.input_tokens, each.usage.output_tokens, each.usage.unreported],
                "errors": [[problem.path, problem.message] for problem in each.errors],
                "repairs": [[r.kind, r.path, r.before, r.after] for r in each.repairs],
                "calls": [*map(_call, each.tool_calls)],
            }
            for each in result.attempts
        ],
        "turns": [
            {
                "role": each.role,
                "text": each.text,
                "calls": [*map(_call, each.tool_calls)],
                "answers": each.answers and _call(each.answers),
                "is_error": each.is_error,
                "replay": each.replay and [each.replay.origin, each.replay.data],
            }
            for each in result.history[1:]
        ],
    }
    if not isinstance(result.output, Message) and (state := snapshot(result.output)) != data:
        record["snapshot"] = state
    return _encode(record).decode()


def read_record(
    text: str, prompt: Message, output: OutputType | None, options: RunOptions
) -> RunResult[Any] | None:
    """None if the output cannot be made as it was, as when a validator has become stricter."""
    record = _decode(text)
    value: Any = Message("assistant", data := record["answer"])
    if output is not None:
        stored, context = record.get("snapshot", data), options.validation_context
        try:
            values = [output.validate(each, context) for each in (data if options.many else [data])]
            value = values if options.many else values[0]
            if snapshot(value) != stored and snapshot(value := restore(value, stored)) != stored:
                return None
        except Exception:  # the user's validators have run
            return None
    attempts = [
        Attempt(
            number,
            each["text"],
            Usage(*each["usage"]),
            tuple(Problem(tuple(path), message) for path, message in each["errors"]),
            tuple(Repair(kind, tuple(path), old, new) for kind, path, old, new in each["repairs"]),
            tuple(ToolCall(*call) for call in each["calls"]),
        )
        for number, each in enumerate(record["attempts"], 1)
    ]
    turns = [
        Message(
            each["role"],
            each["text"],
            tuple(ToolCall(*call) for call in each["calls"]),
            each["answers"] and ToolCall(*each["answers"]),
            each["is_error"],
            each["replay"] and Replay(*each["replay"]),
        )
        for each in record["turns"]
    ]
    return RunResult(
        value, sum((each.usage for each in attempts), Usage()), attempts, [prompt, *turns]
    )


def _call(call: ToolCall) -> list[str]:
    return [call.name, call.arguments, call.id]
