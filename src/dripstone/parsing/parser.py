"""A JSON parser that resumes where it stopped, so that each character is read once.

It builds the value in place and keeps a `Mark` of the newest change. Beyond JSON it reads the
slips that lose nothing: trailing commas, raw control characters in strings, Python's quotes and
literals, and a key repeated with the same value. Anything else is `Malformed`.
"""

import re
from typing import Any

from dripstone.attempts import clip
from dripstone.limits import Limits
from dripstone.parsing.marks import (
    CONTAINER,
    LONG,
    LongText,
    Mark,
    Slot,
    extend,
)
from dripstone.parsing.shortcut import Shortcut
from dripstone.parsing.strings import read_run, unfinished_escape
from dripstone.parsing.values import Digits, Json

# What comes next. VALUE also takes the `]` of a list, and KEY the `}` of an object.
STRING, VALUE, NEXT, KEY, COLON, WORD, REPEAT, DONE = range(8)
_EXPECTED = {VALUE: "a value", NEXT: "a comma or a closing bracket", KEY: "a key", COLON: "a colon"}

_LITERALS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
_WORD_CHARACTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-."
_word: Any = re.compile(r"[A-Za-z0-9+.-]*").match
_space: Any = re.compile(r"[ \t\r\n]*").match
_number = re.compile(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?").fullmatch

SHORTCUT_FROM = 40  # in less text than this, a container is unlikely to be whole
SHORTCUT_MISSES = 4  # for each fragment: a miss can cost a pass over all of it


class Malformed(Exception):
    def __init__(self, reason: str, position: int, found: str = "") -> None:
        super().__init__(reason)
        self.position = position
        self.found = found


class Unclosed(Malformed):
    pass


class ParserContext:
    """What the parsers of one run share: its limits, and the digits of its numbers."""

    def __init__(self, limits: Limits, numbers_as_written: bool = False) -> None:
        self.limits = limits
        self.digits = Digits(numbers_as_written)
        self.shortcut = Shortcut(limits, self.digits)

    def parse(self, text: str) -> Json:
        """The one value that is all of `text`."""
        parser = Parser(self)
        end = parser.feed(text + " ")  # the space ends a number
        if not parser.done:
            raise Unclosed("it ends before it is closed", len(text))
        if rest := text[end:].strip():
            raise Malformed(f"{clip(rest, 20)!r} follows its end", end, rest)
        return parser.value

    def unquote(self, value: Json) -> Json:
        """The object or array that a string holds as JSON; otherwise the value itself."""
        if type(value) is str and value.lstrip()[:1] in ("{", "["):
            try:
                return self.parse(value)
            except Malformed:
                pass
        return value


class Parser:
    def __init__(
        self, parsing: ParserContext, depth: int = 0, misses: int = SHORTCUT_MISSES
    ) -> None:
        self.mark: Mark | None = None
        self.slots: list[Slot] = []
        self.done = False
        self.key: str | None = None
        """The key whose value is awaited or being read."""
        self._parsing = parsing
        self._state = VALUE
        self._container: Any = []
        self._open: Slot | None = None
        self._depth = depth
        self._misses = misses
        self._quote = '"'
        self._in_key = False
        self._text: Any = ""  # the string or word so far
        self._held = ""  # an escape that the last fragment cut
        self._spaces = 0
        self._repeat: Parser | None = None

    @property
    def value(self) -> Json:
        """The live value, in which a string that is still open is empty."""
        return self.slots[0][CONTAINER][0] if self.slots else None

    def continues_string(self, text: str) -> bool:
        """Read `text` if it only makes an open string longer, as most tokens do."""
        if self._state != STRING or self._quote in text or "\\" in text or self._held:
            return False
        if text:
            self._lengthen(text)
        return True

    def _lengthen(self, piece: str) -> None:
        so_far = self._text
        is_short = type(so_far) is str and len(so_far) < LONG
        self._text = so_far = so_far + piece if is_short else extend(so_far, piece)
        if not self._in_key:
            slots = self.slots
            self.mark = slots[-1], so_far, False, len(slots)

    def feed(self, text: str, at: int = 0) -> int:
        """Read from `at`, and return where reading stopped: at the value's end or the text's."""
        state = self._state
        end = len(text)
        if self._held:
            return self._feed_after_held(text, at)
        misses = self._misses
        spaces, self._spaces = self._spaces, 0
        start = at
        while at < end:
            if state == STRING:
                stop = text.find(self._quote, at)
                piece = text[at:] if stop < 0 else text[at:stop]
                if "\\" in piece:
                    piece, stop = self._read_escapes(text, at)
                if stop < 0:
                    if piece:
                        self._lengthen(piece)
                    at = end
                    break
                at, so_far = stop + 1, self._text
                whole = (str(so_far) if type(so_far) is LongText else so_far) + piece
                if self._in_key:
                    self.key = whole
                    state = COLON
                    continue
                slots = self.slots
                self._container[-1 if self.key is None else self.key] = whole
                self.mark = slots[-1], whole, True, len(slots)
            elif state == WORD:
                stop = _word(text, at).end()
                word = self._text = self._text + text[at:stop]
                at = stop
                if at == end and len(word) <= self._parsing.limits.max_number_length:
                    break
                self._place(self._scalar(word, at), True)
            elif state == REPEAT:
                at = self._read_repeat(text, at)
                if self._repeat is not None:
                    break
            else:
                character = text[at]
                at += 1
                if character == '"' or character == "'":
                    if state == VALUE:
                        self._place("", False)
                    elif state != KEY:
                        raise self._unexpected(state, character, at)
                    self._quote, self._text, self._in_key = character, "", state == KEY
                    state = STRING
                    continue
                if character == "," and state == NEXT:
                    state = VALUE if self.key is None else KEY
                    continue
                if character == ":" and state == COLON:
                    state = VALUE
                    if self.key in self._container:
                        self._repeat, state = Parser(self._parsing, self._depth, 0), REPEAT
                    continue
                if character in " \n\t\r":
                    stop = _space(text, at).end()
                    run = stop - at + 1 + (spaces if at - 1 == start else 0)
                    if run > self._parsing.limits.max_whitespace:
                        raise self._parsing.limits.exceeded("max_whitespace", "A run of whitespace")
                    at = stop
                    self._spaces = run if at == end else 0
                    continue
                if state == VALUE and character in _WORD_CHARACTERS:
                    self._text, state = "", WORD
                    at -= 1
                    continue
                if state == VALUE and character in "{[":
                    found = None
                    if misses and end - at > SHORTCUT_FROM:
                        found = self._parsing.shortcut.read(text, at - 1, self._depth)
                        misses -= found is None
                    if found is None:
                        state = self._enter(character)
                        continue
                    self._place(found[0], True)
                    at = found[1]
                else:
                    self._leave(state, character, at)
            # A value has just closed.
            if self._open is None:
                state, self.done = DONE, True
                break
            state = NEXT
        if at == start:
            self._spaces = spaces
        self._state = state
        return at

    def _place(self, value: Json, closed: bool) -> Slot:
        container, key, slots = self._container, self.key, self.slots
        if key is None:
            container.append(value)
        else:
            container[key] = value
        slot = container, len(container), key, self._open, len(slots)
        slots.append(slot)
        self.mark = slot, value, closed, len(slots)
        return slot

    def _enter(self, bracket: str) -> int:
        self._depth += 1
        if self._depth > self._parsing.limits.max_depth:
            raise self._parsing.limits.exceeded("max_depth", "The nesting of the reply")
        kind = dict if bracket == "{" else list
        container: Json = kind()
        slot = self._open = self._place(container, False)
        self.mark = slot, kind, False, len(self.slots)
        self._container, self.key = container, None
        return KEY if kind is dict else VALUE

    def _leave(self, state: int, character: str, at: int) -> None:
        slot, container = self._open, self._container
        closer, before = ("}", KEY) if type(container) is dict else ("]", VALUE)
        if slot is None or character != closer or state not in (NEXT, before):
            raise self._unexpected(state, character, at)
        self.mark = slot, container, True, len(self.slots)
        self._container, _, self.key, self._open, _ = slot
        self._depth -= 1

    def _scalar(self, word: str, at: int) -> Json:
        if word in _LITERALS:
            return _LITERALS[word]
        limits = self._parsing.limits
        if len(word) > limits.max_number_length and word[0] in "-0123456789":
            raise limits.exceeded("max_number_length", "The length of a number")
        if number := _number(word):
            try:
                return self._parsing.digits.read(word) if number.lastindex else int(word)
            except ValueError:
                raise Malformed(f"the number {clip(word, 20)} is out of range", at, word) from None
        raise Malformed(f"{clip(word, 20)} is not a JSON value", at, word)

    def _read_escapes(self, text: str, at: int) -> tuple[str, int]:
        """The string's text from `at`, and the place of its closing quote or -1."""
        pieces = []
        while True:
            piece, stop = read_run(text, at, self._quote)
            pieces.append(piece)
            if text[stop : stop + 1] == self._quote:
                return "".join(pieces), stop
            if unfinished_escape(text, stop):
                self._held = text[stop:]
                return "".join(pieces), -1
            if stop == at:
                raise Malformed("a string has a bad escape or half a surrogate pair", stop)
            at = stop

    def _feed_after_held(self, text: str, at: int) -> int:
        held, self._held = self._held, ""
        shift = at - len(held)
        try:
            return self.feed(held + text[at:]) + shift
        except Malformed as error:
            error.position = max(at, error.position + shift)
            raise

    def _read_repeat(self, text: str, at: int) -> int:
        """Read a repeated key's value aside, where no preview shows it, and compare."""
        repeat = self._repeat
        assert repeat is not None and self.key is not None
        at = repeat.feed(text, at)
        if repeat.done:
            self._repeat = None
            if not self._parsing.digits.same(repeat.value, self._container[self.key]):
                raise Malformed(f"the key {clip(self.key, 40)!r} has two different values", at)
        return at

    def _unexpected(self, state: int, character: str, at: int) -> Malformed:
        return Malformed(f"expected {_EXPECTED[state]}, found {character!r}", at - 1, character)
