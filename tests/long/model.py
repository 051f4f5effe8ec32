"""A stand-in that reads only what it is shown, and has limits of which it tells nobody."""

import asyncio
import json
import random
import time
from collections import Counter
from dataclasses import dataclass, field
from zlib import crc32

from dripstone import PromptTooLongError, Usage
from dripstone.model import Capabilities, ModelResponse
from tests.long import reading

CHARACTERS_PER_TOKEN = 4
FRAGMENT = 256  # characters


def tokens_in(text):
    return -(-len(text) // CHARACTERS_PER_TOKEN)


@dataclass
class Call:
    prompt: str
    is_correction: bool
    reply: str = ""
    finish: str = "too long"


@dataclass(kw_only=True)
class StandIn:
    read: object
    """From a text to its records, each as the words of its fields."""
    value_of: object = reading.value_of
    is_whole: object = reading.is_whole
    seed: int = 0
    window: int | None = None
    """Tokens of input."""
    cap: int | None = None
    """Tokens of output."""
    gives_fragments: bool = False
    """A record that is cut off is given with the fields in sight, and not left out."""
    skips: float = 0
    tokens_per_second: float | None = None
    calls: list[Call] | None = field(default_factory=list, repr=False)
    """With None, they are not kept."""

    capabilities = Capabilities(documents=False)

    def __post_init__(self):
        self.usage = Usage()
        self.cpu_seconds = 0
        self._times_shown = Counter()

    async def complete(self, request, context):
        schema = request.output_schema.json_schema
        call = Call(request.messages[0].text, is_correction=len(request.messages) > 1)
        if self.calls is not None:
            self.calls.append(call)
        texts = request.system or "", json.dumps(schema), *(m.text for m in request.messages)
        input_tokens = sum(map(tokens_in, texts))
        if self.window and input_tokens > self.window:
            raise PromptTooLongError("The prompt is too long.", status=400)

        began = time.process_time()
        if request.output_schema.name == "correction":
            answer = self._corrections(call.prompt, request.messages[1].text, schema)
        else:
            answer = self._answer(call.prompt, schema)
        call.reply, call.finish = json.dumps(answer), "stop"
        self.cpu_seconds += time.process_time() - began

        if self.cap and tokens_in(call.reply) > self.cap:
            call.reply, call.finish = call.reply[: self.cap * CHARACTERS_PER_TOKEN], "length"
        usage = Usage(input_tokens, tokens_in(call.reply))
        self.usage += usage
        await self._send(call.reply, context)
        return ModelResponse(usage=usage, finish=call.finish)

    async def _send(self, reply, context):
        began = time.monotonic()
        await asyncio.sleep(0)
        for at in range(0, len(reply), FRAGMENT):
            fragment = reply[at : at + FRAGMENT]
            if self.tokens_per_second:
                due = (at + len(fragment)) / CHARACTERS_PER_TOKEN / self.tokens_per_second
                await asyncio.sleep(began + due - time.monotonic())
            await context.emit(fragment)

    def _answer(self, prompt, schema):
        # Seeded by the prompt, so that the order of concurrent calls changes nothing.
        digest = crc32(prompt.encode())
        self._times_shown[digest] += 1
        rng = random.Random(f"{self.seed} {digest} {self._times_shown[digest]}")
        items = [
            {name: self.value_of(name, words) for name, words in record.items()}
            for record in self.read(prompt)
            if (self.gives_fragments or self.is_whole(record)) and rng.random() >= self.skips
        ]
        return {
            name: reading.title_in(prompt) if name == "title" else items
            for name in schema["properties"]
        }

    def _corrections(self, prompt, first_reply, schema):
        """It stands by each value that it has read, and makes up none that it has not."""
        words_of = {
            (name, self.value_of(name, words)): words
            for record in self.read(prompt)
            for name, words in record.items()
        }
        answers = {}
        for path, form in schema["properties"].items():
            value, wanted = _value_at(json.loads(first_reply), path), json.dumps(form)
            if value is None:
                answers[path] = {"withdraw": True} if '"withdraw"' in wanted else None
            elif '"words"' in wanted:
                words = words_of.get((path.rpartition(".")[2], value), value)
                answers[path] = {"words": words, "value": value}
            else:
                answers[path] = value
        return answers


def _value_at(data, path):
    try:
        for step in path.split("."):
            data = data[int(step) if isinstance(data, list) else step]
    except LookupError:
        return None
    return data
