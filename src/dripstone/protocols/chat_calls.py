"""Puts together the tool calls of a Chat Completions reply.

By the protocol, a call has one index, and its arguments are its fragments joined. Compatible
servers also spread one call over several indexes, give several calls one index or one id, and
send arguments again. So that no tool runs twice or with arguments that the model did not write,
a fragment is dropped only where it provably repeats what came before.
"""

from typing import Any

from dripstone.protocols.wire import Body, Decoder, OpenCall, decode, encode


class CallAssembler:
    """Its methods take the decoder, since holding it would make a cycle for the collector."""

    def __init__(self) -> None:
        self._by_index: dict[Any, OpenCall] = {}
        self._by_id: dict[str, OpenCall] = {}
        self._held: dict[OpenCall, list[str]] = {}
        """Fragments that may be repeats, which only the end of the reply can tell."""
        self._early_extra: Any = None
        self.extras: Body = {}
        """By call id, the `extra_content` in which Gemini signs a call and wants it back."""

    def read_fragments(self, decoder: Decoder, fragments: list[Body]) -> None:
        for fragment in fragments:
            function, index = fragment.get("function") or {}, fragment.get("index")
            call = self._by_index.get(index)
            if call is None or function.get("name") or "extra_content" in fragment:
                call = self._place(decoder, call, fragment, function)
            if call and (text := function.get("arguments")):
                if type(text) is not str or text[0] == "{" or self._held:
                    self._add_unless_repeated(decoder, call, text)
                else:
                    decoder.add_arguments(call, text)

    def read_whole(self, decoder: Decoder, calls: list[Body], repeated: bool) -> None:
        """The calls of a whole `message`. If it follows deltas, take only what they lacked."""
        known = decoder.calls.copy() if repeated else []
        for each in calls:
            function = each.get("function") or {}
            name = function.get("name") or ""
            alike = [call for call in known if call.name == name]
            if alike:
                call = next((call for call in alike if call.id == each.get("id")), alike[0])
                known.remove(call)
            else:
                call = decoder.open_call(name, each.get("id"))
            if function.get("arguments") and not call.arguments:
                decoder.add_arguments(call, function["arguments"])
            self._keep_extra(decoder, call, each.get("extra_content"))

    def close(self, decoder: Decoder) -> None:
        """Settle the held fragments, and drop the empty and the exact copies of a call."""
        for call, held in self._held.items():
            if rest := _rest("".join(call.arguments), held):
                decoder.add_arguments(call, rest)
        self._held.clear()
        filled = {(call.id, call.name) for call in decoder.calls if call.arguments}
        distinct = {(call.id, call.name, "".join(call.arguments)): call for call in decoder.calls}
        decoder.calls = [
            c for c in distinct.values() if c.arguments or (c.id, c.name) not in filled
        ]

    def _place(
        self, decoder: Decoder, call: OpenCall | None, fragment: Body, function: Body
    ) -> OpenCall | None:
        """The call that a fragment belongs to, given the one that its index last had."""
        name, call_id = function.get("name"), fragment.get("id") or ""
        extra = fragment.get("extra_content")
        if extra and not (name or function.get("arguments")):  # a signature on its own
            call = self._by_id.get(call_id) or call or next(reversed(decoder.calls), None)
        elif call is None or (name and call_id and call_id != call.id):
            call = self._by_id.get(call_id)
            if call is None or (name and not (name == call.name and _is_under_way(call))):
                call = decoder.open_call(name or "", call_id)
                self._by_id[call.id] = call
                extra, self._early_extra = extra or self._early_extra, None
            self._by_index[fragment.get("index")] = call
        if call is None:
            self._early_extra = extra
        else:
            call.name = call.name or str(name or "")
            self._keep_extra(decoder, call, extra)
        return call

    def _keep_extra(self, decoder: Decoder, call: OpenCall, extra: Any) -> None:
        if extra:
            self.extras[call.id] = extra
            decoder.other_bytes += len(str(extra))

    def _add_unless_repeated(self, decoder: Decoder, call: OpenCall, text: Any) -> None:
        text, pieces = text if type(text) is str else encode(text).decode(), call.arguments
        if call not in self._held and pieces and text[0] == "{":
            # The cheap tests come first, since a long list has many fragments that open an object.
            may_restate = len(text) >= len(pieces) and text.startswith(pieces[0])
            so_far = "".join(pieces) if may_restate or pieces[-1].rstrip().endswith("}") else ""
            restates = bool(so_far) and text.startswith(so_far)
            if restates and not _may_follow(so_far, text):
                text = text[len(so_far) :]
            elif restates or _value(so_far) is not None:
                self._held[call] = []
        if call in self._held:
            self._held[call].append(text)
            decoder.other_bytes += len(text)
        elif text:
            decoder.add_arguments(call, text)


def _may_follow(start: str, text: str) -> bool:
    """Whether `text`, which begins with all of `start`, could also be the JSON that comes next.

    After `{"next":` it may open a nested object, and after `{"` it may be the key `{`.
    """
    ends_key = '"' in start and text.lstrip('{" ')[:1] in ("", ":")
    return ends_key or start.rstrip()[-1] in ":[,"


def _rest(start: str, held: list[str]) -> str:
    """What follows `start` in the arguments, now that all the fragments are known."""
    joined = "".join(held)
    if _value(start + joined) is not None:
        return joined
    if (whole := _value(start)) is not None:
        return "" if whole in (_value(joined), _value(held[-1])) else joined
    is_growing = all(map(str.startswith, held, [start, *held]))
    return held[-1][len(start) :] if is_growing else joined


def _is_under_way(call: OpenCall) -> bool:
    """Whether its arguments have begun and not ended."""
    pieces = call.arguments
    if not pieces:
        return False
    return not pieces[-1].rstrip().endswith("}") or _value("".join(pieces)) is None


def _value(text: str) -> Any:
    try:
        return decode(text)
    except ValueError, RecursionError:
        return None
