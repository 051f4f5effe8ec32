"""Turn a language model's reply into validated Pydantic objects, and watch them form."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"  # the build reads it from here

_MODULES = {
    "agent": "Agent",
    "attempts": "Attempt Path Problem Repair Replay ToolCall Usage",
    "batch.batch": "Batch Prompts",
    "batch.options": "MapOptions",
    "batch.outcomes": "Outcome Progress",
    "errors": "ConfigurationError DeadlineError DripstoneError InvalidOutputError JournalError "
    "LimitError ModelRetry PromptError PromptTooLongError ProviderError RefusalError "
    "RunCancelledError TruncatedError Use",
    "events": "Complete Delta Item OutputEvent Reset ResetReason Started",
    "evidence.marks": "Copied Inferred",
    "limits": "Limits",
    "media": "Document Image",
    "messages": "Message Part",
    "model": "Capabilities DialectName Finish ModelProvider ModelRequest ModelResponse "
    "OutputMode ProviderContext RunContext Schema",
    "output.preview": "Patch Preview",
    "prices": "Prices",
    "results": "Evidence RunResult",
    "settings": "AgentSettings",
    "sources.content": "Box Edges Page Table",
    "sources.source": "Prompt Source",
    "sources.span": "Span",
    "streams.stream": "Stream",
}

if TYPE_CHECKING:
    from dripstone.agent import Agent
    from dripstone.attempts import Attempt, Path, Problem, Repair, Replay, ToolCall, Usage
    from dripstone.batch.batch import Batch, Prompts
    from dripstone.batch.options import MapOptions
    from dripstone.batch.outcomes import Outcome, Progress
    from dripstone.errors import (
        ConfigurationError,
        DeadlineError,
        DripstoneError,
        InvalidOutputError,
        JournalError,
        LimitError,
        ModelRetry,
        PromptError,
        PromptTooLongError,
        ProviderError,
        RefusalError,
        RunCancelledError,
        TruncatedError,
        Use,
    )
    from dripstone.events import Complete, Delta, Item, OutputEvent, Reset, ResetReason, Started
    from dripstone.evidence.marks import Copied, Inferred
    from dripstone.limits import Limits
    from dripstone.media import Document, Image
    from dripstone.messages import Message, Part
    from dripstone.model import (
        Capabilities,
        DialectName,
        Finish,
        ModelProvider,
        ModelRequest,
        ModelResponse,
        OutputMode,
        ProviderContext,
        RunContext,
        Schema,
    )
    from dripstone.output.preview import Patch, Preview
    from dripstone.prices import Prices
    from dripstone.results import Evidence, RunResult
    from dripstone.settings import AgentSettings
    from dripstone.sources.content import Box, Edges, Page, Table
    from dripstone.sources.source import Prompt, Source
    from dripstone.sources.span import Span
    from dripstone.streams.stream import Stream
else:

    def __getattr__(name):
        """Import each name when it is first used: Pydantic and asyncio are slow to load."""
        for module, names in _MODULES.items():
            if name in names.split():
                value = globals()[name] = getattr(import_module(f"dripstone.{module}"), name)
                return value
        raise AttributeError(f"module 'dripstone' has no attribute {name!r}")

    def __dir__():
        return __all__


__all__ = [
    "Agent",
    "AgentSettings",
    "Attempt",
    "Batch",
    "Box",
    "Capabilities",
    "Complete",
    "ConfigurationError",
    "Copied",
    "DeadlineError",
    "Delta",
    "DialectName",
    "Document",
    "DripstoneError",
    "Edges",
    "Evidence",
    "Finish",
    "Image",
    "Inferred",
    "InvalidOutputError",
    "Item",
    "JournalError",
    "LimitError",
    "Limits",
    "MapOptions",
    "Message",
    "ModelProvider",
    "ModelRequest",
    "ModelResponse",
    "ModelRetry",
    "Outcome",
    "OutputEvent",
    "OutputMode",
    "Page",
    "Part",
    "Patch",
    "Path",
    "Preview",
    "Prices",
    "Problem",
    "Progress",
    "Prompt",
    "PromptError",
    "PromptTooLongError",
    "Prompts",
    "ProviderContext",
    "ProviderError",
    "RefusalError",
    "Repair",
    "Replay",
    "Reset",
    "ResetReason",
    "RunCancelledError",
    "RunContext",
    "RunResult",
    "Schema",
    "Source",
    "Span",
    "Started",
    "Stream",
    "Table",
    "ToolCall",
    "TruncatedError",
    "Usage",
    "Use",
]
