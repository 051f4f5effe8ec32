"""A text beside the words quoted for it: the same, a slip, or another way to say it."""

import re
from difflib import SequenceMatcher

from dripstone.evidence.claims import Claim
from dripstone.evidence.corpus import Corpus
from dripstone.evidence.numbers import numbers_in, with_plain_digits
from dripstone.evidence.quoted.backing import Backing, derived
from dripstone.evidence.texts import IS_ADDRESS, Place, overlap, skeleton

_PLACEHOLDER = re.compile(
    r"n/a|nil|none|null|string|unknown|unspecified"
    r"|not (?:applicable|available|found|given|mentioned|provided|specified|stated)\.?",
    re.IGNORECASE,
).fullmatch
_LONGEST_NAME = 6  # words


def of_text(claim: Claim, value: str, place: Place, corpus: Corpus) -> Backing | None:
    words = " ".join(corpus.text[slice(*place)].split())
    if _PLACEHOLDER(value.strip()):
        return None
    if inside := [at for at in corpus.passages(value) if overlap(at, place)]:
        return Backing([value], inside[0])
    own, theirs = ([*filter(None, map(skeleton, text.split()))] for text in (value, words))
    likeness = SequenceMatcher(None, "".join(own)[:200], "".join(theirs)[:200]).ratio()
    if claim.rule.mark == "copied":
        return Backing([words], place, is_certain=likeness >= 0.6)
    if _lacks_a_code(value, words):
        return Backing([words], place) if len(own) == len(theirs) and likeness >= 0.6 else None
    is_code = IS_ADDRESS(value) or not any(map(str.isalpha, value))
    is_reworded = set(own) <= set(theirs) or len(own) > _LONGEST_NAME
    if is_code or is_reworded or _is_abbreviation(own, theirs):
        return derived(value, place)
    steps = SequenceMatcher(None, own, theirs).get_opcodes()
    swaps = [(own[a], theirs[c], b) for how, a, b, c, _ in steps if how == "replace"]
    is_name = not any(word[0].islower() for word in value.split())
    has_same_part = is_name and len(steps) > len(swaps) and any(s[0] == "equal" for s in steps)
    if len(own) == len(theirs) and swaps:
        is_typo = all(_is_typo(mine, other) for mine, other, _ in swaps)
        is_other_surname = has_same_part and len(own) == swaps[0][2] == 2
        if is_typo or is_other_surname:
            return Backing([words], place)
    if swaps and (has_same_part or (is_name and likeness >= 0.8)):
        return Backing([words, value], place, [value])  # New York or Nueva York; Ann or Anna
    return derived(value, place)


def _is_typo(one: str, other: str) -> bool:
    is_ending = one.startswith(other) or other.startswith(one)
    return not is_ending and SequenceMatcher(None, one, other).ratio() >= 0.8


def _is_abbreviation(one: list[str], other: list[str]) -> bool:
    """Whether the shorter is letters picked from the longer, as Sr. is from Senior."""
    same = set(one) & set(other)
    rests = ("".join(word for word in words if word not in same) for words in (one, other))
    short, long = sorted(rests, key=len)
    letters = iter(long)
    return (
        short[:1] == long[:1] and 2 * len(short) <= len(long) and all(c in letters for c in short)
    )


def _lacks_a_code(value: str, words: str) -> bool:
    """Digits and addresses cannot be worked out from words that do not have them."""
    if IS_ADDRESS(value):
        return skeleton(re.sub(r"^https?://(www\.)?", "", value)) not in skeleton(words)
    words = with_plain_digits(words)
    own, theirs = (re.findall(r"[0-9]+", text) for text in (with_plain_digits(value), words))
    short, long = sorted(("".join(own), "".join(theirs)), key=len)
    is_dialled = "+" in value + words and len(short) > 6 and long.endswith(short.lstrip("0"))
    if short == long or is_dialled:
        return False
    if month := re.fullmatch(r"[12][0-9]([0-9]{2})-[01][0-9]", value):
        return not any(run.endswith(month[1]) for run in theirs)
    lacking = {*own} - {*theirs} - {number.key for number in numbers_in(words)}
    # A digit or two may come from a word, as in Q3, unless the words have others in their place.
    return any(len(run) > 2 or {*theirs} - {*own} for run in lacking)
