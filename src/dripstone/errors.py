"""Errors, split by what the caller does next. Each keeps its evidence and can be pickled."""

from collections.abc import Sequence
from typing import Any

from dripstone.attempts import Attempt, Path, Usage


class DripstoneError(Exception):
    """The root of Dripstone's errors. One that ends a run says what the run tried and cost."""

    attempts: Sequence[Attempt] = ()
    usage: Usage = Usage()


class ConfigurationError(DripstoneError):
    """The agent or the call cannot work as written."""


class PromptError(ConfigurationError):
    """This prompt cannot be sent, though others could."""


class ProviderError(DripstoneError):
    """The provider could not be reached, or answered with an error."""

    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        code: str | None = None,
        retryable: bool = False,
        retry_after: float | None = None,
        permanent: bool = False,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.retryable = retryable
        """Whether the same request may succeed later."""
        self.retry_after = retry_after
        """The wait in seconds that the provider asked for."""
        self.permanent = permanent
        """Whether any other prompt would fail too: a bad key, a spent quota, an unknown model."""


class InvalidOutputError(DripstoneError):
    """No answer was accepted within `max_iter` calls, or the source has no valid one."""

    def __init__(self, message: str, *, items: Sequence[Any] = ()) -> None:
        super().__init__(message)
        self.items = list(items)
        """The valid items of the list that failed."""


class TruncatedError(DripstoneError):
    """The model reached its token limit before the answer was whole."""

    def __init__(self, message: str, *, text: str = "", items: Sequence[Any] = ()) -> None:
        super().__init__(message)
        self.text = text
        self.items = list(items)
        """The valid items that a list stream had read."""


class RefusalError(DripstoneError):
    """The model, or the provider's filter, declined to answer."""

    def __init__(self, message: str, *, refusal: str = "") -> None:
        super().__init__(message)
        self.refusal = refusal


class LimitError(DripstoneError):
    """The run went past one of its `Limits`."""

    def __init__(self, message: str, *, limit: str = "") -> None:
        super().__init__(message)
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
