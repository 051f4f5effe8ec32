"""The review page, opened from its folder in headless Chromium."""

import copy
import gc
import io
import pickle
import weakref
from datetime import date
from typing import Annotated, TypedDict

import pytest
from PIL import Image as Pillow
from playwright.sync_api import expect
from pydantic import BaseModel, Field, SecretStr

from dripstone import Source
from dripstone.attempts import Attempt, Repair, Usage
from dripstone.batch.outcomes import Outcome
from dripstone.errors import ConfigurationError, DripstoneError, InvalidOutputError, PromptError
from dripstone.results import Evidence, RunResult
from dripstone.review import Review, write_review
from tests.support import scripted
from tests.test_boxes import red_area, span_of, with_red
from tests.test_pdf import STATEMENT, blank, place, real, source

expect.set_options(timeout=30_000)
HOSTILE = '</script><img src=x onerror="window.hacked=1"><b>\u2028\ud83d \U0001f600\U0001f600'


class Invoice(BaseModel):
    payee: str
    issued: date = date(2024, 1, 3)
    total: str = Field("40.00", alias="Total due")
    paid: bool = False
    order: str | None = None


def result(output, spans=(), *repairs):
    attempts = [Attempt(n, "", Usage(), repairs=tuple(each)) for n, each in enumerate(repairs, 1)]
    paths = {key if type(key) is tuple else (key,): span for key, span in dict(spans).items()}
    return RunResult(output, Usage(), attempts, [], Evidence(paths))


def letter(number, derived=False, repairs=()):
    text = Source(text=f"Dear Finch,\n\nPay Payee {number} by next Friday.", name=f"{number}.txt")
    spans = {"payee": span_of(text, f"Payee {number}")}
    if derived:
        spans["issued"] = span_of(text, "next Friday", derived=True)
    return Outcome(number, result(Invoice(payee=f"Payee {number}"), spans, repairs), prompt=text)


@pytest.fixture
def show(page, tmp_path):
    """Opens a review, and checks afterwards that it had no error and asked for no other address."""
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda r: r.url.startswith(tmp_path.as_uri()) or faults.append(r.url))
    yield lambda outcomes, **options: page.goto(
        write_review(tmp_path, outcomes, **options).as_uri()
    )
    assert faults == []


def row(page, path):
    return page.locator("#values .row").filter(has=page.get_by_text(path, exact=True))


def everything_in(folder):
    return "".join(path.read_text() for path in folder.rglob("*.js"))


@pytest.mark.parametrize("size", [(1280, 800), (390, 800)])
def test_pointing_at_a_value_boxes_it_on_a_pdf_invoice(page, show, tmp_path, size):
    pdf = place(blank(), STATEMENT)
    for _ in range(2):
        pdf.add_page()
        place(pdf, [["Terms apply"]])
    invoice = source(with_red(pdf, "Total due: ", "40.00", " net", x=400, y=700))
    spans = {"payee": span_of(invoice, "Harlow"), "total": span_of(invoice, "40.00", 1)}
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    show([result(Invoice(payee="Harlow"), spans)])
    row(page, "total").hover()

    expect(page.locator("#label")).to_have_text("3 of 3 · page 3")
    expect(page.locator("mark.active")).to_be_in_viewport(ratio=1)
    expect(page.locator("img")).to_have_js_property("complete", True)
    picture = Pillow.open(io.BytesIO(page.screenshot()))
    box = page.locator("mark.active").bounding_box()
    inside = picture.crop((box["x"], box["y"], box["x"] + box["width"], box["y"] + box["height"]))
    left, _, right, _ = red_area(inside)
    assert right - left > 0.8
    assert len([*tmp_path.rglob("*.jpeg")]) == 2
    assert page.evaluate("document.documentElement.scrollWidth") == size[0]
    page.click("#as-text")
    expect(page.locator("mark.active")).to_have_text("40.00")


def test_a_real_invoice(page, show):
    invoice = Source(real("invoice2data/coolblue1.pdf"))
    words = {"payee": "Coolblue B.V.", "issued": "19 april 2014", "total": "717,97"}
    spans = {name: span_of(invoice, text) for name, text in words.items()}
    output = Invoice(payee="Coolblue B.V.", issued="2014-04-19", **{"Total due": "717.97"})
    show([result(output, spans)])
    row(page, "issued").focus()

    expect(page.locator("mark.active")).to_be_in_viewport()
    expect(row(page, "issued").locator("q")).to_have_text("19 april 2014")
    [box], paper = spans["issued"].boxes, page.locator("img").bounding_box()
    mark = page.locator("mark.active").bounding_box()
    assert mark["x"] == pytest.approx(paper["x"] + box.left * paper["width"], abs=1)
    assert mark["y"] == pytest.approx(paper["y"] + box.top * paper["height"], abs=1)


def test_of_1000_documents_the_doubtful_come_first_and_only_the_open_one_is_loaded(page, show):
    outcomes = [letter(number) for number in range(997)]
    outcomes += [
        letter(997, repairs=[Repair("replaced", ("Total due",), "4.00", "40.00")]),
        letter(998, derived=True),
        Outcome(999, error=InvalidOutputError("No total."), prompt="A plain prompt"),
    ]
    loaded = []
    page.on("request", lambda request: loaded.append(request.url.rpartition("/")[2]))
    show(outcomes)
    names = page.locator("#documents .text")

    expect(page.locator(".error")).to_have_text("No total.")
    expect(page.locator("#sheet")).to_have_text("A plain prompt")
    assert [name for name in loaded if name.startswith("document")] == ["document-1000.js"]
    assert names.all_inner_texts()[:4] == ["Document 1000", "998.txt", "997.txt", "0.txt"]
    assert names.count() == 200
    names.nth(2).click()
    expect(page.locator("#values .row").first).to_contain_text('40.00Replaced; was "4.00"')
    names.nth(1).click()
    expect(page.locator("#values .row").first).to_contain_text("issuedderived")
    row(page, "issued").hover()
    expect(page.locator("mark.active")).to_have_text("next Friday")
    row(page, "paid").hover()
    expect(row(page, "paid")).to_contain_text("no place")
    expect(page.locator("mark.active")).to_have_count(0)
    page.fill("#filter", "996")
    names.click()
    expect(page.locator("#sheet")).to_contain_text("Payee 996")


def test_thousands_of_values_in_a_long_text(page, show):
    text = Source(text="".join(f"\U0001f600 entry {n:04} of the ledger\n" for n in range(3000)))
    spans = {n: span_of(text, f"entry {n:04}") for n in range(3000)}
    show([result([f"entry {n:04}" for n in range(3000)], spans)])
    rows = page.locator("#values .row")
    for count in range(200, 3001, 200):
        rows.nth(count - 1).focus()

    expect(page.locator("mark.active")).to_have_text("entry 2999")
    expect(page.locator("mark.active")).to_be_in_viewport()
    expect(page.locator("#label")).to_have_text("5 of 5")


def test_nothing_from_a_document_is_markup(page, show):
    text = Source(text=f"{HOSTILE} Finch {HOSTILE}", name=HOSTILE)
    output, spans = {"name": "Finch", "<b>key</b>": HOSTILE}, {"name": span_of(text, "Finch")}
    review = [Outcome(0, result(output, spans), PromptError(HOSTILE), prompt=text)]
    show(review)
    row(page, "name").click()

    expect(page.locator("mark.active")).to_have_text("Finch")
    for part in "#name", ".error", "#sheet", "#documents", "#values .row:last-child .text":
        expect(page.locator(part)).to_contain_text("</script><img")
    assert page.evaluate("[window.hacked, document.querySelector('img, b')]") == [None, None]


def test_a_phone_goes_from_the_list_to_a_document_and_back(browser, tmp_path):
    with browser.new_page(viewport={"width": 390, "height": 800}, has_touch=True) as page:
        page.goto(write_review(tmp_path, [letter(1), letter(2)]).as_uri())
        page.get_by_text("2.txt").tap()
        row(page, "payee").tap()
        expect(page.locator("mark.active")).to_have_text("Payee 2")
        page.tap("#back")
        expect(page.locator("#filter")).to_be_visible()


def test_a_correction_follows_its_item_when_an_earlier_one_is_withdrawn(page, show):
    first = [
        Repair("replaced", (2, "payee"), "Fnich", "Finch"),
        Repair("added", (0, "paid"), None, 1),
    ]
    second = [Repair("withdrawn", (0,), {"payee": "Nobody"}, None)]
    show([result([Invoice(payee="Harlow"), Invoice(payee="Finch")], {}, first, second)])

    expect(page.locator(".note")).to_have_text(
        ['Withdrawn; was {"payee": "Nobody"}', 'Replaced; was "Fnich"']
    )
    expect(row(page, "1.payee")).to_contain_text("corrected")


def test_given_data_is_shown_under_its_own_keys(page, tmp_path):
    outcome = letter(1, repairs=[Repair("replaced", ("Total due",), "4.00", "40.00")])
    data = {"To": "Payee 1", "Total due": "40.00"}, {("To",): outcome.result.evidence["payee"]}
    review = Review(tmp_path)
    review.add(outcome, name="row 1", data=data)
    page.goto((tmp_path / "index.html").as_uri())

    expect(page.locator("#summary")).to_have_text(
        "1 document · 1 corrected · the run has not finished"
    )
    expect(page.locator(".path")).to_have_text(["Total due", "To"])
    expect(page.locator("#name")).to_have_text("row 1")
    expect(page.locator("mark")).to_have_text("Payee 1")


def test_hidden_fields_and_secrets_are_not_written(tmp_path):
    class Login(BaseModel):
        user: str
        password: SecretStr
        pin: str = Field(exclude=True)

    class Card(TypedDict):
        user: str
        pin: Annotated[str, Field(exclude=True)]

    login = {"user": "ann", "password": "hush1", "pin": "hush2"}
    repairs = [Repair("replaced", (0, key), "hush3", "hush4") for key in ("password", "pin")]
    repairs.append(Repair("withdrawn", (1,), login | {"user": "bob"}, None))
    spans = {(0, "password"): span_of(Source(text="hush1"), "hush1")}
    write_review(tmp_path / "a", [result([Login(**login)], spans, repairs)])
    write_review(tmp_path / "b", [result({"user": "cyd", "pin": "hush2"})], output_type=Card)
    written = everything_in(tmp_path)

    assert "hush" not in written
    assert all(user in written for user in ("ann", "bob", "cyd"))


class Badge(TypedDict):
    user: str
    pin: Annotated[str, Field(exclude=True)]


BADGE = {"user": "cyd", "pin": "hush"}


def test_a_result_knows_the_fields_that_its_typed_dict_hides(tmp_path):
    one = scripted(BADGE, output_model=Badge)("go").collect_sync()
    many = scripted({"items": [BADGE]}, output_model=Badge).stream_iterable("go").collect_sync()
    agent, journal = scripted(BADGE, output_model=Badge), tmp_path / "journal"
    for _ in range(2):
        (stored,) = agent.map(["go"], journal=journal)
    unpickled = pickle.loads(pickle.dumps(one))
    by_hand = RunResult(BADGE, one.usage, one.attempts, one.history)

    assert stored.from_journal
    assert (one, repr(one)) == (unpickled, repr(by_hand)) and one == by_hand
    for at, each in enumerate([one, many, stored, unpickled]):
        write_review(tmp_path / str(at), [each])
        written = everything_in(tmp_path / str(at))
        assert "cyd" in written and "hush" not in written


def test_a_result_whose_type_was_lost_in_pickling_asks_for_it(tmp_path):
    class Local(Badge):
        pass

    made = scripted(BADGE, output_model=Local)("go").collect_sync()
    unpickled = pickle.loads(pickle.dumps(made))
    with pytest.raises(ConfigurationError, match="output_type"):
        write_review(tmp_path / "a", [unpickled])
    write_review(tmp_path / "b", [unpickled], output_type=Local)
    write_review(tmp_path / "c", [copy.deepcopy(made)])

    assert unpickled == made and "hush" not in everything_in(tmp_path)


def test_a_failed_document_has_its_first_pages_and_an_unreadable_one_its_error(
    page, show, tmp_path
):
    pdf = blank()
    for _ in range(5):
        place(pdf, STATEMENT).add_page()
    missing = Outcome(0, error=PromptError("It cannot be read."), prompt=Source(tmp_path / "no"))
    show([missing, Outcome(1, error=ValueError(), prompt=["Read this", source(pdf)])])

    expect(page.locator(".error")).to_have_text("It cannot be read.")
    page.get_by_text("a.pdf").click()
    expect(page.locator("img")).to_be_visible()
    assert len([*tmp_path.rglob("*.jpeg")]) == 3


def test_a_document_is_let_go_once_it_is_added(tmp_path):
    review, outcome = Review(tmp_path), letter(1)
    held = weakref.ref(outcome.prompt)
    review.add(outcome)
    del outcome
    gc.collect()

    assert held() is None


def test_writing_again_leaves_no_earlier_document_and_every_other_file(tmp_path):
    write_review(tmp_path, [letter(1), letter(2)])
    others = [tmp_path / "notes.txt", tmp_path / "review-files/notes.txt"]
    for other in others:
        other.write_text("mine")

    assert write_review(tmp_path, [letter(3)]) == tmp_path / "index.html"
    assert "Payee 3" in everything_in(tmp_path)
    assert "Payee 2" not in everything_in(tmp_path)
    assert [other.read_text() for other in others] == ["mine", "mine"]


@pytest.mark.parametrize("name", ["out", "out/index.html", "out/review-files/list.js"])
def test_a_file_that_is_not_ours_is_never_overwritten(tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")

    with pytest.raises(DripstoneError, match="Choose another folder"):
        Review(tmp_path / "out")
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]
