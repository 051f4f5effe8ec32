"""The example page in headless Chromium, at the widths of a desktop and of a phone.

To keep a screenshot of each test's end, set DRIPSTONE_SCREENSHOTS to a folder.
"""

import json
import os
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect

from dripstone import ProviderError
from dripstone.testing import ScriptedProvider, Stall
from tests import wires
from tests.server import HANG, Raw
from tests.support import ROOT
from tests.test_cli import pdf
from tests.test_embedded import LOCAL, embedded, model_cache  # noqa: F401
from tests.test_web import serving

sys.path.append(str(ROOT / "examples/web"))
import app

MARKUP = '<img src=x onerror="window.hacked=1"><b>bold</b>'
TEXT = "Fernhill Tools\n4 x Clamp @ 22.50\nTotal: 90.00"
ANSWER = dict.fromkeys(["number", "issued", "currency"]) | {
    "supplier": "Fernhill Tools",
    "lines": [{"description": "Clamp", "quantity": 4, "price": "22.50"}],
    "total": "90.00",
}
SCREENS = {
    "desktop": {"viewport": {"width": 1120, "height": 620}},
    "phone": {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True},
}
on_both_screens = pytest.mark.parametrize("screen", SCREENS)
expect.set_options(timeout=30_000)


@pytest.fixture
def screen():
    return "desktop"


@pytest.fixture
def visit(browser, screen, request):
    """Opens the page of an app that gives these replies, or has these options."""
    faults = []
    with ExitStack() as servers, browser.new_page(**SCREENS[screen]) as page:

        def opened(*replies, **options):
            if replies:
                options = {"model": "test", "provider": ScriptedProvider(*replies)}
            page.goto(servers.enter_context(serving(app.create_app(**options))))
            expect(page.locator("#about")).not_to_be_empty()
            return page

        page.on("pageerror", lambda fault: faults.append(fault))
        yield opened
        if folder := os.environ.get("DRIPSTONE_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{request.node.name}.png"))
    assert not faults


def value(page, path):
    return page.locator(f'[data-path="{path}"]')


def extract(page, text):
    page.fill("#text", text)
    page.click("#start")


def expect_status(page, status, notice=""):
    expect(page.locator("#status")).to_have_text(status)
    expect(page.locator("#notice")).to_contain_text(notice)


def drop(page, name, data):
    script = """([name, bytes]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
        dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    page.evaluate(script, [name, [*data]])


@on_both_screens
def test_the_replay_fills_in_corrects_a_value_and_shows_its_place(visit, screen):
    page = visit()
    expect(page.locator("#about")).to_contain_text("replay")
    expect(page.locator("#text")).not_to_be_editable()
    page.evaluate("""() => {
        window.seen = [];
        const text = (selector) => document.querySelector(selector)?.textContent;
        new MutationObserver(() => seen.push({
            supplier: text("[data-path=supplier]"),
            correction: [text("#status"), text("#notice"), text(".corrected")],
            stop: JSON.stringify(document.querySelector("#stop").getBoundingClientRect()),
        })).observe(document.body, { childList: true, subtree: true });
    }""")
    page.press("#start", "Enter")
    expect_status(page, "Validated", "Corrected the quantity of line 3.")
    seen = page.evaluate("seen")
    assert len({each["supplier"] for each in seen}) > 3
    assert len({each["stop"] for each in seen}) == 1
    asking = ["Reading…", "Asking the model to correct the quantity of line 3…", "200"]
    assert asking in [each["correction"] for each in seen]
    expect(page.locator("#start")).to_be_focused()
    expect(value(page, "supplier")).to_be_in_viewport()
    assert value(page, "issued").bounding_box()["height"] < 40
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]

    value(page, "number").focus()
    page.keyboard.press("Tab")
    expect(page.locator("mark")).to_have_text("2 January 2027")
    corrected = page.locator(".corrected")
    expect(corrected).to_have_text("1200")
    corrected.tap() if screen == "phone" else corrected.hover()
    expect(page.locator("mark")).to_have_text("1,200")
    expect(page.locator("mark")).to_be_in_viewport(ratio=1)


def test_a_withdrawn_line_leaves_no_mark_on_the_next(visit):
    invented = {"description": "Anvil", "quantity": 7, "price": "13.13"}
    nowhere = {f"lines.0.{name}": None for name in invented}
    page = visit(ANSWER | {"lines": [invented, *ANSWER["lines"]]}, nowhere, nowhere)
    extract(page, TEXT)
    expect_status(page, "Validated", "line 1")
    expect(page.locator("td")).to_have_text(["Clamp", "4", "22.50"])
    expect(page.locator(".corrected")).to_have_count(0)


def test_the_replay_takes_no_other_text_or_file(visit):
    page = visit()
    assert page.request.post(f"{page.url}extract", data={"text": TEXT}).status == 422
    drop(page, "a.txt", TEXT.encode())
    expect_status(page, "Failed", "there is no model")


def test_with_no_model_named_it_is_the_embedded_one_if_that_is_installed(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: name == "mistralrs")
    assert app.default_model().startswith("local/")
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    assert app.default_model() is None


def test_markup_stays_text_and_emoji_do_not_shift_a_place(visit):
    page = visit(ANSWER | {"supplier": MARKUP})
    extract(page, f"🎉🎉 {MARKUP}\n{TEXT}")
    expect_status(page, "Validated")
    expect(value(page, "supplier")).to_have_text(MARKUP)
    value(page, "lines.0.price").hover()
    assert page.locator("mark").text_content() == "22.50"
    assert page.evaluate("[window.hacked, document.querySelector('main img')]") == [None, None]
    page.click("#edit")
    expect(page.locator("#text")).to_be_focused()
    expect(value(page, "supplier")).to_be_empty()


@on_both_screens
def test_a_dropped_file_is_shown_and_extracted(visit):
    page = visit(ANSWER)
    drop(page, "invoice.pdf", pdf(*["Terms apply."] * 20, *TEXT.split("\n")))
    expect_status(page, "Validated")
    value(page, "total").click()
    expect(page.locator("mark")).to_have_text("90.00")
    expect(page.locator("mark")).to_be_in_viewport(ratio=1)


@on_both_screens
def test_what_cannot_be_extracted_is_explained(visit):
    page = visit(ANSWER)

    def expect_refusal(reason):
        expect_status(page, "Failed", reason)
        expect(page.locator("#notice")).to_be_in_viewport()
        expect(page.locator("#retry")).to_be_hidden()

    extract(page, " \n")
    expect_refusal("There is no text")
    extract(page, too_long := "word " * (app.MAX_CHARACTERS // 5 + 1))
    expect_refusal("this page takes 300,000")
    assert page.request.post(f"{page.url}extract", data={"text": too_long}).status == 413
    page.fill("#text", "")
    file = {"name": "<b>a.rtf", "mimeType": "text/rtf", "buffer": b"{\\rtf1 Invoice}"}
    page.set_input_files("#file", file)
    expect_refusal("<b>a.rtf: It is Rich Text, which is not read. Save it as PDF")


@on_both_screens
def test_stop_leaves_no_half_number(visit):
    page = visit(['{"supplier": "Fernhill Tools", "total": "90', Stall()])
    extract(page, TEXT)
    expect(value(page, "supplier")).to_have_text("Fernhill Tools")
    page.press("#stop", "Enter")
    expect_status(page, "Stopped", "Nothing was accepted")
    expect(page.locator("dd")).to_have_text([""] * 5)
    expect(page.locator("#stop")).to_be_focused()
    expect(page.locator("#start")).to_be_enabled()


def test_stop_reaches_the_model_server(visit, server):
    server.play(Raw([*wires.events("chat", wires.Turn(['{"supplier": "Fern']))[:2], HANG]))
    page = visit(model="chat/m", base_url=server.url)
    page.click("#start")
    expect(value(page, "supplier")).to_have_text("Fern")
    assert server.busy
    page.click("#stop")
    while server.busy:
        page.wait_for_timeout(10)


@on_both_screens
def test_a_lost_connection_is_explained_and_can_be_tried_again(visit):
    page = visit(ANSWER)
    half = {"type": "patch", "patch": [{"op": "add", "path": "", "value": {"total": "9"}}]}
    page.route("**/extract", lambda r: r.fulfill(body=f"data: {json.dumps(half)}\n\n"), times=1)
    extract(page, TEXT)
    expect_status(page, "Failed", "The connection to the server was lost")
    expect(value(page, "total")).to_be_empty()
    page.press("#retry", "Enter")
    expect_status(page, "Validated")
    expect(page.locator("#start")).to_be_focused()


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (ProviderError("SECRET", status=401, permanent=True), "service failed"),
        (ANSWER | {"total": "SECRET"}, "correct the total"),
    ],
    ids=["key", "invalid"],
)
def test_a_failure_that_would_repeat_offers_no_second_try(visit, reply, reason):
    page = visit(*[reply] * 20)
    extract(page, TEXT)
    expect_status(page, "Failed", reason)
    assert "Try again" not in page.inner_text("body") and "SECRET" not in page.content()


@pytest.mark.timeout(900)
@pytest.mark.usefixtures("embedded")
def test_the_real_embedded_model_fills_the_page(visit):
    page = visit(model=LOCAL, max_tokens=250, temperature=0)
    extract(page, text := f"Invoice FT-7 of 2027-01-02, from {TEXT} GBP")
    expect(page.locator("#stop")).to_be_enabled()
    expect(page.locator("#stop")).to_be_disabled(timeout=800_000)
    expect_status(page, "Validated")
    for path in ("supplier", "total"):
        value(page, path).hover()
        expect(page.locator(".pointed")).to_have_attribute("data-path", path)
        assert page.locator("mark").text_content() in text
