"""Finds what Pydantic would accept although data is lost or misread on the way.

There are four such cases: a key that the type drops (see `strays`), an object with none of the
type's keys, a union that takes an arm with no room for some values, and a plain value that is read
as something else (see `misreadings`).
"""

import json
from typing import Any

from dripstone.attempts import Path, Problem, clip
from dripstone.output.misreadings import misreading
from dripstone.output.shapes import Choice, Record, Shape
from dripstone.output.strays import (
    Stray,
    Vacancies,
    filled_keys,
    find_home,
    has_required,
    is_key_of,
)
from dripstone.output.validation import Invalid, validate_part
from dripstone.parsing.expected import is_not_data
from dripstone.parsing.values import Json, is_empty, members


class Audit:
    """One walk over an answer beside its type.

    `failures` are Pydantic's own errors. `problems` has those and the audit's, with a union's
    errors narrowed to the arm that the value was meant for.
    """

    def __init__(self, data: Json, root: Shape, context: Any, failures: list[Problem]) -> None:
        self.strays: list[Stray] = []
        self._context = context
        self._failed_at = {problem.path for problem in failures}
        self._explained: set[Path] = set()
        self._found: list[Problem] = []
        self._vacancies = Vacancies()
        self._unknown: list[tuple[str, Json, Record, Path, bool]] = []
        self._kept_counts: dict[tuple[int, int], int] = {}
        self._walk(data, root, (), False)
        for key, parent, record, path, sure in self._unknown:
            self._note(find_home(key, parent, record, path, self._vacancies, sure))
        standing = [problem for problem in failures if problem.path not in self._explained]
        self.problems = [*dict.fromkeys(standing + self._found)]

    def _walk(self, value: Json, shape: Shape | None, path: Path, intercepted: bool) -> None:
        """`intercepted` says that a validator further out may change the value first."""
        if shape is None or type(shape) is Shape:
            return
        if type(value) not in (dict, list):
            if message := misreading(value, shape, self._context):
                self._found.append(Problem(path, message))
            return
        others = shape.choices
        if type(shape) is Choice:
            intercepted |= shape.rewritten
            shape = self._choose(value, shape, path, intercepted)
        if shape is None or type(shape) is Shape or not shape.takes_kind_of(value):
            return
        if shape.inner.get("type") == "generator":  # Pydantic would validate it only when read
            self._found += self._problems_as(shape, value, path)
        intercepted |= shape.rewritten
        is_record = type(shape) is Record and type(value) is dict
        if is_record and not self._inspect(value, shape, others, path, intercepted):
            return
        for step, member in members(value):
            self._walk(member, shape.child(step), (*path, step), intercepted)

    def _inspect(
        self, value: Json, record: Any, others: list[Shape], path: Path, intercepted: bool
    ) -> bool:
        """Note an object's unknown keys and empty fields. False if it is not data, as a schema is
        not.

        `others` are the arms of the union that it is in.
        """
        is_data = not is_not_data(value, record.keys)
        is_foreign = value and record.keys.isdisjoint(value) and not record.takes_any_keys
        # The answer and its items must have some of the type's keys. A deeper object need not, if a
        # validator may rename its keys or the type keeps extra ones.
        is_outermost = not path or (len(path) == 1 and type(path[0]) is int)
        if not is_data or (
            is_foreign and (is_outermost or not (intercepted or record.keeps_extras))
        ):
            wanted = clip(", ".join(field.keys[0] for field in record.fields.values()), 300)
            self._found.append(Problem(path, f"Expected the keys {wanted}"))
        self._vacancies.add(value, record, path)
        for key, member in value.items() if is_data and not record.keeps_extras else ():
            if key in record.keys or is_empty(member):
                continue
            is_elsewhere = any(is_key_of(key, each) for each in others if each is not record)
            if is_elsewhere and not intercepted and not is_key_of(key, record):
                self.strays.append(Stray((*path, key), member, siblings=filled_keys(value, record)))
                advice = "belongs to another kind of object. Give that kind, or leave it out"
                self._found.append(Problem(path, f"{_quoted(key, member)} {advice}"))
            else:
                self._unknown.append((key, value, record, path, not intercepted))
        return is_data

    def _note(self, stray: Stray) -> None:
        """Report a stray, unless no field could have held it."""
        if not stray.homes:
            return
        self.strays.append(stray)
        quoted = _quoted(str(stray.path[-1]), stray.value)
        if stray.items:
            self._found.append(Problem(stray.path, "This is not a field, but it holds list items"))
        else:
            message = f"It has no value, and {quoted} is not a field. Give that here if it belongs"
            self._found += [Problem(home, message) for home in stray.homes]

    def _choose(self, value: Json, union: Choice, path: Path, intercepted: bool) -> Shape | None:
        """The arm of a union that keeps most of the value.

        Pydantic takes any arm that passes, even one that drops values. So if the best arm fails,
        its errors are reported, although Pydantic may have accepted the value as another.
        """
        rivals = union.rivals(value)
        if intercepted or union.inner["type"] == "tagged-union" or not rivals:
            return union.closest(value)
        most = max(self._values_kept(value, each) for each in rivals)
        best = [each for each in rivals if self._values_kept(value, each) == most]
        possible = [each for each in rivals if each in best or _may_pass(value, each)]
        if len(possible) == 1 and path not in self._failed_at:
            return best[0]  # nothing else could pass, which spares a second validation
        in_order = union.inner.get("mode") == "left_to_right"
        problems: dict[Shape, list[Problem]] = {}
        for each in possible if in_order else best:
            problems[each] = self._problems_as(each, value, path)
            if not problems[each]:
                return each
        if len(best) == 1:
            self._explained.add(path)
            self._found += problems[best[0]]
            return best[0]
        if path not in self._failed_at:
            self._found += [_moved_up_to(path, problem) for problem in problems[best[0]]]
        return union.closest(value)

    def _values_kept(self, value: Json, shape: Shape | None) -> int:
        """How many of the value's strings, numbers and booleans have a place in this shape."""
        if shape is None or is_empty(value):
            return 0
        if type(value) not in (dict, list):
            return 1
        key = id(value), id(shape)
        if key not in self._kept_counts:
            if type(shape) is Choice:
                counts = [self._values_kept(value, each) for each in shape.rivals(value)]
                self._kept_counts[key] = max(counts, default=0)
            else:
                inside = (
                    self._values_kept(each, shape.child(step)) for step, each in members(value)
                )
                self._kept_counts[key] = sum(inside)
        return self._kept_counts[key]

    def _problems_as(self, shape: Shape, value: Json, path: Path) -> list[Problem]:
        try:
            validate_part(shape, value, self._context)
        except Invalid as invalid:
            return [Problem((*path, *each.path), each.message) for each in invalid.problems]
        return []


def _may_pass(value: Json, shape: Shape) -> bool:
    return type(shape) is not Record or shape.rewritten or has_required(value, shape)


def _moved_up_to(path: Path, problem: Problem) -> Problem:
    """The problem as one about the container at `path`, with the inner path in its message."""
    return Problem(path, str(Problem(problem.path[len(path) :], problem.message)))


def _quoted(key: str, value: Json) -> str:
    return clip(json.dumps({key: value}, ensure_ascii=False)[1:-1], 300)
