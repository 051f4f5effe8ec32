"""Signs that a reply goes on to correct or extend its answer, in a form that is not an answer."""

import re
from itertools import dropwhile

from dripstone.parsing.finder import Finder
from dripstone.parsing.values import Json

# An object's first key, after any comment and in any quotes or none, if a literal follows it.
_LOOSE_KEYS = re.compile(
    r"""\{\s*(?:(?://|#|/\*).{0,200}\n\s*)?["'`\u201c\u2018]?([\w-]+)["'`\u201d\u2019]?\s*:\s*"""
    r"""(?:["'\u201c\u2018]|-?\d+\b|(?i:true|false|null|none)\b)"""
).findall
_BROKEN_LIST = re.compile(r"""(?m)^[ \t]*\[\s*["'\d]""").search


def has_rival(finder: Finder, answer: Json, prose_after: str) -> bool:
    """Whether something after `answer` was meant as one too. What comes before is a draft."""
    expected = finder.expected
    if not expected.telling_keys.isdisjoint(_LOOSE_KEYS(prose_after)):
        return True
    items = expected.unwrap(answer)
    if type(items) is not list:
        return False
    found = (each.value for each in finder.found)
    later = [*dropwhile(lambda value: value is not answer, found)][1:]
    if finder.parser and type(unclosed := finder.parser.value) is list:
        later.append([*unclosed, ...])
    return bool(_BROKEN_LIST(prose_after)) or (
        not expected.item_keys and any(is_other_list(value, items) for value in later)
    )


def is_other_list(value: Json, items: list[Json]) -> bool:
    """For lists of plain values. Objects are told by their keys."""
    if type(value) is not list or not value or value == items:
        return False
    is_citation = len(value) == 1 and type(value[0]) is int
    kinds = {*map(type, value[:1] + items[:1])}
    return not is_citation and (len(kinds) == 1 or kinds == {int, float})
