"""The tags that set a model's reasoning apart, when a server leaves it in the reply's text."""

import re

from dripstone.limits import Limits

_NAME = "(?:think|thinking|reasoning)"
OPENER = f"<{_NAME}>"
CLOSER = f"</{_NAME}>"
CUT_MARKER = r"</?[a-z]{0,9}\Z"
"""The end of a fragment, if the next one could complete it to a tag."""

_LEADING_OPENER = re.compile(rf"\s*{OPENER}").match
_MAY_BE_OPENER = re.compile(rf"\s*(?:{CUT_MARKER})?").fullmatch
_IN_THOUGHT = re.compile(f"(?P<whole>{CLOSER})|{CUT_MARKER}").search


def after_reasoning(text: str) -> str:
    """What follows the last reasoning in a whole reply."""
    return re.split(CLOSER, text)[-1]


class ReasoningFilter:
    """Leaves out the reasoning in front of a text answer, as the reply arrives."""

    def __init__(self, limits: Limits) -> None:
        self.done = False
        """Whether all further text belongs to the answer, and so need not be fed."""
        self.thinking = False
        self._limits = limits
        self._held = ""
        self._thought = False

    def feed(self, fragment: str) -> str:
        """The part of the answer that this fragment makes certain."""
        text, self._held = self._held + fragment, ""
        if not self._thought and (opener := _LEADING_OPENER(text)):
            self.thinking = self._thought = True
            text = text[opener.end() :]
        if self.thinking:
            closer = _IN_THOUGHT(text)
            if not (closer and closer["whole"]):
                self._held = closer[0] if closer else ""
                return ""
            self.thinking, text = False, text[closer.end() :]
        if len(text) - len(text.lstrip()) > self._limits.max_whitespace:
            raise self._limits.exceeded("max_whitespace", "A run of whitespace")
        if not text.strip() if self._thought else _MAY_BE_OPENER(text):
            self._held = text
            return ""
        self.done = True
        return text.lstrip() if self._thought else text

    def close(self) -> str:
        """The rest of the answer: what was held back and did not become a tag."""
        return "" if self._thought else self._held
