"""The text of what Office draws: shapes, pictures, charts and SmartArt."""

from collections.abc import Callable, Iterator
from xml.etree.ElementTree import Element

from dripstone.media import Image
from dripstone.sources.content import line_of
from dripstone.sources.number_formats import formatter
from dripstone.sources.office import Package, outermost, value


def placeholder(kind: str, description: str | None = "") -> str:
    description = " ".join((description or "").split())
    return f"[{kind}: {description}]" if description else f"[{kind}]"


def text_of(node: Element) -> str:
    lines = (
        "".join(each.text or "" if each.tag == "t" else "\n" for each in outermost(p, "t", "br"))
        for p in outermost(node, "p")
    )
    return "\n".join(line for line in lines if line.strip())


def texts_in(package: Package, part: str, node: Element) -> Iterator[str]:
    for each in outermost(node, "txBody", "pic", "chart", "relIds", "oleObj"):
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
    """None for a kind that no model takes, such as a Windows metafile."""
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
    code = series.findtext(f"{tag}//formatCode")
    points: dict[int, str] = {}
    for point in series.iterfind(f"{tag}//pt"):
        at, text = int(point.get("idx", 0)), point.findtext("v", "")
        if code and text.lstrip("-")[:1].isdigit():
            text = formatter(code)(float(text))
        points[at] = f"{text} {points[at]}" if at in points else text  # categories in levels
    return points
