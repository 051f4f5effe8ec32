"""Validation, evidence and the user's checks, for an answer or for one item of a list."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from dripstone.attempts import Problem, clip
from dripstone.corrections.draft import Judgement
from dripstone.errors import ConfigurationError, ModelRetry
from dripstone.functions import Check
from dripstone.messages import Message
from dripstone.model import RunContext
from dripstone.output.check_paths import moved, moves_in, path_in_data
from dripstone.output.output_type import OutputType
from dripstone.output.redact import Redactor
from dripstone.output.validation import Invalid
from dripstone.parsing.values import Json
from dripstone.results import Evidence

if TYPE_CHECKING:
    from dripstone.evidence.examiner import Examiner


@dataclass(frozen=True, slots=True)
class Rules:
    """What an output must pass. With no type, it is a `Message` and has only the checks."""

    output: OutputType | None
    checks: Sequence[Check]
    validation_context: Any
    examiner: Examiner | None = None
    """There is one if the prompt has a source."""
    is_for_items: bool = False
    takes_anything: bool = False
    """For a part of a long source, which is validated only once it is joined to the others."""

    def start_over(self) -> None:
        """What is judged next is another answer, or the first item of one."""
        if self.examiner:
            self.examiner.start_over()

    async def judge(
        self, data: Json, context: RunContext, audit: bool = False, found: Evidence | None = None
    ) -> Judgement:
        """`data` has been conformed, and `audit` is what the conformer advised. `found` is its
        evidence, if that is known already."""
        if self.takes_anything:
            return Judgement(data, data)
        try:
            if self.output is None:
                value: Any = Message("assistant", data)
            else:
                value = self.output.validate(data, self.validation_context, audit)
        except Invalid as invalid:
            return self.examined(Judgement(data, None, invalid.problems, invalid.strays))
        judgement = (
            self.examined(Judgement(data, value))
            if found is None
            else self._with(found, data, value)
        )
        for check in () if judgement.problems else self.checks:
            try:
                if _rejects(await check(context, value), value, check):
                    raise ModelRetry(f"It fails the check {check.name}. {check.doc}".strip())
            except ModelRetry as retry:
                path = (
                    path_in_data(retry.path, value, data, self.output.shape) if self.output else ()
                )
                return Judgement(data, None, [Problem(path, clip(str(retry), 2000))])
        return judgement

    def examined(self, judgement: Judgement) -> Judgement:
        """With the places of its values, and a problem for each that has none."""
        if self.examiner is None or self.output is None or self.takes_anything:
            return judgement
        data, shape, wrong = judgement.data, self.output.shape, judgement.problems
        evidence, misses = self.examiner.examine(
            data, shape, self.is_for_items, {problem.path for problem in wrong}
        )
        if wrong or misses:
            # Problems end up in errors and logs, so they name no value that the type hides.
            shows = Redactor(self.output).shows
            problems = [*wrong, *(Problem(at, m.message(shows(at))) for at, m in misses.items())]
            return Judgement(data, None, problems, judgement.strays, None, misses)
        return self._with(evidence, data, judgement.output)

    def _with(self, evidence: Evidence, data: Json, output: Any) -> Judgement:
        shape = self.output.shape if self.output else None
        if shape and shape.traits.has_code and (moves := moves_in(output, data, shape)):
            paths = ((moved(path, moves), span) for path, span in evidence.items())
            evidence = Evidence((path, span) for path, span in paths if path is not None)
        return Judgement(data, output, evidence=evidence)


def _rejects(returned: Any, value: Any, check: Check) -> bool:
    """By its truth, since NumPy's and pandas' false is not Python's `False`."""
    if returned is None or returned is True or (returned is value and returned is not False):
        return False
    try:
        return not returned
    except (TypeError, ValueError) as error:
        raise ConfigurationError(
            f"The check {check.name} returned a {type(returned).__name__}, which is neither true "
            "nor false. Return one boolean, as .all() or .any() gives, or raise ModelRetry."
        ) from error


def as_one_list(items: Sequence[Judgement]) -> Judgement:
    """What the judgements of a list's items come to."""
    data, numbered = [item.data for item in items], [*enumerate(items)]
    if not any(item.problems for item in items):
        spans = (((at, *p), s) for at, item in numbered for p, s in (item.evidence or {}).items())
        return Judgement(data, [item.output for item in items], evidence=Evidence(spans))
    problems = [Problem((at, *p.path), p.message) for at, item in numbered for p in item.problems]
    strays = [
        replace(stray, path=(at, *stray.path), homes=[(at, *home) for home in stray.homes])
        for at, item in numbered
        for stray in item.strays
    ]
    misses = {(at, *p): miss for at, item in numbered for p, miss in (item.misses or {}).items()}
    return Judgement(data, None, problems, strays, None, misses)
