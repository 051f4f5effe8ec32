"""Turns errors into *sites*: the places in the draft whose values a repair asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from dripstone.attempts import Path, Problem
from dripstone.corrections.edits import ABSENT, ancestors
from dripstone.output.shapes import Array, Choice, Map, Record, Shape
from dripstone.parsing.values import Json

if TYPE_CHECKING:
    from dripstone.evidence.examiner import Miss


@dataclass
class Site:
    """One value to ask for again, with all the errors that are at it or inside it."""

    path: Path
    shape: Shape
    before: Json
    """The value that the draft has there, or `ABSENT`."""
    parent: Json = None
    metadata: Any = None
    """Where Pydantic keeps the field's description."""
    item: Path | None = None
    """The innermost list item that holds it."""
    is_optional: bool = False
    """Whether its container can be valid without it, or with null in its place."""
    within_optional: bool = False
    """Whether that is so of it, or of anything around it."""
    intercepted: bool = False
    """Whether a validator on a container around it sees the raw value first, and may change it."""
    messages: list[str] = field(default_factory=list)
    miss: Miss | None = None
    """Set if what is wrong with it is that it is not in the source."""


def sites_of(
    problems: Sequence[Problem], data: Json, root: Shape, misses: Mapping[Path, Miss]
) -> list[Site] | None:
    """The sites for these problems, in their order. An error inside a site is added to that site.

    None if a repair cannot be used, as a problem is about the whole answer or has no place in it.
    """
    sites: dict[Path, Site] = {}
    for problem in sorted(problems, key=lambda problem: len(problem.path)):
        path = problem.path
        outer = (sites[each] for each in (*ancestors(path), path) if each in sites)
        site = next(outer, None) or site_at(path, data, root)
        if site is None or not (path or path in misses):
            return None
        site.miss = misses.get(site.path)
        message = misses[path].message() if path in misses else problem.message
        sites.setdefault(site.path, site).messages.append(
            str(Problem(path[len(site.path) :], message))
        )
    order = {problem.path: at for at, problem in enumerate(problems)}
    return sorted(sites.values(), key=lambda site: order[site.path])


def site_at(path: Path, data: Json, root: Shape) -> Site | None:
    """Follow a path through the data and its type together. None if either has no such place."""
    site = Site((), root, data)
    for step in path:
        parent, container = site.before, site.shape.closest(site.before)
        if type(parent) is dict and type(step) is str:
            before = parent.get(step, ABSENT)
        elif type(parent) is list and type(step) is int and 0 <= step < len(parent):
            before = parent[step]
        else:
            return None
        if (shape := container and container.child(step)) is None:
            return None
        known = container.by_key.get(str(step)) if type(container) is Record else None
        is_item = type(container) is Array and not container.fixed
        is_optional = shape.takes_null or (
            not known.required if known else is_item or type(container) in (Record, Map)
        )
        is_optional |= type(site.shape) is Choice and known is not None
        site = Site(
            (*site.path, step),
            shape,
            before,
            parent,
            metadata=known.core.get("metadata") if known and known.core else None,
            item=(*site.path, step) if is_item else site.item,
            is_optional=is_optional,
            within_optional=site.within_optional or is_optional,
            intercepted=site.intercepted or site.shape.intercepted,
        )
    return site
