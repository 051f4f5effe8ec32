"""The time zone that a text states after a time. 14:30 in Berlin is not 14:30 in UTC."""

import re

# People write CET and EST all year round, so those are under their summer's offset too.
_NAMED = {
    "+00:00": "Z UTC GMT WET",
    "+01:00": "CET MEZ WEST BST IST",
    "+02:00": "CEST MESZ EET IST CET MEZ",
    "+03:00": "EEST MSK EET",
    "+05:30": "IST",
    "+08:00": "CST SGT HKT",
    "+09:00": "JST KST",
    "+10:00": "AEST",
    "+11:00": "AEDT",
    "-04:00": "EDT ET EST",
    "-05:00": "EST ET CDT CST",
    "-06:00": "CST MDT MST",
    "-07:00": "MST PDT PT PST",
    "-08:00": "PST PT",
}
_NAME = "|".join({name for names in _NAMED.values() for name in names.split()})
# An offset must be written in full, since "+12.50" after a time is an amount and "+1" a day. After
# a bare time, a minus is more likely the dash of "9:00-11:00".
_OFFSET_FOLLOWS = (
    r"(?:UTC|GMT) ?|(?=\+[01][0-9]:?[034][05]|-[01][0-9][03]0)"
    r"|(?<=[0-9][T ][0-9]{2}:[0-9]{2}:[0-9]{2})"
)
ZONE = re.compile(
    rf" ?\(?(?:(?:{_OFFSET_FOLLOWS})([+-])([01]?[0-9])(?::?([0-9]{{2}}))?(?![0-9:]|[.,][0-9])"
    rf"|({_NAME})\b)"
).match


def offsets_at(text: str, at: int) -> list[str]:
    """Those that the zone here may stand for, in ISO form. None are given if there is no zone."""
    if not (found := ZONE(text, at)):
        return []
    sign, hours, minutes, name = found.groups()
    if name:
        return [offset for offset, names in _NAMED.items() if name in names.split()]
    return [f"{sign}{hours:0>2}:{minutes or '00'}".replace("-00:00", "+00:00")]


def zone_of(time: str) -> str:
    """Of a time in ISO form, as it is written there."""
    return time.lstrip("0123456789:.")


def agrees(time: str, offsets: list[str]) -> bool:
    """Whether a time in ISO form is in one of these zones, or either side names none."""
    own = offsets_at(f"UTC{zone_of(time).removeprefix('Z')}", 0) if zone_of(time) else []
    return not (own and offsets) or own[0] in offsets
