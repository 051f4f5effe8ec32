import importlib.util
import subprocess
import sys

import pytest

from tests.support import ROOT, require


@pytest.mark.parametrize(
    "checker",
    [["mypy", "--strict"], ["pyright", "--pythonpath", sys.executable]],
    ids=["mypy", "pyright"],
)
def test_the_output_type_is_inferred(checker, tmp_path):
    require(importlib.util.find_spec(checker[0]), "the extra `lint` is not installed")
    command = [sys.executable, "-m", *checker, ROOT / "tests/typing_sample.py"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
