"""What .docx, .xlsx and .pptx share: each is a zip archive of XML parts that link to each other.

Names lose their namespaces as a part is read, so that one reader serves both dialects of the
standard, Transitional and Strict. An attribute that links to another part keeps "r:" before it.
"""

import io
import posixpath
import zipfile
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate, tee
from urllib.parse import unquote
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser
from xml.parsers import expat

from dripstone.limits import MIB
from dripstone.sources.file import File

MAX_EXPANSION = 100  # the XML of a real file is some 10 to 30 times the size of the file
FREE_XML_BYTES = 16 * MIB  # a small, repetitive file may pass that ratio
MAX_NODES = 4_000_000  # tags and attributes in memory at once; long text counts as one per 32 bytes
MAX_DEPTH = 200
_CHUNK = 64 * 1024


class Package:
    """An Office archive, whose parts are read within limits on size and depth."""

    def __init__(self, file: File) -> None:
        self.file = file
        self._archive = zipfile.ZipFile(io.BytesIO(file.data))
        file.count_unpacked(sum(member.file_size for member in self._archive.infolist()))
        self._members = {each.filename.lower(): each for each in self._archive.infolist()}
        self._xml_left = max(FREE_XML_BYTES, MAX_EXPANSION * len(file.data))
        self._text_length = 0
        self._links: dict[str, dict[str, tuple[str, str]]] = {}
        self.main = next(iter(self.linked("", "officeDocument")), "")
        if not self.main.lower().endswith(".xml"):
            raise file.error(
                "It is not in Office's XML format.", "save it as .docx, .xlsx or .pptx"
            )

    def links(self, part: str) -> dict[str, tuple[str, str]]:
        """Each link's kind and target, by its id. Links that leave the file are left out."""
        if part not in self._links:
            folder, name = posixpath.split(part)
            path = posixpath.join(folder, "_rels", f"{name}.rels")
            self._links[part] = {
                link.attrib["Id"]: (
                    link.attrib["Type"].rpartition("/")[2],
                    posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/"),
                )
                for link in (self.tree(path) if path.lower() in self._members else ())
                if link.get("TargetMode") != "External"
            }
        return self._links[part]

    def linked(self, part: str, kind: str) -> list[str]:
        targets = (target for each, target in self.links(part).values() if each == kind)
        return [target for target in targets if self._member(target)]

    def target(self, part: str, link_id: str | None) -> str:
        return self.links(part).get(link_id or "", ("", ""))[1]

    def linked_tree(self, part: str, kind: str) -> Element:
        """The first linked part of this kind, or an empty element."""
        return next(map(self.tree, self.linked(part, kind)), Element(""))

    def tree(self, part: str) -> Element:
        holder = Element("")
        for _ in self.stream(part, holder):
            pass
        return plain(holder[0])

    def stream(self, part: str, holder: Element, *inside: str) -> Iterator[Element]:
        """Parse a part into `holder`. The children of the element at the path `inside` are given
        one by one, with their namespaces, and are not kept."""
        builder = TreeBuilder()
        top = builder.start("", {})
        parser, nodes = XMLParser(target=builder), 0
        path = "/".join(f"{{*}}{name}" for name in inside)
        too_large = self.file.error(f"Its part {part} is too large or too deep.", "split it")
        chunks = self._xml(part)
        if not inside:  # counting takes far less time than parsing, so all is counted first
            chunks, ahead = tee(chunks)
            if any(total > MAX_NODES for total in accumulate(map(_nodes, ahead))):
                raise too_large
        for chunk in chunks:
            nodes += _nodes(chunk)
            parser.feed(chunk)
            if nodes > MAX_NODES or _is_too_deep(top):
                raise too_large
            if inside and (parent := top.find(path)) is not None and len(parent) > 1:
                yield from parent[:-1]  # the last one may be unfinished
                del parent[:-1]
                nodes = 0
        parser.close()
        if inside and (parent := top.find(path)) is not None:
            yield from parent
            parent.clear()
        holder.extend(top)

    def chunks(self, part: str) -> Iterator[bytes]:
        """In small reads: asked for all at once, `zipfile` unpacks before it checks the size."""
        member = self._member(part)
        if member is None or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise self.file.error(f"Its part {part} is missing or damaged.", "save it again")
        with self._archive.open(member) as opened:
            while chunk := opened.read(_CHUNK):
                yield chunk

    def spend(self, length: int) -> None:
        """Count text before it is built, since a few bytes can ask for one text a million times."""
        self._text_length += length
        self.file.require_length(self._text_length)

    def _member(self, part: str) -> zipfile.ZipInfo | None:
        return self._members.get(part.lower()) or self._members.get(unquote(part).lower())

    def _xml(self, part: str) -> Iterator[bytes]:
        """A part's bytes in chunks, after checking its size and that it declares no entities."""
        if member := self._member(part):
            self._xml_left -= member.file_size
        if self._xml_left < 0:
            cause = f"It unpacks to over {MAX_EXPANSION} times its size."
            raise self.file.error(cause, "split it")
        # Entities are declared before the first element, so a second parser reads just that far.
        opening = expat.ParserCreate()
        opening.StartDoctypeDeclHandler = self._refuse_doctype
        elements: list[str] = []
        opening.StartElementHandler = lambda name, _: elements.append(name)
        for chunk in self.chunks(part):
            for at in range(0, len(chunk), 256):
                if elements:
                    break
                opening.Parse(chunk[at : at + 256])
            if not elements:  # expat puts off a tag that came in pieces, until much more has come
                opening.SetReparseDeferralEnabled(False)
                opening.Parse(b"")
            if not elements:
                raise ValueError(f"{part} does not begin as XML")
            yield chunk

    def _refuse_doctype(self, *_: object) -> None:
        raise self.file.error("It declares XML entities, which Office never does.", "save it again")


def plain(root: Element) -> Element:
    """Drop namespaces. Of content that is stored twice, for new and old programs, keep the new."""
    for node in root.iter():
        node.tag = _local(node.tag)
        if node.keys():
            node.attrib = {_local(name): value for name, value in node.items()}
        if node.tag == "AlternateContent":
            del node[1:]
    return root


def value(node: Element | None, path: str, default: str = "", attribute: str = "val") -> str:
    """An attribute of the element at `path`, or the default if either is missing."""
    found = None if node is None else node.find(path)
    return default if found is None else found.get(attribute, default)


def is_on(flag: str | None) -> bool:
    return flag in ("1", "true", "on")


def is_set(switch: Element | None) -> bool:
    """Whether a switch such as `<b/>` is on. It is if present, unless its `val` says otherwise."""
    return switch is not None and is_on(switch.get("val", "1"))


def outermost(nodes: Iterable[Element], *tags: str) -> Iterator[Element]:
    """The elements with these tags, through whatever wraps them, but not those inside them."""
    for child in nodes:
        if child.tag in tags:
            yield child
        else:
            yield from outermost(child, *tags)


@lru_cache(4096)
def _local(name: str) -> str:
    namespace, _, local = name.rpartition("}")
    is_link = namespace.endswith("/relationships") and "/package/" not in namespace
    return f"r:{local}" if is_link else local


def _nodes(xml: bytes) -> int:
    """A quick estimate of how many nodes this XML will become. See `MAX_NODES`."""
    return max(xml.count(b"<") + xml.count(b"="), len(xml) // 32)


def _is_too_deep(node: Element) -> bool:
    for _ in range(MAX_DEPTH):
        if not len(node):
            return False
        node = node[-1]
    return True
