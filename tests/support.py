"""Types and helpers that many tests share."""

import json
import os
import random
from pathlib import Path

import pytest
from pydantic import BaseModel, Field
from pydantic_core import to_jsonable_python

from dripstone import Agent, Complete, Delta, DripstoneError, Item, Reset, Started
from dripstone.testing import ScriptedProvider

ROOT = Path(__file__).parent.parent


class Person(BaseModel):
    name: str
    age: int = Field(ge=18, description="In whole years")


ADA, GRACE, LINUS = ({"name": n, "age": a} for n, a in (("Ada", 36), ("Grace", 40), ("Linus", 28)))


def scripted(*replies, output_model=Person, **options):
    return Agent("test", provider=ScriptedProvider(*replies), output_model=output_model, **options)


def require(present, reason):
    """Skip without it; but in CI, which installs everything, its absence is a failure."""
    if not present:
        (pytest.fail if os.environ.get("DRIPSTONE_TEST_ALL") else pytest.skip)(reason)


def shared(folder):
    """A folder of reference material that is not ours to commit."""
    root = os.environ.get("DRIPSTONE_SHARED")
    return Path(root, folder) if root else None


def shared_files(folder, pattern):
    if shared(folder) is None:
        return [pytest.param(None, marks=pytest.mark.skip(reason="DRIPSTONE_SHARED is not set"))]
    paths = sorted(shared(folder).glob(pattern))
    assert paths, f"nothing matches {pattern} in {shared(folder)}"
    return [pytest.param(path, id=f"{path.parent.name}/{path.stem}") for path in paths]


def split(text, rng):
    pieces, at, longest = [], 0, rng.choice([2, 5, 12, 90])
    while at < len(text):
        size = rng.randint(1, longest)
        pieces.append(text[at : at + size])
        at += size
    return pieces


def chunkings(text, seeds=4):
    yield [text]
    yield [text[at : at + 1] for at in range(len(text))]
    for seed in range(seeds):
        yield split(text, random.Random(seed))


async def drain(stream):
    """Every event, and the error that ended the stream if one did."""
    events = []
    try:
        async for event in stream:
            events.append(event)
    except DripstoneError as error:
        return events, error
    return events, None


def outline(events):
    """The events in brief, with a run of previews as one word."""
    words = []
    for event in events:
        match event:
            case Started(attempt):
                words.append(f"started {attempt}")
            case Reset(_, reason):
                words.append(f"reset {reason.kind}")
            case Delta(_, Item(index)):
                words.append(f"item {index}")
            case Delta() if words[-1] != "previews":
                words.append("previews")
            case Complete():
                words.append("complete")
    return words


def held(events):
    """What a consumer holds that clears on Reset and applies each Delta (promise 2)."""
    shown, calls, fresh = None, 0, True
    for event in events:
        match event:
            case Started(attempt):
                calls += 1
                assert fresh
                assert attempt == calls
                fresh = False
            case Reset():
                shown, fresh = None, True
            case Delta(attempt, Item(index, value)):
                assert (attempt, index) == (calls, len(shown or []))
                shown = [*(shown or []), value]
            case Delta(attempt, preview):
                assert attempt == calls
                shown = fold(shown, preview.patch)
                assert exactly(shown) == exactly(preview.value)
    return shown


def exactly(value):
    """Unlike ==, this tells 1 from true and 1.0."""
    return json.dumps(value)


def fold(document, patch):
    root = {"": document}
    for change in json.loads(json.dumps(patch)):
        steps = [s.replace("~1", "/").replace("~0", "~") for s in change["path"].split("/")]
        parent = root
        for step in steps[:-1]:
            parent = parent[int(step) if isinstance(parent, list) else step]
        last = int(steps[-1]) if isinstance(parent, list) else steps[-1]
        if change["op"] == "append":
            parent[last] += change["value"]
        elif isinstance(parent, list):
            assert last == len(parent)
            parent.append(change["value"])
        else:
            assert parent is root or last not in parent
            parent[last] = change["value"]
    return root[""]


async def output_of(model, *replies, many=False, **options):
    """The output as JSON data, when exactly these replies are used."""
    agent = scripted(*replies, output_model=model, **options)
    result = await (agent.stream_iterable if many else agent)("go").collect()
    assert len(agent.provider.requests) == len(replies)
    return to_jsonable_python(result.output, by_alias=False)


def asked(agent, request=1):
    """The keys of the schema in that request."""
    return list(agent.provider.requests[request].output_schema.json_schema["properties"])
