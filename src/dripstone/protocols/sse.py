"""Server-sent events, decoded from bytes. Text would also split at U+2028, which JSON allows."""

from dripstone.limits import Limits

_IGNORED = (b":", b"event:", b"id:", b"retry:")


class EventDecoder:
    """Gives the data of each event. Every protocol repeats the event's name inside it."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._partial = bytearray()  # a line that has not ended
        self._data: bytes | bytearray | None = None
        self._after_return = False
        self._total = 0

    def feed(self, chunk: bytes) -> list[bytes]:
        """Return the events that these bytes complete. A chunk may end anywhere."""
        if self._after_return and chunk:
            self._after_return, chunk = False, chunk.removeprefix(b"\n")
        self._total += len(chunk)
        events = self._read_chunk(chunk) if chunk else []
        most = self._limits.max_line_bytes
        if self._total > most:
            unfinished = len(self._partial) + len(self._data or b"")
            if max(unfinished, *map(len, events), 0) > most:
                raise self._limits.exceeded("max_line_bytes", "One event of the reply")
        return events

    def _read_chunk(self, chunk: bytes) -> list[bytes]:
        """Most servers send each event as one line of data. Those are split at the speed of C."""
        pieces = chunk.split(b"\n\ndata: ")
        if len(pieces) > 2:
            first, *between, last = pieces
            joined = b"".join(between)
            if all(between) and b"\n" not in joined and b"\r" not in joined:
                begun = self._read_lines(first + b"\n\n")
                return [*begun, *between, *self._read_lines(b"data: " + last)]
        return self._read_lines(chunk)

    def _read_lines(self, chunk: bytes) -> list[bytes]:
        lines = chunk.splitlines()
        last = chunk[-1]
        tail = b"" if last in b"\r\n" else lines.pop()
        self._after_return = last == 13
        partial, data, events = self._partial, self._data, []
        if partial and lines:
            lines[0] = bytes(partial + lines[0])
            partial.clear()
        partial += tail
        for line in lines:
            if not line:
                if data:
                    events.append(data if type(data) is bytes else bytes(data))
                data = None
            elif data is None and line[:6] == b"data: ":
                data = line[6:]
            elif not line.startswith(_IGNORED):
                data = _add_line(data, line)
        self._data = data
        return events


def _add_line(data: bytes | bytearray | None, line: bytes) -> bytes | bytearray | None:
    line = line.removeprefix(b"\xef\xbb\xbf")
    if line.startswith(b"data:"):
        line = line[5:].removeprefix(b" ")
    elif line.startswith(b"error:"):  # GPUStack
        line = line[6:].strip()
        line = line if line.startswith(b'{"error"') else b'{"error":%s}' % line
    elif not (line.startswith(b"{") if data is None else line[:1] in b' \t"}]'):
        return data  # an unknown field; but Gemini sends errors as bare lines of JSON
    if data is None:
        return line
    joined = data if isinstance(data, bytearray) else bytearray(data)
    joined += b"\n" + line
    return joined
