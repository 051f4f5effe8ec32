"""The answer that a run keeps between replies, and what a later reply may change in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from dripstone.attempts import Path, Problem
from dripstone.corrections.edits import ancestors
from dripstone.output.strays import Stray
from dripstone.parsing.values import Json
from dripstone.results import Evidence

if TYPE_CHECKING:
    from dripstone.evidence.examiner import Miss

type State = Literal["whole", "broken", "disputed"]
"""How much of a reply could be read.

- whole: it held one answer.
- broken: its JSON broke or stopped short, so that only a beginning is known.
- disputed: it held several answers, or one in a form that has two readings.
"""


@dataclass(frozen=True, slots=True)
class Answer:
    """What a reader makes of one reply."""

    data: Json
    state: State = "whole"
    fault: str = ""
    """Why it is not whole. `data` is then None if nothing at all could be read."""
    outside: Sequence[Json] = ()
    """List items that the model wrote beside the list, instead of in it."""
    problems: Sequence[Problem] = ()
    """The errors in the items that a list stream validated before the fault."""


@dataclass(frozen=True, slots=True)
class Judgement:
    """What validation and the checks make of an answer. With no problems, it has an output."""

    data: Json
    output: Any = None
    problems: Sequence[Problem] = ()
    strays: Sequence[Stray] = ()
    evidence: Evidence | None = None
    misses: Mapping[Path, Miss] | None = None
    """The values that some of the problems say are not in the source."""


@dataclass(frozen=True)
class Draft:
    """An answer that was not accepted. A later reply may change only its `named` places."""

    data: Json
    problems: Sequence[Problem]
    state: State = "whole"
    strays: Sequence[Stray] = ()
    """Values under keys that the type does not have, which wait to be placed or given up."""
    doubts: Mapping[Path, str] = field(default_factory=dict)
    """Values that the model must explicitly keep or withdraw, each with the reason to give it."""
    misses: Mapping[Path, Miss] = field(default_factory=dict)
    """The values that were not found in the source."""

    @property
    def questions(self) -> list[Problem]:
        """The doubts, in the form in which the model is told of them."""
        return [Problem(*doubt) for doubt in self.doubts.items()]

    @cached_property
    def named(self) -> set[Path]:
        """The places that an error is about. Whatever is inside them may change too."""
        return {problem.path for problem in self.problems} | self.doubts.keys()

    @cached_property
    def stray_paths(self) -> set[Path]:
        return {stray.path for stray in self.strays}

    @cached_property
    def enclosing(self) -> set[Path]:
        """The containers on the way to a named place or a stray."""
        return {outer for path in self.named | self.stray_paths for outer in ancestors(path)}
