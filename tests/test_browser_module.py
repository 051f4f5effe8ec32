"""The JavaScript module, in headless Chromium."""

import json
import random

import pytest
from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from dripstone import Delta, Source
from dripstone.web import STATIC, sse_response
from tests.support import ADA, GRACE, scripted, split
from tests.test_promises import generate_object
from tests.test_web import serving
from tests.test_web_details import with_two_calls


def app_for(stream=None, **options):
    app = FastAPI()
    app.mount("/static", StaticFiles(directory=STATIC))
    app.get("/")(lambda: "")
    app.post("/run")(lambda: sse_response(stream, **options))
    return app


@pytest.fixture
def states_of(page):
    def run(stream, **options):
        with serving(app_for(stream, **options)) as url:
            page.goto(url)
            return page.evaluate("""async () => {
                const { stream } = await import("/static/dripstone.js");
                const states = [];
                await stream("/run", {}, { onUpdate: (state) => states.push(state) }).done;
                return states;
            }""")

    return run


def test_large_integers_keep_their_digits_and_nothing_else_changes(states_of):
    kept = {"safe": 2**53 - 1, "float": 0.1234567890123456, "text": f'\\" {2**70} \\'}
    last = states_of(scripted(kept | {"ids": [2**53 + 1, -(2**70)]}, output_model=dict)("go"))[-1]
    assert last["value"] == last["output"] == kept | {"ids": [str(2**53 + 1), str(-(2**70))]}


def test_tool_calls_run_and_then_end(states_of):
    states = states_of(with_two_calls(), reveal=["arguments", "results"])
    statuses = [tuple(call["status"] for call in state["calls"]) for state in states]
    assert [*dict.fromkeys(statuses)] == [(), ("running", "running"), ("done", "failed")]
    assert states[-1]["calls"][0] == {
        "name": "look_up",
        "status": "done",
        "arguments": '{"name":"Ada"}',
        "result": "Thirty-six",
    }


def test_a_list_has_its_corrections_and_the_evidence_of_each_item(states_of):
    agent = scripted({"items": [ADA, GRACE | {"age": -1}]}, {"items.1.age": 40})
    last = states_of(agent.stream_iterable(Source(text="Ada, 36\nGrace, 40")))[-1]
    assert last["corrections"] == ["1.age"]
    assert [each["age"]["start"] for each in last["itemEvidence"]] == [5, 15]
    assert last["evidence"]["1.age"] == last["itemEvidence"][1]["age"]


def test_the_module_folds_any_document_and_treats_every_key_as_data(page):
    rng = random.Random(1)
    document = {f"n{n}": generate_object(rng, 2) for n in range(30)}
    document |= {"__proto__": {"polluted": "yes"}, "constructor": {"prototype": {"polluted": "y"}}}
    stream = scripted(split(json.dumps(document), random.Random(2)), output_model=dict)("go")
    patches = [{"type": "patch", "patch": e.value.patch} for e in stream if isinstance(e, Delta)]
    script = """async ([events, expected]) => {
        const { fold, initialState, stream } = await import("/static/dripstone.js");
        const state = JSON.parse(events).reduce(fold, initialState);
        return [
            JSON.stringify(state.value) === JSON.stringify(JSON.parse(expected)),
            ({}).polluted ?? state.value.polluted,
            fold(state, { type: "reset", reason: "tool" }).value,
            [{ type: "reset", calls: [{}] }, { type: "stopped" }].reduce(fold, state).calls,
            (await stream("/nothing", {}).done).error.kind,
            (await stream("/", {}, { method: "GET" }).done).error.kind,
        ];
    }"""
    with serving(app_for()) as url:
        page.goto(url)
        answers = page.evaluate(script, [json.dumps(patches), json.dumps(document)])
    assert answers == [True, None, None, [{"status": "interrupted"}], "http", "network"]
