"""How a value that is not in the source is asked about, and what the answer comes to.

Asking for the value again gets the same value again. So the model is asked for the words that give
it, which code can check and convert.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

from dripstone.attempts import Path
from dripstone.corrections.intent import WITHDRAW
from dripstone.corrections.sites import Site
from dripstone.evidence.examiner import Examiner, Miss
from dripstone.evidence.texts import Place
from dripstone.parsing.values import Json, is_empty

LEAD = (
    "For a value that is not in the source, copy the words of the source that give it, and then "
    "give the value. Give null if the source does not give it."
)


def schema_for(miss: Miss, of_value: dict[str, Any]) -> dict[str, Any]:
    if miss.choice:
        return {"enum": [*miss.choice.values, None]}
    properties = {"words": {"type": "string"}, "value": of_value}
    quoted = {"type": "object", "properties": properties, "required": [*properties]}
    offered = [{"type": "string", "enum": [*miss.offers]}] if miss.offers else []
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
    """The value for each site that is a miss: a new one, the old one, or `WITHDRAW`."""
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
            if value in miss.offers:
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
    """The items of which nothing is in the source, and for which the model has no words either."""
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
