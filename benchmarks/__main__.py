"""Run the benchmarks: python -m benchmarks [batches] [files] [goals] [interfaces] [peers]

The peers are installed in .venv-benchmarks, apart from the package's own dependencies.
"""

import asyncio
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).parent.parent
HOME = ROOT / ".venv-benchmarks"
PARTS = ["batches", "files", "goals", "interfaces", "peers"]


def main(parts):
    if set(parts) - set(PARTS):
        sys.exit(__doc__)
    if Path(sys.prefix).resolve() != HOME.resolve():
        python = HOME / "bin/python"
        venv.create(HOME, with_pip=not python.exists(), symlinks=True)
        requirements = ["-e", ROOT, "-r", ROOT / "benchmarks/requirements.txt"]
        subprocess.run([python, "-m", "pip", "install", "-q", *requirements], check=True)
        os.execv(python, [python, "-m", "benchmarks", *parts])

    from benchmarks import batches, files, goals, interfaces, peers, server

    if "files" in parts:
        files.report()
    with server.running() as url:
        if "batches" in parts:
            batches.report(url)
        if "goals" in parts:
            goals.report(url)
        if "interfaces" in parts:
            asyncio.run(interfaces.report(url))
        if "peers" in parts:
            peers.report(url, ROOT / "docs/images/cpu.png")


if __name__ == "__main__":
    main(sys.argv[1:] or PARTS)
