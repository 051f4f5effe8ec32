"""Runs the manual. A page's Python blocks run in order, and print each line marked `# >`."""

import ast
import inspect
import re
import shlex
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest
from anthropic._data import DEPRECATED_MODELS
from openai.types.shared import chat_model

import dripstone
from dripstone.cli.arguments import parse_arguments
from dripstone.providers.vendors import VENDORS
from tests import wires
from tests.support import ROOT
from tests.test_cli import pdf

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

ADA = {"name": "Ada Lovelace", "age": 36, "role": "engineer"}
GRACE = {"name": "Grace Hopper", "age": 40, "role": "manager"}
LINES = [
    {"description": "workbench", "quantity": 2, "price": "340.00"},
    {"description": "clamp", "quantity": 4, "price": "22.50"},
]
INVOICE = "Fernhill Tools, 2 January 2027: 2 workbench 340.00, 4 clamp 22.50. Total 770.00"
ANSWERS = {
    "name": ADA,
    "items": {"items": [ADA, GRACE]},
    "supplier": {"supplier": "Fernhill Tools", "issued": "2027-01-02", "total": "770.00"}
    | {"lines": LINES},
    "product": {"product": "clamp", "price": "22.50"},
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def model(request):
    """Answers by the first field of the schema that it is given."""
    if request.body.get("tools") and len(request.body["input"]) == 1:
        return wires.Turn(calls=[("look_up", ['{"product": "clamp"}'])])
    if "text" not in request.body:
        return "A chisel."
    return ANSWERS[next(iter(request.body["text"]["format"]["schema"]["properties"]))]


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.stem)
def test_the_samples_run_and_print_what_they_say(page, server, tmp_path, monkeypatch):
    server.play(model)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    (tmp_path / "invoice.pdf").write_bytes(pdf(INVOICE))
    (tmp_path / "stamp.png").write_bytes(b"\x89PNG\r\n")
    code = "\n".join(blocks(page, "python"))
    tests = "".join(f"\n{name}()" for name in re.findall(r"^def (test_\w+)", code, re.M))
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    program = f"eval(compile({code + tests!r}, 'page', 'exec', {flags}))"
    if compile(code, page.name, "exec", flags).co_flags & inspect.CO_COROUTINE:
        program = f"import asyncio; asyncio.run({program})"
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    printed = done.stdout.decode()
    assert set(re.findall(r"^# > (.*)", code, re.M)) <= set(printed.splitlines()), printed


def test_the_commands_are_understood():
    shell = "".join(block for page in PAGES for block in blocks(page, "sh")).replace("\\\n", "")
    commands = re.findall(r"dripstone (extract .*)", shell)
    assert len(commands) > 4
    assert all(parse_arguments(shlex.split(each)).schema for each in commands)


def test_ci_calls_the_readmes_test_command():
    (command,) = (block for block in blocks(PAGES[0], "sh") if "pytest" in block)
    assert command.strip() in (ROOT / ".ci/run").read_text()


@pytest.mark.parametrize("page", sorted({*PAGES, *ROOT.glob("*.md")}), ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [each.lower().replace(" ", "-") for each in headings], (path, anchor)


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("api", dripstone.__all__),
        ("api", [field.name for field in fields(dripstone.Agent)]),
        ("api", [field.name for field in fields(dripstone.Capabilities)]),
        ("promises", [field.name for field in fields(dripstone.Limits)]),
        ("providers", [*VENDORS, *(key for vendor in VENDORS.values() for key in vendor.keys)]),
    ],
    ids=["names", "options", "capabilities", "limits", "vendors"],
)
def test_the_reference_is_complete(page, names):
    documented = re.findall(r"`([\w-]+)", (ROOT / f"docs/{page}.md").read_text("utf-8"))
    assert set(names) <= set(documented)


def test_nothing_names_a_model_that_its_vendor_has_deprecated():
    notes = Path(chat_model.__file__).read_text().partition("Deprecated values:")[2]
    deprecated = {*re.findall(r'"([\w.-]+)"', notes), *DEPRECATED_MODELS}
    files = [*PAGES, *ROOT.glob("examples/**/*.py"), *ROOT.glob("src/**/*.py")]
    texts = "".join(file.read_text("utf-8") for file in files if file.name != "CHANGELOG.md")
    named = set(re.findall(r"\b(?:openai|openai-chat|azure|anthropic)/([\w.-]*\w)", texts))
    assert "gpt-4o-mini" in deprecated
    assert named and named.isdisjoint(deprecated)
