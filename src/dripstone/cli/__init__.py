"""The `dripstone` command. Data goes to stdout, and everything else to stderr.

`extract`, `read` and `score` each have a module of that name. For `extract`, `job` turns the
arguments into an agent, a list of documents and a destination. `one` or `many` then runs it,
`answers` turns each outcome into records, and `outputs` or `workbook` writes them.

Start-up time matters, so a module with a slow dependency is imported where it is first needed.
"""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from dripstone.cli.arguments import parse_arguments
from dripstone.cli.exits import Exit, Terminated, exit_for, explain


def run() -> NoReturn:
    """The program. Python would spend a tenth of a short run on collecting garbage as it exits."""
    code = main()
    gc.freeze()
    sys.exit(code)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse_arguments(argv)
    usual = signal.signal(signal.SIGTERM, _terminate)
    # Imports and records make many objects that stay, and the collector would keep going over them.
    thresholds = gc.get_threshold()
    gc.set_threshold(250_000)
    try:
        # These are imported after parsing, so that --help is quick.
        if arguments.command == "read":
            from dripstone.cli.read import read

            return read(arguments)
        if arguments.command == "score":
            from dripstone.cli.score import report

            return report(arguments)
        from dripstone.cli.extract import extract

        return extract(arguments)
    except KeyboardInterrupt as interrupt:
        print("\nStopped.", *getattr(interrupt, "__notes__", ()), file=sys.stderr)
        return Exit.TERMINATED if isinstance(interrupt, Terminated) else Exit.INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit
        return Exit.CLOSED_PIPE
    except Exception as error:
        if os.environ.get("DRIPSTONE_DEBUG"):
            raise
        print(f"dripstone: {explain(error)}", file=sys.stderr)
        return exit_for(error)
    finally:
        signal.signal(signal.SIGTERM, usual)
        gc.set_threshold(*thresholds)


def _terminate(*_: object) -> None:
    raise Terminated
