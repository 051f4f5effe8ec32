"""Calls Ollama so that the model reads the whole prompt, or the call fails.

Left to itself, Ollama gives a model a small context, drops what does not fit, and answers as if
all were well. So each request names a context that should fit and forbids cutting. If the server
still finds the prompt too long, the context doubles, up to the longest that the model has.
A server too old to refuse is judged afterwards, by how many tokens it says it read.
"""

import logging
import re
from dataclasses import replace
from functools import cached_property

from dripstone.errors import PromptError, PromptTooLongError, ProviderError
from dripstone.media import Image
from dripstone.model import ModelRequest, ModelResponse, ProviderContext
from dripstone.protocols.ollama import native_params
from dripstone.protocols.ollama_context import SMALLEST, Estimate, ModelFacts, estimate
from dripstone.providers.http import HttpProvider
from dripstone.providers.vendors import VENDORS

log = logging.getLogger("dripstone")

USUAL_PORT = 11434
_TOO_LONG = re.compile(
    r"(exceeds|longer than) the (available )?context|prompt too long", re.IGNORECASE
).search
_NO_MEMORY = re.compile(r"requires more (system )?memory|out of memory", re.IGNORECASE).search

# The context last asked for, by address and model. All agents share it, since two that asked for
# different sizes would make the server load the model again at every turn.
_sizes: dict[tuple[str, str], int] = {}


class OllamaProvider(HttpProvider):
    _facts: ModelFacts | None = None

    async def complete(self, request: ModelRequest, context: ProviderContext) -> ModelResponse:
        facts = self._facts or await self._learn(request.model)
        _require_vision(request, facts)
        request = replace(request, params=native_params(request.params))
        options, prompt = request.params["options"], estimate(request)
        if isinstance(chosen := options.get("num_ctx"), int) and chosen > 0:
            return await self._within(facts.capped(chosen), request, context, facts, prompt)

        key = str(self._endpoint.url("")), request.model
        size = facts.size_for(prompt, options.get("num_predict", request.max_tokens))
        while True:
            before = _sizes.get(key, 0)
            size = _sizes[key] = facts.capped(max(size, before))
            try:
                return await self._within(size, request, context, facts, prompt)
            except ProviderError as error:
                if _sizes[key] == size:  # a size that failed must not be forced on later prompts
                    _sizes[key] = 0 if _NO_MEMORY(error.cause) else before
                if _NO_MEMORY(error.cause) and prompt.likely > max(before, SMALLEST):
                    raise PromptTooLongError(
                        f"Ollama has no memory for the {size:,} tokens of context that this "
                        f"prompt needs. {error.cause}",
                        status=error.status,
                    ) from None
                can_grow = facts.refuses and size < facts.capped(prompt.most)
                if not (isinstance(error, PromptTooLongError) and can_grow):
                    raise
            size *= 2

    async def _learn(self, model: str) -> ModelFacts:
        shown = await self.look_up("/show", {"model": model})
        facts = ModelFacts.read(await self.look_up("/version"), shown)
        if shown:  # a model that is missing now may be pulled later
            self._facts = facts
        return facts

    async def _within(
        self,
        size: int,
        request: ModelRequest,
        context: ProviderContext,
        facts: ModelFacts,
        prompt: Estimate,
    ) -> ModelResponse:
        """Make the call with a context of `size` tokens."""
        params = {**request.params, "options": request.params["options"] | {"num_ctx": size}}
        request = replace(request, params=params)
        if params.get("truncate"):  # the caller has asked for long prompts to be cut
            return await super().complete(request, context)
        where = f"the {size:,} tokens of context that {request.model} has on Ollama"
        if prompt.least > size:  # so there is no need to load the model to find out
            raise PromptTooLongError(f"The prompt has over {prompt.least:,} tokens, past {where}.")
        if not facts.refuses and len(request.messages) > 1 and prompt.likely > size:
            # It would drop whole messages, and its counts would not show that.
            raise PromptTooLongError(
                f"The conversation may not fit {where}, and Ollama before 0.13 does not say."
            )
        try:
            response = await super().complete(request, context)
        except ProviderError as error:
            if not _TOO_LONG(error.cause):
                raise
            raise PromptTooLongError(
                f"The prompt does not fit {where}. {error.cause}", status=error.status
            ) from None
        if facts.refuses or params.get("shift") or not (usage := response.usage):
            return response
        # A prompt that was cut fills the context. Where the model's limit is unknown, the true
        # context may be smaller than `size`, and then a count that is too low is the only sign.
        too_few = not (facts.longest or usage.unreported) and usage.input_tokens < prompt.least
        # Past the end of the context, the model writes on without the start of the prompt.
        shifted = usage.total > size + 1
        if usage.input_tokens >= size - 1 or too_few or shifted:
            cut = PromptTooLongError(f"Ollama dropped part of the prompt to stay within {where}.")
            cut.usage = usage
            raise cut
        return response


def _require_vision(request: ModelRequest, facts: ModelFacts) -> None:
    """Ollama can drop an image that the model cannot see, and answer without it."""
    if facts.abilities and "vision" not in facts.abilities:
        for part in (part for message in request.messages for part in message.parts):
            if isinstance(part, Image):
                raise PromptError(
                    f"Cannot send {part.name}: Ollama says that {request.model} takes no images.",
                    "use a vision model",
                )


class _IsOllama(Exception):
    """Abandons a reply that came through Ollama's imitation of OpenAI."""


class MaybeOllamaProvider(HttpProvider):
    """For OpenAI's protocols at any address. If Ollama is there, its own protocol takes over.

    Under /v1, Ollama cannot be stopped from cutting a prompt. Its port or the fingerprint in a
    Chat reply gives it away, and /api/version confirms it. Other servers get no extra request.
    """

    _is_ollama: bool | None = None

    @cached_property
    def _ollama(self) -> OllamaProvider:
        ollama = VENDORS["ollama"]
        vendor = replace(
            self._vendor, protocol=ollama.protocol, suffix=ollama.suffix, pasted=ollama.pasted
        )
        return OllamaProvider(self._name, vendor, self.capabilities, self._access)

    async def complete(self, request: ModelRequest, context: ProviderContext) -> ModelResponse:
        if self._is_ollama is None and self._endpoint.url("").port == USUAL_PORT:
            self._is_ollama = await self._answers_as_ollama()
        if not self._is_ollama:
            try:
                return await super().complete(request, context)
            except _IsOllama:
                pass
        return await self._ollama.complete(request, context)

    async def _inspect(self, start: bytes) -> None:
        if self._is_ollama is False or not re.search(rb'fingerprint": ?"fp_ollama"', start):
            return
        self._is_ollama = self._is_ollama or await self._answers_as_ollama()
        if self._is_ollama:
            raise _IsOllama
        log.warning(
            "%s relays Ollama, which cuts long prompts without saying so. To rule that out, use "
            "ollama/ with the address of Ollama itself.",
            self.host,
        )

    async def _answers_as_ollama(self) -> bool:
        return "version" in await self._ollama.look_up("/version")
