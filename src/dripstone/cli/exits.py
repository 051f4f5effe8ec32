"""Exit codes, and errors in the command line's own words."""

import re
import sys
from enum import IntEnum

from dripstone import errors


class Exit(IntEnum):
    OK = 0
    NO_ANSWER = 1
    USAGE = 2
    FILE = 3
    PROVIDER = 4
    LIMIT = 5
    SOME_FAILED = 6
    UNEXPECTED = 70
    INTERRUPTED = 130
    CLOSED_PIPE = 141
    TERMINATED = 143


class Terminated(KeyboardInterrupt):
    """SIGTERM arrived. The command stops as it does for Ctrl-C."""


class FileError(errors.DripstoneError):
    """An input cannot be read, or the output cannot be written."""


_EXITS = (
    (FileError | errors.PromptError | errors.JournalError | OSError, Exit.FILE),
    (errors.ConfigurationError, Exit.USAGE),
    (errors.ProviderError, Exit.PROVIDER),
    (errors.LimitError | errors.DeadlineError, Exit.LIMIT),
    (errors.DripstoneError, Exit.NO_ANSWER),
)
# The library's options that a remedy may name. A remedy that needs any other is not offered.
_FLAGS = {
    "base_url": "--base-url",
    "drop_invalid=True": "--drop-invalid",
    "encoding": "--encoding",
    "Inferred": "inferred",
    "key=": "--key",
    "max_cost": "--max-cost",
    "Limits.max_cost": "--max-cost",
    "max_iter": "--max-iter",
    "max_outage": "--max-outage",
    "max_tokens": "--max-tokens",
    "max_total_tokens": "--max-total-tokens",
    "Limits.max_total_tokens": "--max-total-tokens",
    "Source(checked=False)": "--no-evidence",
    "temperature": "--temperature",
    "timeout": "--timeout",
}


def exit_for(error: BaseException) -> Exit:
    return next((code for kind, code in _EXITS if isinstance(error, kind)), Exit.UNEXPECTED)


def exit_after(done: int, unreadable: int) -> Exit:
    """The exit code of `read` or a dry run, from how many documents could and could not be read."""
    return Exit.FILE if not done else Exit.SOME_FAILED if unreadable else Exit.OK


def explain(error: Exception) -> str:
    """The message for an error, with flags such as --max-iter for the library's option names."""
    if isinstance(error, errors.DripstoneError):
        text = errors.joined(error.cause, error.remedy_with(_FLAGS))
    elif isinstance(error, OSError):
        text = str(error)
    else:
        text = f"{type(error).__name__}: {error} (set DRIPSTONE_DEBUG=1 for the traceback)"
    return printable("\n".join([text, *getattr(error, "__notes__", ())]))


def without_name(source: str, message: str) -> str:
    """The message without the source's name before it, for a caller that adds the name itself."""
    return re.sub(f"^{re.escape(printable(source))}[:,] ", "", message)


def may_be_temporary(error: BaseException) -> bool:
    """Whether the same command, with the same files, may do better another time."""
    if isinstance(error, errors.ProviderError):
        return error.retryable
    return isinstance(error, errors.DeadlineError | KeyboardInterrupt)


def printable(text: str) -> str:
    """The text without control characters, so that a file or a model cannot drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", text)


def say(text: str) -> None:
    """Tell the user on stderr. While Rich draws there, it puts the line above its display."""
    if sys.stderr:  # it is None if it was closed, and `print` would then write among the records
        print(printable(text), file=sys.stderr)


def say_pause(max_outage: float, fault: str | None) -> None:
    """`fault` is None when the pause is over."""
    say(f"Paused, for up to {max_outage:g} seconds. {fault}" if fault else "Going on.")
