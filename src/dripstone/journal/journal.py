"""Finds a prompt's stored result, and gives it only if it is right by today's rules."""

import os
from dataclasses import dataclass, replace
from typing import Any

from dripstone.attempts import Attempt
from dripstone.evidence.known import Known
from dripstone.journal.defaults import restore_generated
from dripstone.journal.keys import Keys
from dripstone.journal.parts import PartJournal, parts_key
from dripstone.journal.records import Record, read_record, write_record
from dripstone.journal.snapshot import snapshot
from dripstone.journal.store import Store
from dripstone.messages import Message
from dripstone.output.conform import Conformer
from dripstone.output.declared import declared
from dripstone.parsing.parser import ParserContext
from dripstone.parsing.values import Json, leaves, spelling
from dripstone.prompts import Conversation
from dripstone.readers.judge import as_one_list
from dripstone.results import Evidence, RunResult
from dripstone.run.options import RunOptions
from dripstone.run.prepared import PreparedAgent


@dataclass(frozen=True, slots=True)
class Entry:
    """A prompt's place in the journal, and the result there if it can be used."""

    key: bytes
    occurrence: int
    opening: list[Message]
    """The history and the prompt, which the key covers and the record leaves out."""
    result: RunResult[Any] | None
    parts: PartJournal | None = None


class Journal:
    def __init__(
        self,
        path: str | os.PathLike[str],
        prepared: PreparedAgent,
        options: RunOptions,
        stated_key: str | None,
    ) -> None:
        self._store = Store(path)
        self._keys = Keys(prepared, options, stated_key)
        self._settings, self._options = prepared.settings, options
        self._pricings = {m.settings.model: m.pricing for m in (prepared, *prepared.fallbacks)}
        self._prepared = prepared

    async def open(self) -> None:
        await self._store.open()

    def close(self) -> None:
        self._store.close()

    async def look_up(self, conversation: Conversation) -> Entry:
        opening = await self._prepared.messages_of(conversation)
        store, key = self._store, self._keys.of(opening)
        occurrence = await store.count_occurrence(key)
        record = read_record(await store.find(key, occurrence))
        if record is None and len(opening) == 1 and (plain := self._keys.plain_key_of(*opening)):
            # Such a record does not say which objects made it. The first batch to ask claims it.
            found = read_record(await store.find(plain, occurrence))
            if found and not found.compares_objects:
                record = found
                await store.move(plain, key, occurrence)
        result = await self._replayed(record, opening, conversation) if record else None
        if result or not (conversation.sources and self._prepared.output):
            return Entry(key, occurrence, opening, result)
        parts = PartJournal(store, parts_key(key, occurrence), conversation.sources, self._priced)
        await parts.open()
        return Entry(key, occurrence, opening, None, parts)

    async def save(
        self, entry: Entry, result: RunResult[Any], data: Json, evidence: dict[str, Json]
    ) -> None:
        """`evidence` is what `evidence_of` gives."""
        extras = {"drop_invalid": self._settings.drop_invalid, **evidence}
        if (output := self._prepared.output) and output.shape.traits.generates_defaults:
            extras["snapshot"] = snapshot(result.output)
        record = write_record(data, result.attempts, result.history[len(entry.opening) :], extras)
        await self._store.save(entry.key, entry.occurrence, record)
        if entry.parts:
            await entry.parts.clear()

    async def _replayed(
        self, record: Record, opening: list[Message], conversation: Conversation
    ) -> RunResult[Any] | None:
        """The stored answer, put through today's validators and checks. None if it fails them."""
        many, output = self._options.many, self._prepared.output
        answer = record.answer
        if record.may_lack_items and not self._settings.drop_invalid:
            return None
        if any(each.model and each.model not in self._pricings for each in record.attempts):
            return None  # it came from a fallback that the agent no longer has
        if (many and type(answer) is not list) or (output is None and type(answer) is not str):
            return None
        if output and output.shape.traits.intercepts_decimals:
            answer = record.answer_with_numbers
        context = self._prepared.context(conversation, self._options, len(record.attempts))
        judged, parsing = [], ParserContext(context.limits)
        known = (
            None if record.spans is None else Known(answer, record.spans_in(conversation.sources))
        )
        rules = self._prepared.rules(conversation, self._options, known, record.quotations)
        for written in answer if many else [answer]:
            conformer = Conformer(parsing)
            data = conformer.conform(written, output.shape if output else None)
            judged.append(await rules.judge(data, context, conformer.needs_audit))
            if judged[-1].problems:
                return None
        judgement = as_one_list(judged) if many else judged[0]
        value, evidence = judgement.output, declared(judgement.evidence or Evidence(), output, many)
        if output and output.shape.traits.generates_defaults:
            restore_generated(value, record.snapshot, {*map(spelling, leaves(answer))})
        record = replace(record, attempts=self._priced(record.attempts))
        return RunResult(value, record.usage, record.attempts, opening + record.turns, evidence)

    def _priced(self, attempts: list[Attempt]) -> list[Attempt]:
        # Release 0.1.0 named no model, as it had only one.
        named = (replace(each, model=each.model or self._settings.model) for each in attempts)
        return [replace(a, usage=a.usage.at(self._pricings.get(a.model))) for a in named]
