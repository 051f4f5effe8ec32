"""The journal's key for a prompt. Any change here orphans stored results: see the format test."""

import hashlib
import json
import os

from dripstone.journal.snapshot import snapshot
from dripstone.messages import Message
from dripstone.providers.vendors import VENDORS
from dripstone.run.options import RunOptions
from dripstone.run.prepared import PreparedAgent


class Keys:
    def __init__(self, prepared: PreparedAgent, options: RunOptions) -> None:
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
        self._setting = hashlib.sha256(json.dumps(snapshot(setting), sort_keys=True).encode())

    def of(self, prompt: Message) -> bytes:
        digest = self._setting.copy()
        for part in prompt.parts:
            if isinstance(part, str):
                kind, data = "text", part.encode(errors="surrogatepass")
            else:
                kind, data = f"{type(part).__name__} {part.name} {part.url}", part.data
            digest.update(json.dumps([kind, len(data)]).encode())
            digest.update(data)
        return digest.digest()
