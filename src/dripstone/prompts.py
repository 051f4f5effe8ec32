"""Checks a caller's prompt and history, and makes the messages that a run starts from."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from dripstone.errors import PromptError
from dripstone.media import Document, Image
from dripstone.messages import Message, Part
from dripstone.model import Capabilities
from dripstone.sources.reading import Reading
from dripstone.sources.source import Prompt, Source
from dripstone.sources.stretches import Excerpt, Stretch


class Conversation:
    """A history and a prompt, whose files may not have been read yet."""

    def __init__(self, history: Sequence[Message], prompt: Prompt) -> None:
        self._history, self._prompt = checked_history(history), prompt
        self.whole_prompt = prompt
        """As the caller gave it, even where the model is shown only a part."""
        self._parts: tuple[Any, ...] = (
            tuple(prompt) if isinstance(prompt, list | tuple) else (prompt,)
        )
        for part in self._parts:
            if not isinstance(part, str | Source | Image | Document):
                raise PromptError(
                    "A prompt is a string, or a list of strings, Sources, Images and Documents, "
                    f"not {type(part).__name__}."
                )
        if not any(self._parts):
            raise PromptError("The prompt is empty. Give the model something to work on.")
        self.sources = [part for part in self._parts if isinstance(part, Source)]
        self._excerpts: list[Excerpt] | None = None
        self._made: tuple[Capabilities, list[Message]] | None = None

    @property
    def has_history(self) -> bool:
        return bool(self._history)

    @property
    def stretches(self) -> list[Stretch]:
        """What the model is shown of the sources."""
        if self._excerpts is None:
            return [*map(Stretch.of, dict.fromkeys(self.sources))]
        return [each for excerpt in self._excerpts for each in excerpt.stretches]

    @property
    def first_own(self) -> Stretch | None:
        """In a part: where its own text begins, after the headings that it is given."""
        return next((each.own[0] for each in self._excerpts or () if each.own), None)

    def showing(self, shown: Sequence[Stretch], own: Sequence[Stretch], note: str) -> Conversation:
        """The same, with only these stretches in the place of the sources."""
        other, parts, excerpts = copy.copy(self), list[Any](), dict[Source, Excerpt]()
        for part in self._parts:
            if not isinstance(part, Source):
                parts.append(part)
            elif part not in excerpts and (ours := [each for each in shown if each.source is part]):
                excerpts[part] = Excerpt(part, ours, [each for each in own if each.source is part])
                parts += [note, excerpts[part]] if len(excerpts) == 1 else [excerpts[part]]
        other._prompt = other._parts = tuple(parts)
        other._excerpts, other._made = [*excerpts.values()], None
        return other

    def read(self) -> None:
        """This is slow for a file, and for OCR."""
        for source in self.sources:
            _ = source.reading

    @property
    def instructions(self) -> str:
        """The prompt's own words."""
        return "\n".join(part for part in self._parts if isinstance(part, str))

    def shows_pictures(self, can: Capabilities) -> bool:
        """Whether the model is given more to draw on than the sources' text."""
        shown: Sequence[Excerpt | Reading] = self._excerpts or [
            each.reading for each in self.sources
        ]
        has_media = any(isinstance(part, Image | Document) for part in self._parts)
        return has_media or (can.images and any(each.scans for each in shown))

    def has_files_to_read(self, can: Capabilities) -> bool:
        """If so, `messages` is slow, and is not to be called on an event loop."""
        if self._made and self._made[0] is can:
            return False
        earlier = (p for each in self._history if type(each.content) is not str for p in each.parts)
        return any(_is_slow(part, can) for part in (*self._parts, *earlier))

    def messages(self, can: Capabilities) -> list[Message]:
        """With each file in a form that this model takes."""
        if isinstance(self._prompt, str) and not self._history:
            return [Message("user", self._prompt)]
        if not (self._made and self._made[0] is can):
            self._made = can, self._messages(can)
        return [*self._made[1]]

    def _messages(self, can: Capabilities) -> list[Message]:
        self.read()
        history = [
            each
            if type(each.content) is str
            else replace(each, content=content_for(each.parts, can))
            for each in self._history
        ]
        content = self._prompt if isinstance(self._prompt, str) else content_for(self._parts, can)
        return [*history, Message("user", content)]


def checked_history(history: Sequence[Message]) -> list[Message]:
    messages = list(history)
    for message in messages:
        if not isinstance(message, Message) or not (
            message.role in ("user", "assistant") or (message.role == "tool" and message.answers)
        ):
            raise PromptError(
                'history takes result.history, or messages such as Message("user", "Hello") '
                'and Message("assistant", "Hi"). Instructions go in system_prompt.'
            )
    return messages


def _is_slow(part: object, can: Capabilities) -> bool:
    if isinstance(part, Excerpt):
        return can.images and bool(part.scans)
    return not part.is_read if isinstance(part, Source) else _is_to_be_read(part, can)


def _is_to_be_read(part: object, can: Capabilities) -> bool:
    return isinstance(part, Source | Excerpt) or (
        isinstance(part, Document) and not (can.documents or part.url)
    )


def content_for(
    given: Sequence[Part | Source | Excerpt], can: Capabilities
) -> str | tuple[Part, ...]:
    """With each file in a form that this model takes. Reading one is slow."""
    parts: list[Part] = []
    most_pdf_bytes = can.max_media_bytes if can.documents and can.prefers_documents else 0
    for part in given:
        if isinstance(part, Document) and _is_to_be_read(part, can):
            part = Source(part.data, name=part.file_name)
        if isinstance(part, Source):
            parts += part.parts(sees_images=can.images, most_pdf_bytes=most_pdf_bytes)
        elif isinstance(part, Excerpt):
            parts += part.parts(sees_images=can.images)
        else:
            parts.append(part)
    if not any(_is_to_be_read(part, can) for part in given):
        return tuple(parts)
    joined: list[Part] = []
    for is_text, run in groupby(parts, key=lambda part: isinstance(part, str)):
        alike = [*run]
        joined += ["\n\n".join(map(str, alike))] if is_text else alike
    return joined[0] if len(joined) == 1 and isinstance(joined[0], str) else tuple(joined)
