"""The example page and the JavaScript module, in headless Chromium."""

import json
import random
import sys

from playwright.sync_api import expect

from dripstone import Delta
from tests import wires
from tests.server import HANG, Raw, error
from tests.support import ROOT, scripted, split
from tests.test_promises import generate_object
from tests.test_web import serving

sys.path.append(str(ROOT / "examples/web"))
from app import SAMPLE, create_app

MARKUP = '<img src=x onerror="window.hacked=1"><b>bold</b>'
expect.set_options(timeout=30_000)


def extract(page, url, text=None):
    page.goto(url)
    expect(page.locator("#model")).not_to_be_empty()
    page.evaluate("""() => {
        window.seen = [];
        new MutationObserver(() => seen.push({
            supplier: document.querySelector("[data-field=supplier]").textContent,
            rows: document.querySelectorAll("tbody tr").length,
            notice: document.querySelector("#table .notice").textContent,
        })).observe(document.body, { childList: true, subtree: true });
    }""")
    if text:
        page.fill("#text", text)
    page.click("#start")


def test_the_form_and_the_table_grow_and_a_correction_shows(page):
    with serving(create_app()) as url:
        extract(page, url)
        expect(page.locator(".status")).to_have_text(["Validated", "Validated"])
    seen = page.evaluate("seen")
    suppliers = list(dict.fromkeys(each["supplier"] for each in seen))
    assert len(suppliers) > 3
    assert all("Fernhill Tools Ltd".startswith(each) for each in suppliers)
    assert {0, 3, 5} < {each["rows"] for each in seen}
    assert any(each["rows"] <= 3 and "Asking the model" in each["notice"] for each in seen)
    expect(page.locator("tbody tr").nth(3).locator("td")).to_have_text(
        ["Sharpening stone", "3", "31.00"]
    )


def test_markup_in_a_value_stays_text(page):
    with serving(create_app()) as url:
        extract(
            page, url, SAMPLE.replace("Fernhill Tools Ltd", MARKUP).replace("Oak workbench", MARKUP)
        )
        expect(page.locator("[data-field=supplier]")).to_have_text(MARKUP)
        expect(page.locator("td").first).to_have_text(MARKUP)
    assert page.evaluate("[window.hacked, document.querySelector('main img')]") == [None, None]


def test_stop_reaches_the_model_server(page, server):
    server.play(Raw([*wires.events("chat", wires.Turn(['{"supplier": "Fern']))[:2], HANG]))
    with serving(create_app("chat/m", server.url)) as url:
        extract(page, url)
        expect(page.locator("[data-field=supplier]")).to_have_text("Fern")
        assert server.busy
        page.click("#stop")
        expect(page.locator(".status")).to_have_text(["Stopped", "Stopped"])
        for _ in range(500):
            page.wait_for_timeout(10 * bool(server.busy))
        assert not server.busy
    expect(page.locator("#start")).to_be_enabled()


def test_an_error_shows_without_the_providers_words(page, server):
    server.play(error(401, {"error": {"message": "SECRET"}}))
    with serving(create_app("chat/m", server.url)) as url:
        extract(page, url)
        expect(page.locator(".status")).to_have_text(["Failed", "Failed"])
    expect(page.locator("#form .notice")).to_contain_text("service failed")
    assert "SECRET" not in page.content()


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
            (await stream("/extract/nothing", {}).done).error.kind,
            (await stream("/about", {}, { method: "GET" }).done).error.kind,
        ];
    }"""
    with serving(create_app()) as url:
        page.goto(url)
        answers = page.evaluate(script, [json.dumps(patches), json.dumps(document)])
    assert answers == [True, None, None, "http", "network"]
