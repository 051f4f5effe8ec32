"""`Copied` and `Inferred`, which say what evidence a value needs. The innermost mark counts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from dripstone.output.traits import EVIDENCE_MARK

T = TypeVar("T")


@dataclass(frozen=True)
class _Mark:
    name: str

    def __get_pydantic_core_schema__(self, source: Any, handler: Callable[[Any], Any]) -> Any:
        schema = handler(source)
        return schema | {"metadata": schema.get("metadata", {}) | {EVIDENCE_MARK: self.name}}


Copied = Annotated[T, _Mark("copied")]
"""It must be in the source itself, and is never derived."""
Inferred = Annotated[T, _Mark("inferred")]
"""It is the model's own, and is never checked."""
