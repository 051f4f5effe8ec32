"""The text of what Office draws: shapes, pictures, charts and SmartArt."""

from collections.abc import Callable, Iterable, Iterator
from xml.etree.ElementTree import Element

from dripstone.media import Image
from dripstone.sources.content import line_of
from dripstone.sources.equations import equation
from dripstone.sources.number_formats import formatter
from dripstone.sources.numerals import numeral
from dripstone.sources.office import Package, outermost, value

_RAISED = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")


def placeholder(kind: str, description: str | None = "") -> str:
    """A mark in the text for something that is not plain words, as in `[picture: a map]`."""
    description = " ".join((description or "").split())
    return f"[{kind}: {description}]" if description else f"[{kind}]"


def raised(text: str) -> str:
    """Superscript text, with digits as superscript characters, or 10³ would read as 103."""
    return text.translate(_RAISED) if text.strip().lstrip("-").isdecimal() else text


def struck(text: str) -> str:
    words = text.strip()
    return text.replace(words, placeholder("struck out", words)) if words else text


def text_of(node: Element) -> str:
    """The paragraphs of a shape, indented and numbered as they are shown."""
    lines: list[str] = []
    counts: dict[int, int] = {}
    for paragraph in outermost(node, "p"):
        text = "".join(map(_run, outermost(paragraph, "r", "fld", "br", "oMath")))
        if not text.strip():
            continue
        level = min(int(value(paragraph, "pPr", "0", "lvl")), 8)
        counts = {at: count for at, count in counts.items() if at <= level}
        if (numbered := paragraph.find("pPr/buAutoNum")) is None:
            counts.pop(level, None)
        else:
            style = numbered.get("type", "")
            counts[level] = counts.get(level, int(numbered.get("startAt", 1)) - 1) + 1
            form = "({}) " if "ParenBoth" in style else "{}) " if "ParenR" in style else "{}. "
            text = form.format(numeral(counts[level], style)) + text
        lines.append("  " * level + text)
    return "\n".join(lines)


def _run(node: Element) -> str:
    if node.tag == "oMath":
        return equation(node)
    text = "\n" if node.tag == "br" else node.findtext("t", "")
    if value(node, "rPr", "noStrike", "strike") != "noStrike":
        return struck(text)
    return raised(text) if float(value(node, "rPr", "0", "baseline").rstrip("%")) > 0 else text


def texts_in(package: Package, part: str, nodes: Iterable[Element]) -> Iterator[str]:
    """The text of each shape, chart or diagram under these nodes, or a placeholder for it."""
    for each in outermost(nodes, "txBody", "pic", "chart", "relIds", "oleObj"):
        if each.tag == "txBody":
            yield text_of(each)
        elif each.tag == "pic":
            yield placeholder("picture", value(each, ".//cNvPr", attribute="descr"))
        elif each.tag == "chart":
            yield _chart(package, package.tree(package.target(part, each.get("r:id"))))
        elif each.tag == "relIds":
            yield text_of(package.tree(package.target(part, each.get("r:dm")))) or "[diagram]"
        else:
            yield placeholder("embedded object", each.get("progId"))


def pictures_in(package: Package, part: str, node: Element) -> list[str]:
    links = (
        each.get("r:embed") or each.get("r:id") for each in outermost(node, "blip", "imagedata")
    )
    return [target for link in links if (target := package.target(part, link))]


def scan_of(package: Package, picture: str) -> Callable[[], Image] | None:
    """A function that loads the picture, for `Page.scan`.

    None for a kind that no model takes, such as a Windows metafile.
    """
    if not Image.type_of(next(package.chunks(picture), b"")):
        package.file.note(f"The picture {picture} is of a kind that is not read.")
        return None
    return lambda: Image(b"".join(package.chunks(picture)), name=picture.rpartition("/")[2])


def _chart(package: Package, chart: Element) -> str:
    """Its titles, and the figures that were stored with it, a line for each category."""
    titles = (text_of(each) or each.findtext(".//v") for each in chart.iter("title"))
    lines = [placeholder("chart", "; ".join(filter(None, titles)))]
    tables: dict[tuple[tuple[int, str], ...], list[dict[int, str]]] = {}
    for series in chart.iter("ser"):
        categories = _points(series, "cat") or _points(series, "xVal")
        figures = _points(series, "val") or _points(series, "yVal")
        column = {-1: series.findtext("tx//v", ""), **figures}
        tables.setdefault(tuple(categories.items()), []).append(column)
    for names, columns in tables.items():
        columns.insert(0, dict(names))
        indexes = sorted({at for column in columns for at in column})
        package.spend(3 * len(indexes) * len(columns))
        rows = ([column.get(at, "") for column in columns] for at in indexes)
        lines += [line_of(row) for row in rows if any(row)]
    return "\n".join(lines)


def _points(series: Element, tag: str) -> dict[int, str]:
    """The values of one axis of a chart's series, as shown, by their indexes."""
    code = series.findtext(f"{tag}//formatCode")
    points: dict[int, str] = {}
    for point in series.iterfind(f"{tag}//pt"):
        at, text = int(point.get("idx", 0)), point.findtext("v", "")
        if code and text.lstrip("-")[:1].isdigit():
            text = formatter(code)(float(text))
        points[at] = f"{text} {points[at]}" if at in points else text  # categories in levels
    return points
