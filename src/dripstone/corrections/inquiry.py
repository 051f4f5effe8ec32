"""How the model is asked about a miss: a value of its answer that was not found in the source.

Asked for the value again, a model gives the same value again. So it is asked for something that
code can check, in one of three forms:

- A quotation: the words of the source that give the value, and then the value.
- With `miss.offers`: one of the values that the source does have, or else a quotation.
- With `miss.choice`: one of the readings of words that have several, such as 04/05/2024.

Null is always allowed, and means that the source does not give the value.
"""

import json
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from dripstone.attempts import Path
from dripstone.corrections.intent import WITHDRAW
from dripstone.corrections.sites import Site
from dripstone.parsing.values import Json, is_empty

if TYPE_CHECKING:
    from dripstone.evidence.examiner import Examiner, Miss
    from dripstone.evidence.texts import Place

LEAD = (
    "For a value that is not in the source, copy the words of the source that give it, and then "
    "give the value. Give null if the source does not give it."
)


def schema_for(miss: Miss, of_value: dict[str, Any]) -> dict[str, Any]:
    """The JSON Schema of the reply about a miss. `of_value` is the schema of the value itself."""
    if miss.choice:
        return {"enum": [*miss.choice.values, None]}
    properties = {"words": {"type": "string"}, "value": of_value}
    quoted = {"type": "object", "properties": properties, "required": [*properties]}
    kind = "string" if type(miss.claim.value) is str else "number"
    offered = [{"type": kind, "enum": [*miss.offers]}] if miss.offers else []
    return {"anyOf": [*offered, quoted, {"type": "null"}]}


def question_for(miss: Miss, subject: str) -> str:
    if miss.offers and not miss.choice:
        return f"The source has {' and '.join(map(_json, miss.offers))}. What is {subject}?"
    if not miss.choice:
        with_label = ", with its label" * miss.claim.may_mean_nothing
        return f"Which words of the source give {subject}{with_label}?"
    readings = " or ".join(map(_json, miss.choice.values))
    return f"{_json(miss.words)} may mean {readings}. Which is {subject}? Give null if none is."


def form_for(miss: Miss, name: str) -> str:
    """The outline of that reply, as the message shows it to the model."""
    return (
        f"<{name} or null>"
        if miss.choice or miss.offers
        else f'{{"words": <words>, "value": <{name}>}} or null'
    )


def is_quotation(answer: Json) -> bool:
    return type(answer) is dict and "words" in answer and answer.keys() <= {"words", "value"}


def values_from_answers(
    answers: list[tuple[Site, Json]], examiner: Examiner, conform: Callable[[Json, Site], Json]
) -> dict[Path, Json]:
    """What each miss becomes after the model's reply: a new value, the old one, or `WITHDRAW`.

    Models like to fill an optional field with a neighbour's value. So such a field is withdrawn if
    it claims words or a date that another field of the same record already has.
    """
    values = {}
    held: dict[int, set[Place]] = {}  # for each record, the places of its other values
    days: dict[int, set[str]] = {}  # and the dates that its other fields have been given
    # Where two fields claim the same words, the one that cannot be empty gets them.
    for site, answer in sorted(answers, key=lambda each: each[0].is_optional):
        miss = site.miss
        assert miss is not None
        if is_empty(answer) or answer == WITHDRAW or answer == {"words": "", "value": None}:
            value = WITHDRAW
        elif not is_quotation(answer):
            value = conform(answer, site)
            examiner.choose(miss, value)
            if value in miss.offers and miss.claim.kind == "date":
                chosen = days.setdefault(id(miss.group), set())
                value = WITHDRAW if value in chosen and _may_be_empty(site) else value
                chosen.add(answer)
        else:
            others = {c.place for c in miss.group.claims if c.place and c is not miss.claim}
            taken = held.setdefault(id(miss.group), others)
            newly_taken: set[Place] = set()
            said = conform(answer.get("value"), site)
            words = "" if answer["words"] is None else str(answer["words"])
            value = examiner.hear(
                miss, site.shape, words, said, taken if _may_be_empty(site) else newly_taken
            )
            taken |= newly_taken
            if value is None:  # a value that must be there gets another try
                value = WITHDRAW if _may_be_empty(site) or not words else site.before
        values[site.path] = value
    return values


def invented_items(misses: Mapping[Path, Miss], withdrawn: set[Path]) -> set[Path]:
    """The list items that have no value in the source, and whose misses were all withdrawn."""
    items = {
        path: path[: len(path) - miss.steps_from_item]
        for path, miss in misses.items()
        if miss.steps_from_item is not None
    }
    return {*items.values()} - {item for path, item in items.items() if path not in withdrawn}


def _may_be_empty(site: Site) -> bool:
    return site.is_optional and type(site.parent) is not list


def _json(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)
