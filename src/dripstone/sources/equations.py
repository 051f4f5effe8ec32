"""An Office equation on one line, as in x=(-b±√(b^2-4ac))/(2a)."""

import re
from xml.etree.ElementTree import Element

from dripstone.sources.office import value

# What stands before each part of a structure. The part is bracketed if it is more than one term.
_MARKS = {"num": "", "den": "/", "sub": "_", "sup": "^", "lim": "_"}


def equation(node: Element) -> str:
    tag = node.tag
    if tag == "t":
        return node.text or ""
    if tag.endswith("Pr") or tag in ("del", "moveFrom"):
        return ""
    children = [child for child in node if not child.tag.endswith("Pr")]
    parts = [*map(equation, children)]
    text = "".join(parts)
    if tag in _MARKS:
        return text and _MARKS[tag] + _term(text)
    if tag == "d":
        inside = value(node, "dPr/sepChr", "|").join(parts)
        return value(node, "dPr/begChr", "(") + inside + value(node, "dPr/endChr", ")")
    if tag == "rad" and parts:
        return f"root({parts[0]}, {parts[1]})" if parts[1:] and parts[0] else f"√{_term(text)}"
    if tag == "nary" and parts:
        return f"{value(node, 'naryPr/chr', '∫')}{''.join(parts[:-1])} {parts[-1]}"
    if tag == "f" and value(node, "fPr/type") == "noBar":
        return text.replace("/", " over ", 1)
    if tag in ("acc", "bar"):
        return _term(text) + value(node, "accPr/chr", "\u0302" if tag == "acc" else "\u0305")
    if tag == "m":
        return f"[{'; '.join(parts)}]"
    return {"mr": ", ", "eqArr": "; ", "func": " "}.get(tag, "").join(parts)


def _term(text: str) -> str:
    return text if re.fullmatch(r".|[\d.]+|\([^()]*\)", text) else f"({text})"
