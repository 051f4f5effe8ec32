"""The few CSS properties that change what a page says, from its own style sheets."""

import re
from collections.abc import Iterator, Mapping

_DECLARATION = re.compile(
    r"(?<![\w-])(display|visibility|white-space|text-align|text-decoration)(?:-line)?"
    r"\s*:\s*([\w-][\w -]*)\s*(!\s*important)?"
)
_NAME = re.compile(r"[.#](?:[\w-]|\\.)+")


class Styles:
    """Applies only the simplest rules: those for one class or id, outside any `@media`.

    Other rules are not evaluated. If one of them could show an element, it is not taken as hidden.
    """

    def __init__(self, markup: str) -> None:
        self._rules: dict[str, dict[str, tuple[tuple[bool, bool, int], str]]] = {}
        """By ".class" or "#id", and then by property: the rank in the cascade, and the value."""
        self._sometimes_shown: set[str] = set()
        for order, (selector, body, is_nested) in enumerate(_rules_in(markup)):
            for key, value, important in body:
                if not is_nested and _NAME.fullmatch(selector):
                    rule = self._rules.setdefault(selector.replace("\\", ""), {})
                    new = (bool(important), selector[0] == "#", order), value.strip()
                    rule[key] = max(rule.get(key, new), new)
                elif key == "display" and value.strip() != "none":
                    subject = re.split(r"[\s>+~]", selector)[-1]
                    self._sometimes_shown |= {n.replace("\\", "") for n in _NAME.findall(subject)}

    def of(self, attributes: Mapping[str, str]) -> dict[str, str]:
        get = attributes.get
        names = [f"#{get('id')}", *(f".{name}" for name in get("class", "").split())]
        ranked = sorted((v, key) for name in names for key, v in self._rules.get(name, {}).items())
        style = {key: value for (_, value), key in ranked}
        if style.get("display") == "none" and not self._sometimes_shown.isdisjoint(names):
            del style["display"]
        if "hidden" in attributes:
            style["display"] = "none"
        style.pop("visibility", None)  # a sheet sets it for what a script or the pointer reveals
        own = _DECLARATION.findall(get("style", "").lower())
        return style | {key: value.strip() for key, value, _ in own}


def _rules_in(markup: str) -> Iterator[tuple[str, list[tuple[str, str, str]], bool]]:
    """Each selector, its declarations, and whether it is inside another rule, such as @media."""
    for sheet in re.findall(r"<style[^<>]*>(?:\s*<!--)?([^<]*)", markup, re.I):
        depth, selectors = 0, ""
        sheet = re.sub(r"/\*.*?(?:\*/|\Z)", "", sheet, flags=re.S)
        for text, brace in re.findall(r"([^{}]*)([{}]|\Z)", sheet):
            if brace == "}":
                body = [*{each[0]: each for each in _DECLARATION.findall(text.lower())}.values()]
                yield from ((each.strip(), body, depth != 1) for each in selectors.split(","))
            depth, selectors = depth + (1 if brace == "{" else -1), text
