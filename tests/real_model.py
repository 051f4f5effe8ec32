"""What every real model must do, however it is run. Only shape is asserted."""

import pytest
from pydantic import BaseModel, Field

from dripstone import Delta, ModelRetry, TruncatedError
from tests.support import drain, held, outline

ONE = "Extract the name and age as JSON: Maria Lopez is 34."
MANY = 'Maria Lopez is 34. Tom Reed is 41. List them as JSON under the key "items".'


class Person(BaseModel):
    name: str = Field(max_length=40)
    age: int


class AnyRealModel:
    """Subclass it in a module whose fixture `make` gives an agent."""

    async def test_previews(self, make):
        events, error = await drain(make()(ONE))
        assert error is None
        assert sum(isinstance(event, Delta) for event in events) > 3
        assert Person(**held(events)) == events[-1].result.output
        assert events[-1].result.usage.output_tokens > 5

    async def test_items(self, make):
        events, error = await drain(make().stream_iterable(MANY))
        assert error is None
        assert held(events) == events[-1].result.output
        assert len(held(events)) >= 1

    async def test_a_correction(self, make):
        def once(person):
            if not rejected:
                rejected.append(person)
                raise ModelRetry("Check the age again.", path=("age",))

        rejected = []
        events, error = await drain(make(checks=[once])(ONE))
        assert error is None
        assert "reset validation" in outline(events)
        assert Person(**held(events)) == events[-1].result.output

    async def test_the_token_limit(self, make):
        with pytest.raises(TruncatedError):
            await make(max_tokens=4)(ONE).collect()
