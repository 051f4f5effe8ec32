"""Exit codes, and errors in the command line's own words."""

import re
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


class FileError(errors.DripstoneError):
    """An input cannot be read, or the output cannot be written."""


_EXITS = (
    (FileError | errors.PromptError | OSError, Exit.FILE),
    (errors.ConfigurationError, Exit.USAGE),
    (errors.ProviderError, Exit.PROVIDER),
    (errors.LimitError | errors.DeadlineError, Exit.LIMIT),
    (errors.DripstoneError, Exit.NO_ANSWER),
)
_OPTIONS = {
    "base_url=": "--base-url",
    "base_url": "--base-url",
    "max_total_tokens": "--max-total-tokens",
    "max_tokens": "--max-tokens",
    "drop_invalid=True": "--drop-invalid",
    "max_iter": "--max-iter",
    "timeout=": "--timeout ",
    "See .attempts. ": "",
}


def exit_for(error: Exception) -> Exit:
    return next((code for kind, code in _EXITS if isinstance(error, kind)), Exit.UNEXPECTED)


def explain(error: Exception) -> str:
    text = str(error).replace(", or pass api_key=", "")
    if exit_for(error) is Exit.UNEXPECTED:
        text = f"{type(error).__name__}: {text} (set DRIPSTONE_DEBUG=1 for the traceback)"
    for name, option in _OPTIONS.items():
        text = re.sub(rf"(?<![\w.]){re.escape(name)}", option, text)
    return printable("\n".join([text, *getattr(error, "__notes__", ())]))


def printable(text: str) -> str:
    """Text from a file or a model must not be able to drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", text)
