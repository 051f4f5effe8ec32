"""What an agent works out once: its provider, its tools and its schemas."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, get_args

from dripstone.errors import ConfigurationError
from dripstone.limits import Limits, require_positive
from dripstone.model import Capabilities, ModelRequest, OutputMode
from dripstone.output.output_type import output_type
from dripstone.providers.choose import choose_provider, overridden
from dripstone.run.asking import OUTPUT_TOOL, Asking
from dripstone.run.functions import Function
from dripstone.run.tools import Tool

if TYPE_CHECKING:
    from dripstone.agent import Agent


def require_valid_options(agent: "Agent[Any]") -> None:
    for name in ("tools", "checks"):
        if callable(getattr(agent, name)):
            raise ConfigurationError(f"{name} takes a list of functions, as in {name}=[f].")
    if isinstance(agent.output_model, str):
        raise ConfigurationError(
            "output_model takes a type, such as a Pydantic model, not a string."
        )
    require_positive("max_iter", agent.max_iter, whole=True)
    if agent.max_tokens is not None:
        require_positive("max_tokens", agent.max_tokens, whole=True)
    if agent.output_mode not in (None, *get_args(OutputMode)):
        raise ConfigurationError('output_mode must be "native", "tool" or "prompt".')
    if not isinstance(agent.model, str) or not isinstance(agent.limits, Limits):
        raise ConfigurationError("model must be a string, and limits a Limits(...).")


class Plan:
    def __init__(self, agent: "Agent[Any]") -> None:
        params = dict(agent.model_params or {})
        headers, overrides = params.pop("extra_headers", {}), agent.capabilities or {}
        self.vendor = "custom" if agent.provider else agent.model.partition("/")[0]
        if agent.provider is None:
            self.provider, self.model = choose_provider(
                agent.model, agent.base_url, agent.api_key, overrides, headers
            )
        else:
            self.provider, self.model = agent.provider, agent.model
        declared = getattr(self.provider, "capabilities", None)
        if not isinstance(declared, Capabilities) or not hasattr(self.provider, "complete"):
            raise ConfigurationError(
                "A provider needs `capabilities = Capabilities()` and an async `complete` method."
            )
        self.capabilities = overridden(declared, overrides)
        self.checks = [Function(check) for check in agent.checks]
        self.tools = {tool.name: tool for tool in map(Tool, agent.tools)}
        if len(self.tools) < len(agent.tools) or OUTPUT_TOOL in self.tools:
            raise ConfigurationError(f"Give each tool a name of its own, other than {OUTPUT_TOOL}.")
        if (self.tools or agent.output_mode == "tool") and not self.capabilities.tools:
            raise ConfigurationError(f"{agent.model} cannot call tools. Use a model that can.")
        self._mode = agent.output_mode
        self._base = ModelRequest(
            model=self.model,
            messages=(),
            system=agent.system_prompt,
            max_tokens=agent.max_tokens,
            temperature=agent.temperature,
            params=params,
        )
        self.output = None if agent.output_model is None else output_type(agent.output_model)
        self.one = Asking(self.capabilities, self.tools, self._base, self.output, self._mode)

    @cached_property
    def many(self) -> "Asking":
        if self.output is None:
            raise ConfigurationError("A list stream needs the type of its items. Set output_model.")
        return Asking(self.capabilities, self.tools, self._base, self.output.as_list, self._mode)
