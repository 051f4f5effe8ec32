"""Splits a reply, as it arrives, into reasoning, prose and JSON values.

Each bracket in prose starts a parser. If that fails, the search goes on from the failure and
never goes back, which keeps it linear. Nothing is accepted here: the finder only picks the value
that is worth showing meanwhile, and `verdict` judges the whole reply at its end.
"""

import re
from dataclasses import dataclass

from dripstone.parsing.expected import Expected, Fit
from dripstone.parsing.marks import (
    CONTAINER,
    open_slots,
)
from dripstone.parsing.parser import Malformed, Parser, ParserContext
from dripstone.parsing.reasoning import LONE_CLOSER, NEXT_MARKER, awaited_after
from dripstone.parsing.values import Json

_OBJECT = re.compile(r"""\{(?![^\s"'}])""")
_IN_PROSE = rf"{_OBJECT.pattern}|{NEXT_MARKER}|\["
_SWALLOWED_END = rf"(?s:.*)\n{LONE_CLOSER}"
_SWALLOWED_BRACKET = re.compile(r"(?i)(?<=[\s\S])\[(?:think)?\Z").search
_AT_START = re.compile(r"[\ufeff\s]*(?:```\w*\s*)?").fullmatch
_AFTER_FENCE = re.compile(r"```\w*\s*\Z").search
is_placeholder = re.compile(r"[<…]|\.\.\.|str(ing)?|int(eger)?|number|float|bool(ean)?").fullmatch
_TAIL = 64


@dataclass(slots=True)
class Found:
    value: Json
    fit: Fit
    before: str
    """The text since the last value found."""


class Finder:
    def __init__(self, expected: Expected, parsing: ParserContext) -> None:
        self.expected = expected
        self.parsing = parsing
        self.length = 0
        self.parser: Parser | None = None
        self.hopeless_from: int | None = None
        """Where a reply that began with its answer broke. Nothing later can save it."""
        self._source: list[str] = []  # the text of the value being parsed
        self._held = ""  # what may be the start of a marker
        self._awaited: tuple[str, ...] = ()  # what would close the open block of reasoning
        self._spaces = 0
        self._values = 0
        self._first = self._fenced = False
        self._forget()

    def _forget(self) -> None:
        self.found: list[Found] = []
        self.rows: list[Json] = []
        self.live: Parser | None = None
        """The parser of what is most likely the answer."""
        self.broken: Malformed | None = None
        """Why something that was meant as the answer cannot be read."""
        self.broken_parser: Parser | None = None
        self.rows_before_break: list[Json] | None = None
        self.near_miss: Json | Malformed = None
        """The likeliest explanation if no answer turns up."""
        self._prose: list[str] = []
        self._tail = ""
        self._answered = False

    @property
    def thinking(self) -> bool:
        return bool(self._awaited)

    @property
    def prose(self) -> str:
        """The text since the last value found."""
        return "".join(self._prose) + self._held

    def feed(self, text: str) -> None:
        self.length += len(text)
        live = self.live
        if self._held:
            self._scan(self._release() + text)
        elif live is not None and live is self.parser and live.continues_string(text):
            self._source.append(text)
        else:
            self._scan(text)

    def items(self) -> tuple[list[Json], int] | None:
        """The list that is being shown, and how many of its items have closed."""
        if self.rows:
            return self.rows, len(self.rows)
        if self.live is None or self.live.mark is None:
            return None
        items = self.expected.unwrap(self.live.value)
        if type(items) is not list:
            return None
        return items, len(items) - any(
            slot[CONTAINER] is items for slot in open_slots(self.live.mark)
        )

    def _scan(self, text: str, after: int = 0) -> None:
        """`after` is how much of the reply so far follows `text`."""
        at, end = 0, len(text)
        while at < end and self.hopeless_from is None:
            parser = self.parser
            if parser is None:
                at = self._read_prose(text, at)
                continue
            try:
                stop = parser.feed(text, at)
            except Malformed as error:
                self._source.append(text[at : error.position])
                at = error.position
                again = self._take_back_bracket()
                self._fail(parser, error, after + end - at)
                at -= len(again)
                if at < 0:  # it began in an earlier fragment
                    text = again[:-at] + text
                    at, end = 0, len(text)
                continue
            self._source.append(text[at:stop])
            at = stop
            if self.live is None and not self._answered:
                self._consider(parser)
            if parser.done:
                self._close(parser)

    def _read_prose(self, text: str, at: int) -> int:
        if self.expected.text and not (self._values or self.thinking or self._tail.strip()):
            start = len(text) - len(text[at:].lstrip())
            if text[start : start + 1] == '"':
                self._add_prose(text[at:start])
                return self._open(start)
        if not self.thinking and _OBJECT.match(text, at):
            return self._open(at)
        match = re.compile(NEXT_MARKER if self.thinking else _IN_PROSE).search(text, at)
        self._add_prose(text[at : match.start() if match else None])
        if match is None:
            return len(text)
        if match["cut"]:
            self._hold(match[0])
        elif match["marker"]:
            self._spaces = 0
            if not self.thinking and re.fullmatch(LONE_CLOSER, match[0]):
                self._forget()  # the chat template opened the block, so all of it was reasoning
            self._awaited = awaited_after(match[0], self._awaited)
        else:
            return self._open(match.start())
        return match.end()

    def _hold(self, cut: str) -> None:
        """Keep what may be the start of a marker until the next fragment shows what it is."""
        self._held = cut
        if cut[0] == "[" and "/" not in cut and not self.thinking:
            # If no fragment follows, this is not [THINK] but a list that was left open.
            self.parser = Parser(self.parsing)
            self.parser.feed(cut)

    def _release(self) -> str:
        held, self._held, self.parser = self._held, "", None
        return held

    def _take_back_bracket(self) -> str:
        """The end of a broken value, if what was read as an inner list may begin a marker."""
        source = "".join(self._source)
        bracket = _SWALLOWED_BRACKET(source)
        if bracket is None:
            return ""
        self._source = [source[: bracket.start()]]
        return bracket[0]

    def _add_prose(self, text: str) -> None:
        limit = self.parsing.limits.max_whitespace
        leading = len(text) - len(text.lstrip())
        longest = self._spaces = self._spaces + leading
        if leading < len(text):
            self._spaces = len(text) - len(text.rstrip())
            if len(text) > limit:
                longest = max(longest, *map(len, re.split(r"\S+", text)))
        if longest > limit:
            raise self.parsing.limits.exceeded("max_whitespace", "A run of whitespace")
        if not self.thinking:
            self._prose.append(text)
            self._tail = (self._tail + text[-_TAIL:])[-_TAIL:]

    def _open(self, at: int) -> int:
        self._first = not self.found and bool(_AT_START(self._tail))
        self._fenced = "```" in self._tail and bool(_AFTER_FENCE(self._tail))
        # A failed shortcut costs a pass over the fragment, so few values may try one.
        self.parser = Parser(self.parsing) if self._values < 8 else Parser(self.parsing, misses=0)
        self._source, self._spaces = [], 0
        return at

    def _consider(self, parser: Parser) -> None:
        value, expected = parser.value, self.expected
        if value is None or expected.may_be_repair(value) or expected.is_row(value):
            return
        if expected.fit(value) is Fit.STRONG or (
            (self._first or self._fenced) and expected.can_start(value)
        ):
            self.live = parser

    def _close(self, parser: Parser) -> None:
        self._end_value()
        value = parser.value
        fit, row = self.expected.fit(value), self.expected.is_row(value)
        if self.live is parser and (row or not fit):
            self.live = None
        if not fit:
            if type(self.near_miss) is not dict:
                self.near_miss = value
            self._keep_as_prose()
            return
        if fit is Fit.STRONG:
            if row and (self.rows or not self._answered):
                self.rows.append(value)
            elif self.live is not parser and not self._answered:
                self.live = None  # a weak value was being shown
            self._answered = True
        self.found.append(Found(value, fit, "".join(self._prose)))
        self._prose, self._tail = [], "}"

    def _fail(self, parser: Parser, error: Malformed, after: int) -> None:
        self._end_value()
        source = "".join(self._source)
        if swallowed := re.match(_SWALLOWED_END, source):
            # A stray quote in the reasoning made a string of the tag that ends it.
            self._forget()
            self._scan(source[swallowed.end() :], after)
            if self._held:
                self._add_prose(self._release())
            return
        template = not parser.value and is_placeholder(error.found)  # {"name": <string>}
        if not template and self.was_answer(parser):
            if self.broken is None:
                self.broken, self.broken_parser = error, parser
                self.rows_before_break = self.rows.copy()
            self._answered = True
            if self._first:
                self.hopeless_from = self.length - after
        else:
            if self.live is parser:
                self.live = None
            if self.near_miss is None and (self._first or len(parser.slots) > 1):
                self.near_miss = error
        self._keep_as_prose()

    def was_answer(self, parser: Parser) -> bool:
        """Whether a value that will never close was meant as the answer."""
        value = parser.value
        if type(value) is list and value and (self._first or self._fenced) and self.expected.array:
            return True
        pending = {parser.key: None} if value == {} and parser.key else value
        return self.expected.fit(pending) is Fit.STRONG

    def _end_value(self) -> None:
        self.parser = None
        self._values += sum(map(len, self._source)) > 1
        if self._values > self.parsing.limits.max_items + 8:  # prose has a few brackets too
            raise self.parsing.limits.exceeded("max_items", "The number of JSON values")

    def _keep_as_prose(self) -> None:
        source = "".join(self._source)
        self._prose.append(source)
        self._tail = (self._tail + source[-_TAIL:])[-_TAIL:]
