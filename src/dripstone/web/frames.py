"""Writes each event of a stream as one `data:` line."""

from typing import Any

import msgspec

from dripstone.events import Complete, Delta, Item, OutputEvent, Reset, Started
from dripstone.output.redact import Redactor
from dripstone.output.serialise import as_json_bytes
from dripstone.streams.stream import Stream

_encode = msgspec.json.Encoder(enc_hook=float).encode


class Framer:
    """For the events of one stream, in their order."""

    def __init__(self, stream: Stream[Any, Any]) -> None:
        self._output_type = stream._output_type
        self._redactor = Redactor(self._output_type) if self._output_type else None
        self._many = stream._many

    def frame_event(self, event: OutputEvent[Any, Any]) -> bytes:
        if type(event) is Delta and type(event.value) is not Item:
            patch = event.value.patch
            if self._redactor:
                patch = self._redactor.patch(patch)
            return b'data: {"type":"patch","patch":%b}\n\n' % _encode(patch) if patch else b""
        match event:
            case Started(attempt):
                return frame({"type": "started", "attempt": attempt})
            case Delta(value=item):
                value = as_json_bytes(item.value, self._output_type)
                return frame({"type": "item", "index": item.index, "value": msgspec.Raw(value)})
            case Reset(reason=reason):
                return frame({"type": "reset", "reason": reason.kind})
            case Complete(result):
                output = as_json_bytes(result.output, self._output_type, many=self._many)
                return frame({"type": "complete", "output": msgspec.Raw(output)})


def frame(payload: dict[str, Any]) -> bytes:
    return b"data: %b\n\n" % _encode(payload)
