"""The markers that set a model's reasoning apart, when a server leaves it in the reply's text.

There are three kinds, and letter case matters in none:

- An opener starts a block of reasoning. Nothing in a block is the answer.
- A closer ends the block of its own opener, and no other. It can also come alone, because some
  chat templates write the opener into the prompt.
- A wrapper is put around the answer by some models. It is dropped, and what it holds is kept.

A fragment may end in the middle of a marker. Whoever reads fragments holds back what matches
`CUT_MARKER`, and reads it again in front of the next one.
"""

import re
from collections.abc import Iterable

from dripstone.limits import Limits

# These are written <name> and </name>, perhaps with a namespace, as in <seed:think>.
_TAG_NAMES = (
    "think",
    "thinking",
    "thought",
    "thoughts",
    "reason",
    "reasoning",
    "reflection",
    "scratchpad",
    "reasoning_scratchpad",
    "longcat_think",
)
_NAMESPACE = "(?:[a-z]{1,16}:)?"

# gpt-oss writes messages on named channels. Its answer is the message on the final one.
_FINAL_CHANNEL = (
    "<|channel|>final<|message|>",
    "<|channel|>final<|constrain|>json<|message|>",
    "<|channel|>final <|constrain|>json<|message|>",
)
# Each opener that is not a tag, with its closers.
_BLOCKS = {
    "[think]": ("[/think]",),  # Magistral
    "◁think▷": ("◁/think▷",),  # Kimi
    "<|begin_of_thought|>": ("<|end_of_thought|>",),  # OpenThoughts, Sky-T1
    "<|start_thinking|>": ("<|end_thinking|>",),  # Cohere
    "<|channel>thought": ("<channel|>",),  # Gemma
    "<|channel|>analysis<|message|>": ("<|end|>", *_FINAL_CHANNEL),  # gpt-oss
}
# What may stand in front of an answer, with what may then follow the answer.
_WRAPPERS = {
    "<|begin_of_solution|>": ("<|end_of_solution|>",),
    "<|start_response|>": ("<|end_response|>",),
    "<|start|>assistant": (),
    **dict.fromkeys(_FINAL_CHANNEL, ("<|return|>", "<|end|>")),
}
_ENDINGS = {ending for endings in _WRAPPERS.values() for ending in endings}
# <|end|> follows an answer too, so on its own it is no sign that reasoning came before.
_CLOSERS = {closer for closers in _BLOCKS.values() for closer in closers} - _ENDINGS
_LITERALS = sorted({*_BLOCKS, *_CLOSERS, *_WRAPPERS, *_ENDINGS})


def _any_of(patterns: Iterable[str]) -> str:
    # The lookahead spares ordinary text a try of every pattern. With the ASCII flag, only letters
    # that `str.lower` maps back to the tables above can match.
    return rf"(?=[<\[◁])(?ai:{'|'.join(patterns)})"


def _or_cut_short(literal: str) -> str:
    return "".join(rf"(?:{re.escape(character)}|\Z)" for character in literal)


_TAG = f"{_NAMESPACE}(?:{'|'.join(_TAG_NAMES)})>"
MARKER = _any_of([f"</?{_TAG}", *map(re.escape, _LITERALS)])
LONE_CLOSER = _any_of([f"</{_TAG}", *map(re.escape, sorted(_CLOSERS))])
"""A closer that, even with no opener, shows that all before it was reasoning."""
CUT_MARKER = _any_of([f"</?{_NAMESPACE}[a-z_]{{0,24}}", *map(_or_cut_short, _LITERALS)]) + r"\Z"
"""The end of a fragment, if the next one could complete it to a marker. Try `MARKER` first."""

# These take some 20 ms to compile, and most replies need none. So that is left to their first use.
NEXT_MARKER = f"(?P<marker>{MARKER})|(?P<cut>{CUT_MARKER})"
_LEADING_STRING = re.compile(r'(?s)[\ufeff\s]*(?:```\w*\s*)?"[^"\\]*(?:\\.[^"\\]*)*"').match
_ENDING = _any_of(map(re.escape, sorted(_ENDINGS))) + r"\s*\Z"


def awaited_after(marker: str, awaited: tuple[str, ...]) -> tuple[str, ...]:
    """The closers that are awaited once `marker` is read. Outside a block there are none."""
    marker = marker.lower()
    if awaited:
        return () if marker in awaited else awaited
    if marker in _LITERALS:
        return _BLOCKS.get(marker, ())
    return () if marker.startswith("</") else (f"</{marker[1:]}",)


def after_reasoning(text: str) -> str:
    """What follows the last reasoning in a whole reply, without its wrappers."""
    text = re.sub(_ENDING, "", text)
    start = 0
    awaited: tuple[str, ...] = ()
    while True:
        string = None if awaited else _LEADING_STRING(text, start)  # markers in it are data
        match = re.compile(NEXT_MARKER).search(text, string.end() if string else start)
        if match is None or match["cut"]:
            return "" if awaited else text[start:]
        start, awaited = match.end(), awaited_after(match[0], awaited)


def unopened_closer(text: str) -> int | None:
    """Where a whole text reply closes reasoning that the chat template opened, if it does.

    To take a mention of the marker for that would lose the user's text, so any sign of a mention
    counts: an opener before it, code or quotes around it, or a sentence that goes on across it.
    """
    if not re.search(LONE_CLOSER, text):
        return None
    code = ""  # the backticks or tildes that began the code that we are in
    for match in re.finditer(rf"(?P<code>`+|~~~+)|(?P<gap>\n\n)|{MARKER}", text):
        if match["code"]:
            code = "" if code == match[0] else code or match[0]
        elif match["gap"]:
            code = code if len(code) >= 3 else ""  # only a fence outlasts its paragraph
        elif awaited_after(match[0], ()):
            return None
        elif not code and re.match(LONE_CLOSER, match[0]) and _parts_two_texts(text, *match.span()):
            return match.start()
    return None


def _parts_two_texts(text: str, start: int, end: int) -> bool:
    """Whether a marker has a line to itself, or is joined to the texts on both of its sides."""
    before, after = text[max(start - 80, 0) : start], text[end : end + 80]
    if not after.strip() or before.rstrip().endswith((":", "\uff1a")):
        return False
    if before.endswith("\n"):
        return not re.match(r"[ \t]+\S|[,.;:)]", after)
    # A script with no spaces joins a mention to its sentence too, so there it takes a full stop.
    is_ended = re.search(r"[A-Za-z0-9.!?)\u3002\uff01\uff1f]\Z", before)
    return bool(is_ended) and not re.match(r"""[ \t,.;:!?)\]"'<\u2019\u201d]""", after)


class ReasoningFilter:
    """Leaves out the reasoning in front of a text answer, as the reply arrives.

    Once the answer has begun, markers are part of it, even a closer with no opener. Whether that
    ended reasoning is for `unopened_closer` to say, once the reply is whole.
    """

    def __init__(self, limits: Limits) -> None:
        self.done = False
        """Whether all further text belongs to the answer, and so need not be fed."""
        self._limits = limits
        self._held = ""
        self._awaited: tuple[str, ...] = ()
        self._endings: tuple[str, ...] = ()  # those of the wrapper that the answer is in
        self._after_marker = self._answering = False

    @property
    def thinking(self) -> bool:
        return bool(self._awaited)

    @property
    def has_skipped(self) -> bool:
        """Whether a marker stood in front of the answer."""
        return self._after_marker

    def feed(self, fragment: str) -> str:
        """The part of the answer that this fragment makes certain."""
        text, self._held = self._held + fragment, ""
        if not self._answering:
            text = self._skip_reasoning(text)
        if not self._answering:
            return ""
        self.done = not self._endings
        return self._hold_ending(text)

    def close(self) -> str:
        """The rest of the answer: what was held back and did not become a marker."""
        rest = self._held.lstrip() if self._after_marker else self._held
        return "" if rest.lower() in self._endings else rest

    def _skip_reasoning(self, text: str) -> str:
        """The start of the answer, if `text` reaches it."""
        at = 0
        while True:
            match = re.compile(NEXT_MARKER).search(text, at)
            if not self.thinking:
                before = text[at : match.start() if match else None]
                if len(before) - len(before.lstrip()) > self._limits.max_whitespace:
                    raise self._limits.exceeded("max_whitespace", "A run of whitespace")
                if before.strip() or (match and match[0].lower() in _ENDINGS):
                    self._answering = True
                    return text[at:].lstrip() if self._after_marker else text[at:]
            if match is None or match["cut"]:
                self._held = (match[0] if match else "") if self.thinking else text[at:]
                return ""
            at, self._after_marker = match.end(), True
            self._awaited = awaited_after(match[0], self._awaited)
            if not self.thinking:
                self._endings = _WRAPPERS.get(match[0].lower(), self._endings)

    def _hold_ending(self, text: str) -> str:
        """A wrapper's ending is dropped only at the reply's very end, so wait to see."""
        start = text.rfind("<")
        if start < 0 or not any(end.startswith(text[start:].lower()) for end in self._endings):
            return text
        self._held = text[start:]
        return text[:start]
