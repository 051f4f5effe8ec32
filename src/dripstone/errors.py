"""Errors, split by what the caller does next. Each keeps its evidence and can be pickled."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from dripstone.attempts import Attempt, Path, Usage


class Use(NamedTuple):
    """A remedy that needs an option. Each interface puts its own name for that in the `{}`."""

    option: str
    text: str = "raise {}"


class DripstoneError(Exception):
    """The root of Dripstone's errors. One that ends a run says what the run tried and cost.

    Each remedy is an alternative to the others, and is written to follow "or".
    """

    attempts: Sequence[Attempt] = ()
    usage: Usage = Usage()
    items: Sequence[Any] = ()
    """The valid items that had been read, if a list failed or a part of a long source did."""

    def __init__(self, cause: str = "", *remedies: str | Use) -> None:
        super().__init__(cause)
        self.remedies = remedies

    @property
    def cause(self) -> str:
        return str(self.args[0])

    @property
    def remedy(self) -> str:
        return self.remedy_with(None)

    def remedy_with(self, options: Mapping[str, str] | None) -> str:
        """For an interface that has only these options, and these names for them."""
        said = [
            each
            if isinstance(each, str)
            else each.text.format(each.option if options is None else options[each.option])
            for each in self.remedies
            if isinstance(each, str) or options is None or each.option in options
        ]
        text = ", or ".join(said)
        return text and f"{text[0].upper()}{text[1:]}."

    def __str__(self) -> str:
        return joined(self.cause, self.remedy)


def joined(cause: str, remedy: str) -> str:
    is_one_sentence = cause.endswith(".") and "\n" not in cause
    return (" " if is_one_sentence else "\n").join(filter(None, (cause, remedy)))


class ConfigurationError(DripstoneError):
    """The agent or the call cannot work as written."""


class PromptError(ConfigurationError):
    """This prompt cannot be sent, though others could."""


class JournalError(ConfigurationError):
    """The journal cannot be opened, read or written."""


class ProviderError(DripstoneError):
    """The provider could not be reached, or answered with an error."""

    def __init__(
        self,
        cause: str,
        *remedies: str | Use,
        status: int | None = None,
        code: str | None = None,
        retryable: bool = False,
        retry_after: float | None = None,
        permanent: bool = False,
    ) -> None:
        super().__init__(cause, *remedies)
        self.status = status
        self.code = code
        self.retryable = retryable
        """Whether the same request may succeed later."""
        self.retry_after = retry_after
        """The wait in seconds that the provider asked for."""
        self.permanent = permanent
        """Whether any other prompt would fail too: a bad key, a spent quota, an unknown model."""


class PromptTooLongError(ProviderError):
    """The prompt does not fit the model's context."""

    def __init__(self, cause: str, *, status: int | None = None, code: str | None = None) -> None:
        remedies = "shorten the prompt", "use a model with a longer context"
        super().__init__(cause, *remedies, status=status, code=code)


class InvalidOutputError(DripstoneError):
    """No answer was accepted within `max_iter` calls, or the source has no valid one."""

    def __init__(self, cause: str, *remedies: str | Use, items: Sequence[Any] = ()) -> None:
        super().__init__(cause, *remedies)
        self.items = list(items)


class TruncatedError(DripstoneError):
    """The model reached its token limit before the answer was whole."""

    def __init__(
        self, cause: str, *remedies: str | Use, text: str = "", items: Sequence[Any] = ()
    ) -> None:
        super().__init__(cause, *remedies)
        self.text = text
        self.items = list(items)


class RefusalError(DripstoneError):
    """The model, or the provider's filter, declined to answer."""

    def __init__(self, cause: str, *remedies: str | Use, refusal: str = "") -> None:
        super().__init__(cause, *remedies)
        self.refusal = refusal


class LimitError(DripstoneError):
    """The run went past one of its `Limits`."""

    def __init__(self, cause: str, *remedies: str | Use, limit: str = "") -> None:
        super().__init__(cause, *remedies)
        self.limit = limit
        """The name of the limit."""


class DeadlineError(DripstoneError):
    """The run passed its `timeout`, or the reply stalled."""


class RunCancelledError(DripstoneError):
    """The stream was cancelled before it delivered a result."""


class ModelRetry(Exception):
    """Raise this in a tool or a check to tell the model what to do differently.

    In a check, `path` names the one value that is wrong, so that only it is asked for again.
    """

    def __init__(self, message: str, *, path: Path = ()) -> None:
        super().__init__(message)
        self.path = tuple(path)
