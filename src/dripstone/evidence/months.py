"""The names of the months, from Babel's copy of the Unicode locale data."""

from collections import defaultdict
from functools import cache, lru_cache

from dripstone.evidence.texts import skeleton

# A language takes some 5 ms and 1 MB to load, so the later groups are tried only if needed.
_LANGUAGES = (
    "en",
    "de de_AT fr es pt it nl",
    "tr pl cs sk hr sl ro hu sv da nb fi et lv lt ca gl eu ga cy is sq el ru uk be bg sr sr_Latn "
    "mk ka hy az kk ar ar_LB he fa ur hi bn mr gu ta te kn ml th id ms fil sw af",
)


@lru_cache(maxsize=4096)
def months_named(word: str, in_any_language: bool = True) -> frozenset[int]:
    """A word may be different months in different languages, or none."""
    bones, groups = skeleton(word), _LANGUAGES if in_any_language else _LANGUAGES[:-1]
    return next((frozenset(n[bones]) for n in map(_names, groups) if bones in n), frozenset())


@cache
def _names(languages: str) -> dict[str, set[int]]:
    from babel import Locale

    names = defaultdict(set)
    for language in languages.split():
        months = Locale.parse(language).months
        for context in ("format", "stand-alone"):
            for number, name in months[context]["abbreviated"].items():
                names[skeleton(name.split()[-1])].add(number)
            for number, name in months[context]["wide"].items():
                bones = skeleton(name.split()[-1])
                # People cut a name short in more ways than the one that is listed.
                for length in (3, 4, None) if languages != _LANGUAGES[-1] else (None,):
                    names[bones[:length]].add(number)
    return dict(names)
