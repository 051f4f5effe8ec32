"""What an agent works out once: its provider, its tools and its schemas."""

from functools import cached_property
from typing import Any, get_args

from dripstone.errors import ConfigurationError
from dripstone.functions import Function
from dripstone.limits import Limits, require_positive
from dripstone.model import Capabilities, ModelRequest, OutputMode
from dripstone.output.output_type import output_type
from dripstone.providers.choose import choose_provider, overridden
from dripstone.run.modes import OUTPUT_TOOL, OutputStrategy
from dripstone.run.tools import Tool
from dripstone.settings import AgentSettings


def require_valid_options(settings: AgentSettings[Any]) -> None:
    for name in ("tools", "checks"):
        if callable(getattr(settings, name)):
            raise ConfigurationError(f"{name} takes a list of functions, as in {name}=[f].")
    if isinstance(settings.output_model, str):
        raise ConfigurationError(
            "output_model takes a type, such as a Pydantic model, not a string."
        )
    require_positive("max_iter", settings.max_iter, whole=True)
    if settings.max_tokens is not None:
        require_positive("max_tokens", settings.max_tokens, whole=True)
    if settings.output_mode not in (None, *get_args(OutputMode)):
        raise ConfigurationError('output_mode must be "native", "tool" or "prompt".')
    if not isinstance(settings.model, str) or not isinstance(settings.limits, Limits):
        raise ConfigurationError("model must be a string, and limits a Limits(...).")


class PreparedAgent:
    """An agent's settings, turned into the objects that each of its runs needs."""

    def __init__(self, settings: AgentSettings[Any]) -> None:
        self.settings = settings
        params = dict(settings.model_params or {})
        headers, overrides = params.pop("extra_headers", {}), settings.capabilities or {}
        self.vendor = "custom" if settings.provider else settings.model.partition("/")[0]
        if settings.provider is None:
            self.provider, self.model = choose_provider(
                settings.model, settings.base_url, settings.api_key, overrides, headers
            )
        else:
            self.provider, self.model = settings.provider, settings.model
        declared = getattr(self.provider, "capabilities", None)
        if not isinstance(declared, Capabilities) or not hasattr(self.provider, "complete"):
            raise ConfigurationError(
                "A provider needs `capabilities = Capabilities()` and an async `complete` method."
            )
        self.capabilities = overridden(declared, overrides)
        self.checks = [Function(check) for check in settings.checks]
        self.tools = {tool.name: tool for tool in map(Tool, settings.tools)}
        if len(self.tools) < len(settings.tools) or OUTPUT_TOOL in self.tools:
            raise ConfigurationError(f"Give each tool a name of its own, other than {OUTPUT_TOOL}.")
        if (self.tools or settings.output_mode == "tool") and not self.capabilities.tools:
            raise ConfigurationError(f"{settings.model} cannot call tools. Use a model that can.")
        self._mode = settings.output_mode
        self._base = ModelRequest(
            model=self.model,
            messages=(),
            system=settings.system_prompt,
            max_tokens=settings.max_tokens,
            temperature=settings.temperature,
            params=params,
        )
        self.output = None if settings.output_model is None else output_type(settings.output_model)
        self.one = OutputStrategy(
            self.capabilities, self.tools, self._base, self.output, self._mode
        )

    @cached_property
    def many(self) -> "OutputStrategy":
        if self.output is None:
            raise ConfigurationError("A list stream needs the type of its items. Set output_model.")
        return OutputStrategy(
            self.capabilities, self.tools, self._base, self.output.as_list, self._mode
        )
