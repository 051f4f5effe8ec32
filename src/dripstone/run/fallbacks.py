"""The settings of an agent's fallbacks: its own task, on another model."""

from typing import Any

from dripstone.errors import ConfigurationError
from dripstone.settings import AgentSettings, changed

_OF_THE_ACCOUNT = ("base_url", "api_key", "provider")
_OF_THE_MODEL = ("model_params", "capabilities", "output_mode", "prices")


def fallback_settings(agent: AgentSettings[Any]) -> list[AgentSettings[Any]]:
    """The type, tools, checks, examples and limits always stay the first agent's."""
    task = changed(agent, fallback=())
    settings = []
    for other in agent.fallback:
        if isinstance(other, str):
            settings.append(_on_model(task, other))
        elif isinstance(other, AgentSettings):
            settings += [_like(task, each) for each in (other, *fallback_settings(other))]
        else:
            raise ConfigurationError(f"fallback takes model strings and agents, not {other!r}.")
    return settings


def _on_model(task: AgentSettings[Any], model: str) -> AgentSettings[Any]:
    """A key or an address is never sent on to another vendor."""
    is_same_vendor = model.partition("/")[0] == task.model.partition("/")[0]
    if not is_same_vendor:
        return changed(task, model=model, **dict.fromkeys(_OF_THE_ACCOUNT + _OF_THE_MODEL))
    # The parameters stay, as they may say how the account's data is to be handled.
    return changed(task, model=model, capabilities=None, output_mode=None, prices=None)


def _like(task: AgentSettings[Any], other: AgentSettings[Any]) -> AgentSettings[Any]:
    own = {name: getattr(other, name) for name in ("model", *_OF_THE_ACCOUNT, *_OF_THE_MODEL)}
    for name in ("system_prompt", "max_tokens", "temperature"):
        if getattr(other, name) is not None:
            own[name] = getattr(other, name)
    return changed(task, **own)
