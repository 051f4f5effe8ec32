"""LangExtract on a stand-in that reads, and is paced, as ours is."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

CONCURRENCY = 16  # Dripstone's default
CHARACTERS_PER_TOKEN = 4


class Peer:
    """`extractions` takes a text, and yields the class, the words and the attributes of each."""

    def __init__(self, extractions, example, *, part_size=1000, tokens_per_second=None):
        self.input_tokens = self.output_tokens = self.calls = self.cpu_seconds = 0
        self._extractions, self._example = extractions, example
        self._part_size, self._tokens_per_second = part_size, tokens_per_second

    def extract(self, instructions, text):
        import langextract
        from langextract.core.base_model import BaseLanguageModel
        from langextract.core.types import ScoredOutput

        replies_to = self._replies_to

        class Model(BaseLanguageModel):
            def infer(self, batch_prompts, **_):
                return ([ScoredOutput(1.0, reply)] for reply in replies_to(batch_prompts))

        shown = [
            langextract.data.Extraction(name, words, attributes=attributes)
            for name, words, attributes in self._extractions(self._example)
        ]
        return langextract.extract(
            text,
            prompt_description=instructions,
            examples=[langextract.data.ExampleData(self._example, shown)],
            model=Model(),
            fence_output=False,
            use_schema_constraints=False,
            max_char_buffer=self._part_size,
            max_workers=CONCURRENCY,
            batch_length=16 * CONCURRENCY,  # so that workers seldom wait for a batch's slowest
            show_progress=False,
        ).extractions

    def _replies_to(self, prompts):
        began = time.process_time()
        replies = [self._reply(prompt.rpartition("Q: ")[2]) for prompt in prompts]
        self.cpu_seconds += time.process_time() - began
        self.calls += len(prompts)
        self.input_tokens += sum(map(_tokens_in, prompts))
        self.output_tokens += sum(map(_tokens_in, replies))
        if self._tokens_per_second:
            with ThreadPoolExecutor(CONCURRENCY) as workers:
                for reply in replies:
                    workers.submit(time.sleep, _tokens_in(reply) / self._tokens_per_second)
        return replies

    def _reply(self, text):
        extractions = [
            {name: words} | ({f"{name}_attributes": attributes} if attributes else {})
            for name, words, attributes in self._extractions(text)
        ]
        return json.dumps({"extractions": extractions})


def _tokens_in(text):
    return -(-len(text) // CHARACTERS_PER_TOKEN)
