"""A user can import the version, and every type that a public signature names."""

import ast
import inspect
import re
import subprocess
import sys
import textwrap
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path

import dripstone
from tests.support import ROOT

PUBLIC = [import_module(name) for name in ("dripstone", "dripstone.testing", "dripstone.web")]

# Other layers of the package use these, so they have no underscore. The manual offers none of them.
INTERNAL = {"Usage.charges", "Usage.at", "Source.reading"}


def is_public(kind, name):
    return not name.startswith("_") and f"{kind.__name__}.{name}" not in INTERNAL


@cache
def own_types():
    """The names of the package's classes and type aliases."""
    names = set()
    for path in Path(dripstone.__file__).parent.rglob("*.py"):
        for node in ast.parse(path.read_text("utf-8")).body:
            if isinstance(node, ast.ClassDef):
                names.add(node.name)
            elif isinstance(node, ast.AnnAssign) and "TypeAlias" in ast.unparse(node.annotation):
                names.add(node.target.id)
            elif isinstance(node, ast.Assign) and ast.unparse(node.value).startswith(
                ("Literal[", "tuple[", "Callable[")
            ):
                names.add(node.targets[0].id)
    return names


def signature_of(function):
    """As it is written, since at run time an alias has lost its name."""
    (node,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    written = [each.annotation for each in ast.walk(node.args) if isinstance(each, ast.arg)]
    return [ast.unparse(each) for each in (*written, node.returns) if each]


def annotations_of(public, made_by_users):
    if inspect.isfunction(public):
        yield from signature_of(public)
    for kind in getattr(public, "__mro__", ()):
        if not kind.__module__.startswith("dripstone"):
            continue
        for node in ast.parse(inspect.getsource(kind)).body[0].body:
            if isinstance(node, ast.AnnAssign) and is_public(kind, node.target.id):
                yield ast.unparse(node.annotation)
        for name, member in vars(kind).items():
            member = member.func if isinstance(member, cached_property) else member
            member = getattr(member, "fget", None) or getattr(member, "__func__", member)
            is_offered = is_public(kind, name) or (name == "__init__" and made_by_users)
            if is_offered and inspect.isfunction(member) and member.__code__.co_filename[0] != "<":
                yield from signature_of(member)


def test_every_type_in_a_public_signature_is_exported():
    exported = {name: getattr(module, name) for module in PUBLIC for name in module.__all__}
    made_by_an_agent = {"Stream", "Batch", "Preview"}
    missing = {
        f"{word} in {name}"
        for name, public in exported.items()
        for annotation in annotations_of(public, name not in made_by_an_agent)
        for word in re.findall(r"(?<![.\w])\w+", annotation)
        if word in own_types() and word not in exported
    }
    assert not missing, "\n".join(sorted(missing))


def test_the_command_and_the_changelog_name_the_packages_version():
    command = [sys.executable, "-m", "dripstone", "--version"]
    assert subprocess.check_output(command, text=True) == f"dripstone {dripstone.__version__}\n"
    releases = re.findall(r"^## (\d.*)", (ROOT / "CHANGELOG.md").read_text("utf-8"), re.M)
    assert releases[0] == dripstone.__version__


def test_reading_the_version_loads_no_other_module():
    program = (
        "import importlib, sys, typing; before = set(sys.modules); "
        "from dripstone import __version__; print(*set(sys.modules) - before)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "dripstone\n"


def test_a_typed_stream_loads_nothing_that_is_for_documents_or_prices():
    program = """
import sys
from dripstone import Agent
from dripstone.testing import ScriptedProvider

Agent("openai/m", output_model=int)
for _ in Agent("test", provider=ScriptedProvider({"items": [1, 2]}), output_model=list[int])("go"):
    pass
print(*sys.modules)
"""
    loaded = {*subprocess.check_output([sys.executable, "-c", program], text=True).split()}
    unwanted = {"babel", "chardet", "genai_prices", "lxml", "PIL", "pypdfium2", "sqlite3"}
    assert "dripstone.run.loop" in loaded
    assert not loaded & {*unwanted, "dripstone.evidence.examiner", "dripstone.parts"}
