"""Writes each event of a stream as one `data:` line."""

from collections.abc import Collection
from typing import Any, Literal, get_args

import msgspec

from dripstone.attempts import ToolCall, dotted
from dripstone.errors import ConfigurationError
from dripstone.events import Complete, Delta, Item, OutputEvent, Reset, ResetReason, Started
from dripstone.messages import Message
from dripstone.output.redact import Redactor
from dripstone.output.serialise import as_json_bytes
from dripstone.streams.stream import Stream
from dripstone.web.evidence import Places

Revealed = Literal["quotations", "arguments", "results"]

_encode = msgspec.json.Encoder(enc_hook=float).encode


class Framer:
    """Frames the events of one stream. It must be given all of them in order, as redaction has
    state."""

    def __init__(self, stream: Stream[Any, Any], reveal: Collection[Revealed]) -> None:
        if not {*reveal} <= {*get_args(Revealed)}:
            raise ConfigurationError(f"reveal takes a list with any of {get_args(Revealed)}.")
        self._output_type = stream._output_type
        self._redactor = Redactor(self._output_type) if self._output_type else None
        self._many, self._tools, self._reveal = stream._many, stream._tools, reveal
        self._places = Places(stream._sources, "quotations" in reveal)

    def frame_event(self, event: OutputEvent[Any, Any]) -> bytes:
        if type(event) is Delta and type(event.value) is not Item:
            patch = event.value.patch
            if self._redactor:
                patch = self._redactor.patch(patch)
            return b'data: {"type":"patch","patch":%b}\n\n' % _encode(patch) if patch else b""
        output_type, evidence = self._output_type, None
        match event:
            case Started(attempt, results):
                ended = [*map(self._result, results)]
                return frame({"type": "started", "attempt": attempt}, results=ended)
            case Delta(value=item):
                value = msgspec.Raw(as_json_bytes(item.value, output_type))
                if output_type and item.evidence:
                    evidence = self._places.of_item(item, output_type)
                return frame(
                    {"type": "item", "index": item.index, "value": value}, evidence=evidence
                )
            case Reset(reason=reason):
                calls, paths = [*map(self._call, reason.calls)], self._corrected(reason)
                return frame({"type": "reset", "reason": reason.kind}, calls=calls, paths=paths)
            case Complete(result):
                output = msgspec.Raw(as_json_bytes(result.output, output_type, many=self._many))
                if output_type and result.evidence:
                    whole = output_type.as_list if self._many else output_type
                    evidence = self._places.of_result(result, whole)
                return frame({"type": "complete", "output": output}, evidence=evidence)

    def _name(self, call: ToolCall | None) -> str:
        """The tool's name if the agent has such a tool. A made-up name could hold private text."""
        return call.name if call and call.name in self._tools else "unknown"

    def _call(self, call: ToolCall) -> dict[str, Any]:
        more = {"arguments": call.arguments} if "arguments" in self._reveal else {}
        return {"name": self._name(call), **more}

    def _result(self, result: Message) -> dict[str, Any]:
        more = {"result": result.text} if "results" in self._reveal else {}
        return {"name": self._name(result.answers), "failed": result.is_error, **more}

    def _corrected(self, reason: ResetReason) -> list[str]:
        """The paths being corrected. Their messages may quote the prompt, so are not sent."""
        return [
            dotted(path)
            for path in dict.fromkeys(problem.path for problem in reason.errors)
            # In a list stream, a path starts with an index, and the type is that of one item.
            if path and self._redactor and self._redactor.shows(path[self._many :])
        ]


def frame(payload: dict[str, Any], **unless_empty: Any) -> bytes:
    """One server-sent event. Each keyword is added to the payload unless its value is empty."""
    return b"data: %b\n\n" % _encode(payload | {k: v for k, v in unless_empty.items() if v})
