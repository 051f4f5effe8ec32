"""The journal's key for a prompt. Any change here orphans stored results: see the format test."""

import hashlib
import json
import os
from collections.abc import Sequence
from typing import Any

from dripstone.errors import ConfigurationError
from dripstone.history import stored_message
from dripstone.journal.identity import Incomparable, bound_values, identity_of
from dripstone.journal.snapshot import snapshot
from dripstone.messages import Message
from dripstone.providers.vendors import VENDORS
from dripstone.run.options import RunOptions
from dripstone.run.prepared import PreparedAgent


class Keys:
    """Covers all that decides an answer. A key that the user states stands in for the objects."""

    def __init__(
        self, prepared: PreparedAgent, options: RunOptions, stated_key: str | None
    ) -> None:
        agent = prepared.settings
        vendor = VENDORS.get(prepared.vendor)
        # Caps, limits and credentials are left out: they decide whether there is an answer, and
        # raising one to get the last documents through must not discard the others.
        setting = {
            "model": agent.model,
            "address": agent.base_url or (vendor and os.environ.get(vendor.url_variable)),
            "system": agent.system_prompt,
            "schema": prepared.output and prepared.output.json_schema,
            "many": options.many,
            "temperature": agent.temperature,
            "params": {k: v for k, v in (agent.model_params or {}).items() if k != "extra_headers"},
            "tools": {
                t.name: [t.description, t.arguments.json_schema] for t in prepared.tools.values()
            },
            "checks": [check.name for check in prepared.checks],
            "context": options.validation_context,
            "deps": options.deps,
        }
        if prepared.examples:  # left out otherwise, as release 0.1.0 had none
            shown = prepared.examples
            setting["examples"] = [[_with_prompt(_hash(e.answer), e.prompt).hex()] for e in shown]
        if options.merge_on:
            setting["merge_on"] = options.merge_on
        objects: list[Any] = []
        self._plain = _hash(snapshot(setting, objects))
        self._full = self._plain
        if stated_key is not None:
            self._full = _hash([self._plain.hexdigest(), stated_key])
            return
        objects += [agent.provider] if agent.provider else []
        objects += [value for tool in agent.tools for value in bound_values(tool)]
        if objects:
            self._full = _hash([self._plain.hexdigest(), *map(_identity, objects)])

    def of(self, opening: Sequence[Message]) -> bytes:
        """`opening` is the history, if there is one, and then the prompt."""
        *history, prompt = opening
        if not history:
            return _with_prompt(self._full, prompt)
        return _with_prompt(_hash([self._full.hexdigest(), *map(stored_message, history)]), prompt)

    def plain_key_of(self, prompt: Message) -> bytes | None:
        """The key without objects, which is what release 0.1.0 stored under, if it is another."""
        return None if self._full is self._plain else _with_prompt(self._plain, prompt)


def _identity(value: Any) -> Any:
    try:
        return identity_of(value)
    except (Incomparable, RecursionError) as error:
        inner = error.args[0] if isinstance(error, Incomparable) else value
        holder = "" if inner is value else f", which a {type(value).__name__} holds"
        raise ConfigurationError(
            "The journal cannot tell whether this batch is the same as an earlier one, because it "
            f"cannot compare a {type(inner).__name__}{holder}.",
            'pass journal_key="any text", and change that text whenever your provider, tools, deps '
            "or context would give other answers",
        ) from None


def _hash(data: Any) -> hashlib._Hash:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode())


def _with_prompt(setting: hashlib._Hash, prompt: Message) -> bytes:
    digest = setting.copy()
    for part in prompt.parts:
        if isinstance(part, str):
            kind, data = "text", part.encode(errors="surrogatepass")
        else:
            kind, data = f"{type(part).__name__} {part.name} {part.url}", part.data
        digest.update(json.dumps([kind, len(data)]).encode())
        digest.update(data)
    return digest.digest()
