"""Decides, once a reply has ended, whether it holds exactly one answer that needs no guess."""

import re
from contextlib import suppress

from dripstone.attempts import clip
from dripstone.parsing.expected import Fit
from dripstone.parsing.finder import Finder, Found
from dripstone.parsing.parser import Malformed
from dripstone.parsing.reasoning import after_reasoning
from dripstone.parsing.rivals import has_rival
from dripstone.parsing.values import Json

_ENDS_LINE = re.compile(r"[ \t.`]*(?:[\r\n]|\Z)").match
_CONTINUES = re.compile(r"""\s*(?:[}\]]|,?\s*["'][^"'\n]{0,200}["']\s*:)""").match
_LOOKS_LIKE_JSON = re.compile(r"""\"|':|/[/*]|\{\s*\w+\s*:""").search
_BETWEEN_ROWS = re.compile(r"[\s,]*").fullmatch
_MORE_ROWS = re.compile(r"[{}]|\.\.\.|…|\A\s*(?:,|//|#)").search
_BRACKET = re.compile(r"[\[\]{}]")

UNCLOSED = "The reply ends before its JSON is closed."
TWO_ANSWERS = "The reply holds two different answers. Give exactly one, with nothing beside it."


class Unreadable(Exception):
    """The message tells the model why."""


def verdict(finder: Finder, text: str, cut: bool) -> Json:
    """The answer in `text`, still in any envelope. `cut` means that it hit the token limit."""
    expected, parsing = finder.expected, finder.parsing
    if finder.broken:
        raise Unreadable(f"The reply is not valid JSON: {finder.broken}.")
    answers, after = _answers(finder)
    parser = finder.parser
    if parser and (finder.was_answer(parser) or parser is finder.live):
        raise Unreadable(UNCLOSED)
    if parser and answers and type(parser.value) is dict:
        raise Unreadable("The reply begins a second answer and does not close it.")
    if not answers:
        return _unrivalled(finder, _bare_value(finder, text, cut), "")

    following = [found.before for found in answers[1:]] + [after]
    for found, rest in zip(answers, following, strict=True):
        if _CONTINUES(rest) or _inside_broken_json(found.before):
            raise Unreadable("The reply is not valid JSON: its brackets or its keys are broken.")
    if any(expected.is_row(found.value) for found in answers):
        return _rows(finder, answers, after, cut)
    if cut and not _ENDS_LINE(after) and answers[0].before.strip():
        raise Unreadable("The reply breaks off in the middle of a sentence about a draft.")
    first, *others = (expected.unwrap(found.value) for found in answers)
    if not all(parsing.digits.same(first, other) for other in others):
        raise Unreadable(TWO_ANSWERS)
    return _unrivalled(finder, answers[0].value, "".join(following))


def _unrivalled(finder: Finder, answer: Json, prose_after: str) -> Json:
    if has_rival(finder, answer, prose_after):
        raise Unreadable(TWO_ANSWERS)
    return answer


def _answers(finder: Finder) -> tuple[list[Found], str]:
    """The values that count, and the text after them. A weak one must stand on its own."""
    answers = []
    prose: list[str] = []
    after = finder.prose
    for index, found in enumerate(finder.found, 1):
        rest = finder.found[index].before + "{" if index < len(finder.found) else after
        if found.fit is Fit.STRONG or (_begins_line(found.before, index) and _ENDS_LINE(rest)):
            answers.append(Found(found.value, found.fit, "".join(prose) + found.before))
            prose = []
        else:
            prose += found.before, "[]"
    return answers, "".join(prose) + after


def _begins_line(before: str, position: int) -> bool:
    lead = before.rstrip(" \t\ufeff")
    return lead.endswith(("\n", "\r", ":", "`", "```json")) or (not lead and position == 1)


def _inside_broken_json(before: str) -> bool:
    if "{" not in before and "[" not in before:
        return False
    before = before.rpartition("```")[2]
    opened = []
    for bracket in _BRACKET.finditer(before):
        if bracket[0] in "{[":
            opened.append(bracket.start())
        elif opened:
            opened.pop()
    return bool(opened and _LOOKS_LIKE_JSON(before, opened[0]))


def _rows(finder: Finder, answers: list[Found], after: str, cut: bool) -> list[Json]:
    """JSON Lines has no closing bracket, so any sign of a missing row rejects it."""
    lead = answers[0].before.rpartition("```")[2]
    if (
        cut
        or len(answers) != len(finder.rows)
        or not all(_BETWEEN_ROWS(found.before) for found in answers[1:])
        or "{" in lead
        or lead.count("[") > lead.count("]")
        or _MORE_ROWS(after)
    ):
        raise Unreadable(
            f'The items are not one whole list. Give them all as {{"{finder.expected.envelope}": '
            "[...]}."
        )
    return finder.rows


def _bare_value(finder: Finder, text: str, cut: bool) -> Json:
    """A scalar, or JSON encoded in a string, when it is all that the reply or its fence holds."""
    body = after_reasoning(text)
    if len(pieces := body.split("```")) == 3:
        body = pieces[1].removeprefix("json")
    body = body.strip("\ufeff \t\r\n")
    if body[:1] not in "{[" and not (cut and body[-1] != '"'):
        with suppress(Malformed):
            value = finder.parsing.parse(body)
            return value if finder.expected.text else finder.parsing.unquote(value)
    raise Unreadable(_why_no_answer(finder))


def _why_no_answer(finder: Finder) -> str:
    miss, expected = finder.near_miss, finder.expected
    if finder.parser:
        return UNCLOSED
    if isinstance(miss, Malformed):
        return f"The reply is not valid JSON: {miss}."
    if miss is None:
        return "The reply holds no JSON answer."
    wanted = "JSON that follows the schema"
    if keys := expected.repair_keys or (not expected.envelope and expected.keys):
        wanted = f"an object with the keys {clip(', '.join(sorted(keys)), 300)}"
    elif expected.envelope:
        wanted = f'{{"{expected.envelope}": {"[...]" if expected.array else "..."}}}'
    if type(miss) is dict and "properties" in miss:
        return f"The reply repeats the schema. Give the data itself, as {wanted}."
    return f"The reply has the wrong keys or form. It must be {wanted}."
