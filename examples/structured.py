"""Previews and items, offline, on a provider of a few lines. Run: python examples/structured.py"""

import asyncio
import json

from pydantic import BaseModel, Field

from dripstone import (
    Agent,
    Capabilities,
    Complete,
    Delta,
    ModelRequest,
    ModelResponse,
    ProviderContext,
    Reset,
    Usage,
)


class Person(BaseModel):
    name: str
    age: int = Field(ge=18)


class CannedProvider:
    capabilities = Capabilities()

    def __init__(self, grace_age: int) -> None:
        self.people = [{"name": "Ada", "age": 36}, {"name": "Grace", "age": grace_age}]

    async def complete(self, request: ModelRequest, context: ProviderContext) -> ModelResponse:
        if request.messages[0].text == "Extract one person":
            fragments = ['{"name": "Ad', 'a", "age": 36}']
        else:
            fragments = [json.dumps({"items": self.people})]
        for fragment in fragments:
            await context.emit(fragment)
        return ModelResponse("".join(fragments), Usage(input_tokens=5, output_tokens=10))


async def main(grace_age: int = 40) -> None:
    agent = Agent("canned", provider=CannedProvider(grace_age), output_model=Person, max_iter=2)

    async for event in agent.stream_partial("Extract one person"):
        match event:
            case Delta(value=preview):
                print("Preview:", preview.value)
            case Complete(result=result):
                print(f"Accepted: {result.output.name} ({result.output.age})")

    stream = agent.stream_iterable("Extract all people")
    async for event in stream:
        if isinstance(event, Reset):
            print("Reset:", *event.reason.errors)
    people = await stream.collect()
    for person in people.output:
        print(f"Person: {person.name} ({person.age})")
    print("Observed tokens:", people.usage.total)


if __name__ == "__main__":
    asyncio.run(main())
