"""The type that a run was asked for, kept with its result.

A TypedDict's value is a plain dict, which knows nothing of the fields that its type hides.
"""

import pickle
from contextlib import suppress
from typing import Any, Self

from dripstone.errors import ConfigurationError
from dripstone.output.output_type import OutputType
from dripstone.results import Evidence


class DeclaredType:
    """It never stops a result from being pickled or unpickled, even where the type itself would."""

    def __init__(self, each: OutputType | bytes, many: bool) -> None:
        """Bytes are a pickled annotation, which is loaded only if it is needed."""
        self._each, self._many = each, many

    def whole(self) -> OutputType:
        if isinstance(self._each, bytes):
            try:
                self._each = OutputType(pickle.loads(self._each))
            except Exception as error:
                raise ConfigurationError(
                    "This result's type hides some of its values, and was lost in pickling.",
                    "pass the type of result.output as output_type",
                ) from error
        return self._each.as_list if self._many else self._each

    def __reduce__(self) -> tuple[Any, ...]:
        if isinstance(self._each, bytes):
            return DeclaredType, (self._each, self._many)
        pickled = b""
        with suppress(Exception):  # as for a class that is defined in a function
            pickled = pickle.dumps(self._each.annotation)
        return DeclaredType, (pickled, self._many)

    def __deepcopy__(self, memo: object) -> Self:
        return self


def declared(evidence: Evidence, output: OutputType | None, many: bool) -> Evidence:
    """The evidence, with the output's type noted on it if the output cannot tell what is hidden."""
    if output and output.shape.traits.hides_values:
        kind = output.annotation
        if not (isinstance(kind, type) and hasattr(kind, "__pydantic_serializer__")):
            evidence._declared = DeclaredType(output, many)
    return evidence
