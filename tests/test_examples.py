import subprocess
import sys

import pytest

from dripstone import InvalidOutputError
from examples import structured
from tests.support import ROOT


def run(name, *arguments):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


def test_the_offline_example_prints_its_previews_and_results():
    assert run("structured.py") == [
        "Preview: {'name': 'Ad'}",
        "Preview: {'name': 'Ada', 'age': 36}",
        "Accepted: Ada (36)",
        "Person: Ada (36)",
        "Person: Grace (40)",
        "Observed tokens: 15",
    ]


async def test_with_grace_at_seventeen_the_list_resets_and_then_fails(capsys):
    with pytest.raises(InvalidOutputError):
        await structured.main(grace_age=17)
    printed = capsys.readouterr().out
    assert "Reset: 1.age: Input should be greater than or equal to 18" in printed
    assert "Person:" not in printed


def test_the_recipe_example_takes_any_model_string(server):
    flour = {"name": "flour", "amount": 200, "unit": "g"}
    server.play({"title": "Crêpes", "ingredients": [flour], "total_time": 20, "steps": ["Mix."]})
    lines = run("recipe.py", "vllm/m", "--base-url", server.url)
    assert lines == ["Crêpes (20 minutes)", "", "- 200 g flour", "", "1. Mix."]
