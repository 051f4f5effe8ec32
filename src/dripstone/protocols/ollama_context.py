"""How much context to ask Ollama for.

Ollama sets memory aside for `num_ctx` tokens, and loads the model again whenever that number
changes. It has no way to count a prompt's tokens beforehand, so they are estimated here.
"""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from dripstone.media import Image
from dripstone.model import ModelRequest
from dripstone.protocols.wire import Body, encode

SMALLEST = 8192
REPLY_ROOM = 4096  # the least that is left for a reply with no cap; twice that if it may think
KNOWS_TRUNCATE = (0, 13)  # `truncate` and `shift` came, went and came back during 0.12
_PER_MESSAGE, _PER_IMAGE = 16, 1024  # tokens for a turn's markers, and for a typical image
_TEMPLATE = 1024  # tokens that a chat template may add of its own
_LETTERS_AND_SPACE = bytes(range(65, 91)) + bytes(range(97, 123)) + b" "
_HIGH_BYTES = bytes(range(128, 256))


class Estimate(NamedTuple):
    """A prompt's tokens: bounds that hold for any usual tokeniser, and a guess on the high side."""

    least: int
    likely: int
    most: int


def estimate(request: ModelRequest) -> Estimate:
    said = " ".join([request.system or "", *(each.text for each in request.messages)])
    calls = "".join(call.arguments for each in request.messages for call in each.tool_calls)
    tools = b"".join(encode([tool.description, tool.json_schema]) for tool in request.tools)
    data = (said + calls).encode(errors="replace") + tools
    others = data.translate(None, _LETTERS_AND_SPACE)
    symbols = len(others.translate(None, _HIGH_BYTES))  # digits and punctuation: a token each
    likely = (len(data) - len(others)) // 3 + symbols + (len(others) - symbols) // 2
    images = sum(isinstance(part, Image) for each in request.messages for part in each.parts)
    markers = _PER_MESSAGE * (len(request.messages) + 1)
    return Estimate(
        least=len(said.split()) * 3 // 4,  # a few tokenisers join common words
        likely=likely + markers + images * _PER_IMAGE,
        most=len(data) + markers + images * _PER_IMAGE * 4 + _TEMPLATE,
    )


def rounded(tokens: int) -> int:
    """Sizes are powers of two, so that few prompts make the model load again."""
    return max(SMALLEST, 1 << (tokens - 1).bit_length())


@dataclass(frozen=True)
class ModelFacts:
    """What a server says of itself and of one model."""

    refuses: bool
    """Whether it obeys `truncate: false`. If not, it cuts a long prompt whatever it is told."""
    longest: int | None
    """The context that the model was trained for. Ollama quietly lowers `num_ctx` to this."""
    preferred: int
    """The `num_ctx` in the model's Modelfile, or 0."""
    abilities: tuple[str, ...]

    @classmethod
    def read(cls, version: Body, shown: Body) -> ModelFacts:
        """From the replies of /api/version and /api/show, either of which may be empty."""
        release = tuple(map(int, re.findall(r"\d+", str(version.get("version")))[:3]))
        info: Any = shown.get("model_info")
        info = info if isinstance(info, dict) else {}
        longest = info.get(f"{info.get('general.architecture')}.context_length")
        preferred = re.search(r"^num_ctx\s+(\d+)", str(shown.get("parameters")), re.MULTILINE)
        abilities = shown.get("capabilities")
        return cls(
            refuses=release >= KNOWS_TRUNCATE,
            longest=longest if isinstance(longest, int) and longest > 0 else None,
            preferred=int(preferred[1]) if preferred else 0,
            abilities=tuple(abilities) if isinstance(abilities, list) else (),
        )

    def capped(self, size: int) -> int:
        return min(size, self.longest or size)

    def size_for(self, prompt: Estimate, cap: int | None) -> int:
        """The context for this prompt and a reply of up to `cap` tokens."""
        # An extraction can be as long as its source.
        room = max(REPLY_ROOM * (2 if "thinking" in self.abilities else 1), prompt.least)
        # A server that would cut the prompt gets a size that cannot turn out too small.
        tokens = prompt.likely if self.refuses else prompt.most
        needed = tokens + (cap if cap and cap > 0 else room)
        return self.capped(self.preferred if needed <= self.preferred else rounded(needed))
