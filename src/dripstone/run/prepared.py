"""What an agent works out once: its provider, its tools and its schemas."""

import math
import re
from collections.abc import Sequence
from dataclasses import astuple, replace
from decimal import Decimal
from functools import partial
from typing import TYPE_CHECKING, Any, get_args

from dripstone.errors import ConfigurationError, Use
from dripstone.functions import Check, in_thread
from dripstone.limits import Limits, require_positive
from dripstone.messages import Message
from dripstone.model import Capabilities, ModelRequest, OutputMode, RunContext
from dripstone.output.output_type import output_type
from dripstone.output.shapes import Record
from dripstone.prices import Listed, Prices, is_known
from dripstone.prompts import Conversation
from dripstone.providers.choose import choose_provider, overridden
from dripstone.providers.vendors import VENDORS
from dripstone.readers.judge import Rules
from dripstone.run.examples import checked_examples
from dripstone.run.fallbacks import fallback_settings
from dripstone.run.modes import OUTPUT_TOOL, OutputStrategy
from dripstone.run.options import RunOptions
from dripstone.run.tools import Tool
from dripstone.settings import AgentSettings

if TYPE_CHECKING:
    from dripstone.evidence.examiner import Examiner, Quotation
    from dripstone.evidence.known import Known

_HAS_WORDS = re.compile(r"\w").search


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
    if (prices := settings.prices) is not None and not (
        isinstance(prices, Prices) and all(_is_price(each) for each in astuple(prices))
    ):
        raise ConfigurationError("prices must be a Prices(...) of numbers that are not negative.")
    if not isinstance(settings.model, str) or not isinstance(settings.limits, Limits):
        raise ConfigurationError("model must be a string, and limits a Limits(...).")


def _is_price(value: object) -> bool:
    return value is None or (isinstance(value, int | float | Decimal) and 0 <= value < math.inf)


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
        self.is_small_model = self.capabilities.list_part_size is not None
        self.checks = [Check(check) for check in settings.checks]
        self.tools = {tool.name: tool for tool in map(Tool, settings.tools)}
        if len(self.tools) < len(settings.tools) or OUTPUT_TOOL in self.tools:
            raise ConfigurationError(f"Give each tool a name of its own, other than {OUTPUT_TOOL}.")
        if (self.tools or settings.output_mode == "tool") and not self.capabilities.tools:
            raise ConfigurationError(
                f"{settings.model} cannot call tools.",
                "use a model that can",
                Use("capabilities=", 'if it can, say so with {}{{"tools": True}}'),
            )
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
        self.examples = checked_examples(settings, self.output, self.capabilities)
        self._strategies = {(False, False): self._strategy_for(many=False, is_relaxed=False)}
        self.too_long = math.inf
        """The length of the shortest source that the model has refused. Longer ones are split."""
        self.pricing = settings.prices or _listed_price(self.vendor, self.model, params)
        self.adapted = self
        """With what has been learned from the provider's refusals. Each run starts from this."""
        self.fallbacks = [*map(PreparedAgent, fallback_settings(settings))]
        if settings.limits.max_cost is not None:
            self.require_prices()

    def strategy(self, options: RunOptions) -> OutputStrategy:
        kind = options.many, options.is_draft and (not options.many or bool(options.merge_on))
        if kind not in self._strategies:
            self._strategies[kind] = self._strategy_for(*kind)
        if not options.many and any(each.is_list for each in self.examples):
            raise ConfigurationError(
                "An example's output is a list, but this call asks for one value.",
                "use stream_iterable or many=True",
                "give that example one value",
            )
        return self._strategies[kind]

    def _strategy_for(self, many: bool, is_relaxed: bool) -> OutputStrategy:
        output, examples = self.output, [each for each in self.examples if not each.is_list]
        if many and output is None:
            raise ConfigurationError(
                "A list stream needs the type of its items.", "set output_model"
            )
        if many and output:
            output = output.as_list.for_mentions if is_relaxed else output.as_list
            examples = [
                e if e.is_list else replace(e, answer=f"[{e.answer}]") for e in self.examples
            ]
        elif is_relaxed and output:
            output = output.for_a_part
        return OutputStrategy(
            self.capabilities, self.tools, self._base, output, self._mode, examples
        )

    def keys_to_merge_on(self, names: str | Sequence[str] | None) -> tuple[str, ...]:
        """The JSON keys of these fields of the type."""
        names = [names] if isinstance(names, str) else names or ()
        shape = self.output.shape.closest({}) if self.output and names else None
        fields = shape.by_key | shape.fields if isinstance(shape, Record) else {}
        if unknown := [name for name in names if name not in fields]:
            known = ", ".join(dict.fromkeys(each.keys[0] for each in fields.values()))
            raise ConfigurationError(
                f"Items cannot be merged on {unknown[0]!r}, which is not one of their fields.",
                f"name some of {known}" if known else "make each item an object",
            )
        return tuple(fields[name].keys[0] for name in names)

    async def read(self, conversation: Conversation) -> None:
        if not all(source.is_read for source in conversation.sources):
            await in_thread(conversation.read)

    async def messages_of(self, conversation: Conversation) -> list[Message]:
        """Files are read on a thread, so that other runs go on meanwhile."""
        if conversation.has_files_to_read(self.capabilities):
            return list(await in_thread(partial(conversation.messages, self.capabilities)))
        return conversation.messages(self.capabilities)

    def context(
        self, conversation: Conversation, options: RunOptions, attempt: int = 1
    ) -> RunContext:
        prompt, sources = conversation.whole_prompt, conversation.sources
        return RunContext(options.deps, attempt, self.settings.limits, prompt, sources)

    def examiner(self, conversation: Conversation, known: Known | None = None) -> Examiner | None:
        """For a prompt whose sources have been read, and have any text."""
        if not (self.output and any(_HAS_WORDS(s.reading.text) for s in conversation.sources)):
            return None
        from dripstone.evidence.examiner import Examiner  # slow to load, and only sources need it

        told = f"{self.settings.system_prompt or ''}\n{conversation.instructions}"
        has_pictures = conversation.shows_pictures(self.capabilities)
        return Examiner(conversation.stretches, told, has_pictures, known, conversation.first_own)

    def rules(
        self,
        conversation: Conversation,
        options: RunOptions,
        known: Known | None = None,
        quotations: Sequence[Quotation] = (),
    ) -> Rules:
        """What an answer to this prompt must pass. The last two were found for it before."""
        if options.is_draft:
            return Rules(self.output, (), None, self.examiner(conversation), takes_anything=True)
        if examiner := self.examiner(conversation, known):
            for quotation in quotations:
                examiner.remember(quotation)
        return Rules(self.output, self.checks, options.validation_context, examiner, options.many)

    def require_prices(self) -> None:
        """A budget in dollars cannot be kept without them."""
        for each in (self, *self.fallbacks):
            if not is_known(each.pricing):
                raise ConfigurationError(
                    f"No price is known for {each.settings.model}, so its cost cannot be limited.",
                    Use("prices=Prices(input=..., output=...)", "pass {}"),
                    Use("max_total_tokens", "use {}"),
                )


def _listed_price(vendor: str, model: str, params: dict[str, Any]) -> Listed | None:
    price_list = VENDORS[vendor].price_list if vendor in VENDORS else ""
    return Listed(price_list, model, params.get("service_tier")) if price_list else None
