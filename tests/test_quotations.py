from datetime import date
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, PlainSerializer, RootModel, Secret, SecretStr

from dripstone import RunResult, Source, Usage
from dripstone.output.output_type import OutputType
from dripstone.readers.quotations import with_spans
from dripstone.results import Evidence
from dripstone.sources.span import Span

SOURCE = Source(text="0123456789")


def shown(annotation, value, spans):
    output_type = OutputType(annotation)
    result = RunResult(output_type.adapter.validate_python(value), Usage(), [], [], Evidence(spans))
    return [*with_spans(result, output_type)[1]]


class Cat(BaseModel):
    kind: Literal["cat"]
    name: str = Field(serialization_alias="catName")


class Dog(BaseModel):
    kind: Literal["dog"]
    name: str = Field(exclude=True)


@pytest.mark.parametrize(
    ("annotation", "value", "path", "keys"),
    [
        (list[Dog | Cat], [{"kind": "cat", "name": "x"}], (0, "name"), [(0, "catName")]),
        (list[Dog | Cat], [{"kind": "dog", "name": "x"}], (0, "name"), []),
        (dict[int, date], {7: "2024-03-05"}, ("7",), [("7",)]),
        (RootModel[list[str]], ["x"], (0,), [(0,)]),
        (list[SecretStr], ["x"], (0,), []),
        (Secret[list[int]], [1], (0,), []),
        (list[Annotated[str, PlainSerializer(lambda card: card[-4:])]], ["41111234"], (0,), []),
    ],
)
def test_a_span_has_the_jsons_keys_or_is_hidden_with_its_value(annotation, value, path, keys):
    assert shown(annotation, value, {path: Span(SOURCE, 0, 1)}) == keys


def test_a_derived_value_does_not_quote_a_secret():
    spans = {
        (0,): Span(SOURCE, 2, 4),
        (1,): Span(SOURCE, 0, 5, derived=True),
        (2,): Span(SOURCE, 4, 9, derived=True),
    }
    assert shown(tuple[SecretStr, str, str], ["23", "a", "b"], spans) == [(2,)]
