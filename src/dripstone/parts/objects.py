"""Validates the object that a split source comes to, and corrects it without showing all of it."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from dripstone.attempts import Path
from dripstone.corrections.edits import value_in
from dripstone.corrections.requests import listed
from dripstone.errors import InvalidOutputError, PromptTooLongError
from dripstone.evidence.known import Known, unit_of
from dripstone.messages import Message
from dripstone.model import ModelResponse
from dripstone.output.serialise import as_json_text
from dripstone.output.shapes import ANYTHING
from dripstone.output.validation import validate_part
from dripstone.parsing.values import Json
from dripstone.parts.asking import Asker
from dripstone.parts.cutting import around
from dripstone.parts.gathering import item_shape
from dripstone.parts.pieces import Piece
from dripstone.parts.reading import ONE_PART
from dripstone.readers.reader import ReplyReader
from dripstone.run.loop import Run, Seed
from dripstone.run.modes import RequestForm
from dripstone.run.turns import Correction
from dripstone.sources.stretches import Stretch, united

_SHORT = 4000  # characters of an answer that can be shown, and asked for again, whole
_MARGIN = 200
_ENDS = 1500  # characters from each end of the source, for a value that no part has placed


class MergedRun(Run):
    """A run that starts from the merged answer. Each correction has a conversation of its own."""

    def __init__(self, asker: Asker, merged: Piece, parts: int) -> None:
        seed = Seed(merged.data, Known(merged.data, merged.spans), asker.quotations)
        super().__init__(asker.prepared, asker.conversation, asker.options, seed)
        self._asker, self._is_long = asker, len(as_json_text(merged.data)) > _SHORT
        self._repairs_only = self._is_long
        self._most_calls += parts * self._is_long  # a long answer may have many wrong values

    async def _opening(self) -> list[Message]:
        return [Message("user", "")]  # `_ask` writes both turns anew for each correction

    def _seed_turn(self) -> Message:
        return Message("assistant", "")

    async def _ask(
        self, reader: ReplyReader, correction: Correction | None
    ) -> tuple[ModelResponse, str, RequestForm]:
        assert correction is not None
        if correction.is_told:
            return await super()._ask(reader, correction)
        if self._is_long and correction.repair is None:
            raise InvalidOutputError(
                f"The answer is too long to ask for again, and was rejected:\n"
                f"{listed(correction.problems)}",
                "raise the error on the one value that is wrong, with ModelRetry(path=)",
                items=reader.valid_items,
            )
        while True:
            await self._show_what_concerns(correction)
            try:
                asked = await super()._ask(reader, replace(correction, calls=()))
                if asked[0].finish != "length" or not (fewer := self._corrector.smaller_request()):
                    return asked
            except PromptTooLongError:
                if not (fewer := self._corrector.smaller_request()):
                    raise
            correction = replace(correction, repair=fewer)

    async def _show_what_concerns(self, correction: Correction) -> None:
        data, spans, repair = self._corrector.kept, self.spans, correction.repair
        units = {unit_of(site.path) for site in repair.sites.values()} if repair else None
        concerned = [s for path, s in spans.items() if units is None or unit_of(path) in units]
        passages = [around(Stretch(s.source, s.start, s.end), _MARGIN) for s in concerned]
        if not passages or (units or set()) - {*map(unit_of, spans)}:
            passages += self._where_a_value_with_no_place_may_be(units or set())
        conversation = self._asker.showing(united(passages), ONE_PART)
        self._messages = await self._prepared.messages_of(conversation)
        self._prompt = self._messages[-1]
        shown = _without_lists(data) if self._is_long else data
        self._messages.append(Message("assistant", as_json_text(shown)))

    def _where_a_value_with_no_place_may_be(self, units: set[Path]) -> list[Stretch]:
        """In the parts that gave it; or else where a document states what it is, and its sums."""
        data, origins = self._corrector.kept, self._asker.origins
        parts = [origins[key] for unit in units if (key := repr(value_in(data, unit))) in origins]
        wholes = self._asker.conversation.stretches
        return parts or [
            wholes[0]._replace(end=min(_ENDS, wholes[0].end)),
            wholes[-1]._replace(start=max(wholes[-1].end - _ENDS, 0)),
        ]


def _without_lists(data: Json) -> Json:
    if type(data) is dict:
        return {key: _without_lists(each) for key, each in data.items() if type(each) is not list}
    return [] if type(data) is list else data


def valid_items_of(lists: dict[Path, list[Piece]], asker: Asker) -> list[Any]:
    """For an error to carry: those of the longest list."""
    path, items = max(lists.items(), key=lambda each: len(each[1]), default=((), []))
    shape, valid = item_shape(asker, path) or ANYTHING, []
    for item in (each for each in items if each.is_placed):
        with suppress(Exception):  # the user's validators, away from their model
            valid.append(validate_part(shape, item.data, asker.options.validation_context))
    return valid
