"""Validation and the user's checks, for an answer or for one item of a list."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dripstone.attempts import Problem, clip
from dripstone.corrections.draft import Judgement
from dripstone.errors import ConfigurationError, ModelRetry
from dripstone.functions import Function
from dripstone.messages import Message
from dripstone.model import RunContext
from dripstone.output.check_paths import path_in_data
from dripstone.output.output_type import OutputType
from dripstone.output.validation import Invalid
from dripstone.parsing.values import Json


@dataclass(frozen=True, slots=True)
class Rules:
    """What an output must pass. With no type, it is a `Message` and has only the checks."""

    output: OutputType | None
    checks: Sequence[Function]
    validation_context: Any

    async def judge(self, data: Json, context: RunContext, audit: bool = False) -> Judgement:
        """`data` has been conformed, and `audit` is what the conformer advised."""
        try:
            if self.output is None:
                value: Any = Message("assistant", data)
            else:
                value = self.output.validate(data, self.validation_context, audit)
        except Invalid as invalid:
            return Judgement(data, None, invalid.problems, invalid.strays)
        for check in self.checks:
            try:
                if _rejects(await check(context, value), value, check):
                    raise ModelRetry(f"It fails the check {check.name}. {check.doc}".strip())
            except ModelRetry as retry:
                path = (
                    path_in_data(retry.path, value, data, self.output.shape) if self.output else ()
                )
                return Judgement(data, None, [Problem(path, clip(str(retry), 2000))])
        return Judgement(data, value)


def _rejects(returned: Any, value: Any, check: Function) -> bool:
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
