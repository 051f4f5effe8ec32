"""Which parts of an unvalidated answer may be shown without giving away what its type hides.

The rule: a value is shown only if every form that it may still take would serialise it as it was
written. A `Visibility` answers that for one place in a type. Places are worked out when first
reached and then kept, so a recursive type has finitely many, and a token costs a look-up.
"""

from collections.abc import Iterable
from functools import cached_property
from weakref import WeakKeyDictionary

from dripstone.output.forms import HIDDEN, Form, Kind, forms_of
from dripstone.output.output_type import OutputType
from dripstone.output.shapes import Core
from dripstone.parsing.values import Json


class Visibility:
    """What may be shown at one place in a type.

    Below a union, the place has a schema from each arm, and all of them must allow a value.
    """

    def __init__(self, places: _Places, schemas: list[list[Form]]) -> None:
        self._places = places
        self._schemas = schemas
        self.plain_types: set[type] = set()
        """The types of the strings, numbers, booleans and nulls that are shown here."""
        if not any(form.hidden for forms in schemas for form in forms):
            self.plain_types.add(type(None))
        if _all_shown(self._taking("text", "scalar")):
            self.plain_types |= {bool, int, float}
            if not any(map(_decodes_text, schemas)):
                self.plain_types.add(str)

    @cached_property
    def items(self) -> list[Visibility]:
        """For an array, the visibility of each position. The last also covers all later ones.

        Empty if an array here is hidden.
        """
        forms = self._taking("array")
        if not _all_shown(forms):
            return []
        return [
            self._places.of(form.positions[min(at, len(form.positions) - 1)] for form in forms)
            for at in range(max(len(form.positions) for form in forms))
        ]

    @cached_property
    def members(self) -> Members | None:
        """For an object, the visibility of its keys, or None if it is hidden.

        Hidden forms are kept among the others, since a tag may yet rule them out.
        """
        forms = self._taking("object")
        return None if all(form.hidden for form in forms) else Members(self._places, forms)

    def _taking(self, *kinds: Kind) -> list[Form]:
        """The forms that take such a value; or none, if it is of the wrong kind for any schema."""
        each = [[f for f in forms if f.kind in (*kinds, "any")] for forms in self._schemas]
        return [form for forms in each for form in forms] if all(each) else []


class Members:
    """The visibility of the keys of an object, given the forms that it may still take."""

    def __init__(self, places: _Places, forms: list[Form]) -> None:
        self._places = places
        self._forms = forms
        keys = {key for form in forms for key in form.fields_by_key}
        self.by_key = {key: self._at(key) for key in keys}
        self.others = self._at(None)
        self.tag_keys = {key for form in forms for key in form.tags} if len(forms) > 1 else set()
        self._narrowed: dict[tuple[Form, ...], Members] = {}

    def _at(self, key: str | None) -> Visibility:
        schemas = [schema for form in self._forms for schema in form.schemas_at(key)]
        return self._places.of(schemas or [HIDDEN])

    def given_tag(self, key: str, value: Json) -> Members:
        """The visibility that remains once a tag has ruled out some arms of the union."""
        left = tuple(form for form in self._forms if value in form.tags.get(key, [value]))
        if left not in self._narrowed:
            self._narrowed[left] = Members(self._places, list(left))
        return self._narrowed[left]


def _all_shown(forms: list[Form]) -> bool:
    return bool(forms) and not any(form.hidden for form in forms)


def _decodes_text(forms: list[Form]) -> bool:
    """Whether a string here would be read as JSON, which may hold fields that are hidden."""
    kinds = {form.kind for form in forms}
    return bool(kinds & {"array", "object"}) and not kinds & {"text", "any"}


class _Places:
    """The visibilities within one type."""

    def __init__(self) -> None:
        self._definitions: dict[str, Core] = {}
        self._known: dict[frozenset[int], Visibility] = {}  # the type keeps the schemas alive

    def of(self, cores: Iterable[Core]) -> Visibility:
        by_id = {id(core): core for core in cores}
        key = frozenset(by_id)
        if key not in self._known:
            schemas = [forms_of(core, self._definitions) for core in by_id.values()]
            self._known[key] = Visibility(self, schemas)
        return self._known[key]


_roots: WeakKeyDictionary[OutputType, Visibility] = WeakKeyDictionary()


def visibility_of(output_type: OutputType) -> Visibility:
    if output_type not in _roots:
        _roots[output_type] = _Places().of([output_type.adapter.core_schema])
    return _roots[output_type]
