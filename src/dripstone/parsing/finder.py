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
from dripstone.parsing.reasoning import CLOSER, CUT_MARKER, OPENER
from dripstone.parsing.values import Json

_IN_PROSE = re.compile(rf"""\{{(?![^\s"'}}])|\[|{OPENER}|{CLOSER}|{CUT_MARKER}""")
_IN_THOUGHT = re.compile(f"{CLOSER}|{CUT_MARKER}")
_SWALLOWED_END = re.compile(rf"(?s:.*)\n{CLOSER}")
_AT_START = re.compile(r"[\ufeff\s]*(?:```\w*\s*)?").fullmatch
_AFTER_FENCE = re.compile(r"```\w*\s*\Z").search
_PLACEHOLDER = re.compile(r"[<…]|\.\.\.|str(ing)?|int(eger)?|number|float|bool(ean)?").fullmatch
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
        self.thinking = False
        self.hopeless_from: int | None = None
        """Where a reply that began with its answer broke. Nothing later can save it."""
        self._source: list[str] = []  # the text of the value being parsed
        self._held = ""  # what may be the start of a tag
        self._spaces = 0
        self._values = 0
        self._first = self._fenced = False
        self._forget()

    def _forget(self) -> None:
        self.found: list[Found] = []
        self.rows: list[Json] = []
        self.live: Parser | None = None
        """The parser of what is most likely the answer."""
        self.broken: str | None = None
        """Why something that was meant as the answer cannot be read."""
        self.near_miss: Json | Malformed = None
        """The likeliest explanation if no answer turns up."""
        self._prose: list[str] = []
        self._tail = ""
        self._answered = False

    @property
    def prose(self) -> str:
        """The text since the last value found."""
        return "".join(self._prose) + self._held

    def feed(self, text: str) -> None:
        self.length += len(text)
        if self._held:
            text, self._held = self._held + text, ""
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
                self._fail(parser, error, after + end - at)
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
        match = (_IN_THOUGHT if self.thinking else _IN_PROSE).search(text, at)
        self._add_prose(text[at : match.start() if match else None])
        if match is None:
            return len(text)
        mark = match[0]
        if mark in "{[":
            return self._open(match.start())
        if mark[-1] != ">":
            self._held = mark
            return len(text)
        self._spaces = 0
        if mark[1] == "/" and not self.thinking:
            self._forget()  # the chat template opened the block, so all of it was reasoning
        self.thinking = mark[1] != "/"
        return match.end()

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
        if swallowed := _SWALLOWED_END.match(source):
            # A stray quote in the reasoning made a string of the tag that ends it.
            self._forget()
            self._scan(source[swallowed.end() :], after)
            if self._held:
                self._add_prose(self._held)
                self._held = ""
            return
        template = not parser.value and _PLACEHOLDER(error.found)  # {"name": <string>}
        if not template and self.was_answer(parser):
            self.broken = self.broken or str(error)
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
