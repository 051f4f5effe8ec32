"""What the model is told when its answer is not accepted, and the schema for its repair."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic_core import core_schema, to_json

from dripstone.attempts import Path, Problem, clip, dotted
from dripstone.corrections import inquiry
from dripstone.corrections.draft import Draft
from dripstone.corrections.edits import ABSENT, value_in
from dripstone.corrections.passages import Passages
from dripstone.corrections.sites import Site
from dripstone.output.output_type import json_schema_of
from dripstone.output.shapes import Shapes
from dripstone.parsing.values import Json

MAX_SITES = 64  # past this the request is no longer small, and the fault is systematic
MAX_MISSES = 256  # a long list may well have a derived value in every item
MAX_LISTED = 20
LONG = 120  # characters, from which a schema or a message is given once and then referred to

_WITHDRAW_SCHEMA = {
    "type": "object",
    "properties": {"withdraw": {"type": "boolean", "const": True}},
    "required": ["withdraw"],
}


class RepairRequest:
    """Asks for some values of a draft, each under a key that spells its path, as `lines.0.qty`."""

    def __init__(self, draft: Draft, sites: Sequence[Site], shapes: Shapes) -> None:
        self._data, self._doubts, self._shapes = draft.data, draft.doubts, shapes
        self.sites: dict[str, Site] = {}
        for site in sites:
            # Anthropic allows no other characters, and no more of them, in a property's name.
            key = re.sub(r"[^A-Za-z0-9_.-]", "_", self._label(site.path))[-60:]
            self.sites[f"{key}-{len(self.sites)}" if key in self.sites else key] = site

    def _label(self, path: Path) -> str:
        return dotted(("items", *path) if type(self._data) is list else path) or "answer"

    @property
    def is_smaller_than_the_answer(self) -> bool:
        asked = {key: None if s.before is ABSENT else s.before for key, s in self.sites.items()}
        envelope = len('{"items":}') if type(self._data) is list else 0
        return len(to_json(asked)) < len(to_json(self._data)) + envelope

    def json_schema(self) -> dict[str, Any]:
        fields = {
            key: core_schema.typed_dict_field(_required(site.shape.core), metadata=site.metadata)
            for key, site in self.sites.items()
        }
        schema = json_schema_of(
            self._shapes.with_definitions(core_schema.typed_dict_schema(fields)),
            is_for_a_repair=True,
        )
        _share_repeated(schema)
        for key, site in self.sites.items():
            if site.miss:
                schema["properties"][key] = inquiry.schema_for(site.miss, schema["properties"][key])
            elif self._may_withdraw(site):
                schema["properties"][key] = {"anyOf": [schema["properties"][key], _WITHDRAW_SCHEMA]}
        return schema

    def _may_withdraw(self, site: Site) -> bool:
        """Whether to offer `WITHDRAW`, so that the model is not forced to invent a value.

        It is not offered for a whole list that has items: those are withdrawn one by one.
        """
        is_list_field = type(site.before) is list and site.before and type(site.parent) is dict
        if is_list_field and site.shape.takes_kind_of(site.before):
            return site.path in self._doubts
        return site.within_optional and not site.miss

    def feedback(self, source: str, schema: str) -> str:
        """What to tell the model. `source` is the prompt's text, which is quoted where it helps.

        The questions come last. After the schema, a small model is too ready to withdraw.
        """
        lead = "Some values in your answer are wrong."
        if any(map(self._may_withdraw, self.sites.values())):
            lead += ' Only if the source has no valid value for one, give {"withdraw": true}.'
        if any(site.miss for site in self.sites.values()):
            lead += f" {inquiry.LEAD}"
        lines = [f"The next reply has its own schema: {schema}\n", lead] if schema else [lead]
        passages = Passages(source)
        messages = ((key, "; ".join(site.messages)) for key, site in self.sites.items())
        for at, (key, message) in enumerate(_said_once(messages)):
            site = self.sites[key]
            lines.append(f"\n{key}: {message}")
            if site.path in self._doubts:
                lines.append(f"To keep it, give {_brief(site.before, 400)}.")
                lines.append('To remove it, give {"withdraw": true}.')
                continue
            if at < MAX_LISTED and (passage := self._passage(site, passages)):
                lines.append(f"The source says: {json.dumps(passage, ensure_ascii=False)}")
            lines.append(_question(site))
        form = ", ".join(f'"{key}": {_form(site)}' for key, site in self.sites.items())
        return "\n".join([*lines, f"\nReply as {{{form}}}"])

    def _passage(self, site: Site, passages: Passages) -> str | None:
        """The prompt's words about the list item that holds this site, if they can be found."""
        if site.item is None:
            return None
        items, index = value_in(self._data, site.item[:-1]), int(site.item[-1])
        in_member = len(site.path) == len(site.item) + 1 and type(site.parent) is dict
        item = _siblings(site) if in_member else items[index]
        before, after = (
            items[at] if 0 <= at < len(items) else None for at in (index - 1, index + 1)
        )
        return passages.about(item, before, after)


def _siblings(site: Site) -> dict[str, Json]:
    return {key: value for key, value in site.parent.items() if key != site.path[-1]}


def _name(site: Site) -> str:
    step = site.path[-1] if site.path else "answer"
    return clip(step, 60) if isinstance(step, str) else "item"


def _form(site: Site) -> str:
    return inquiry.form_for(site.miss, _name(site)) if site.miss else f"<{_name(site)}>"


def _question(site: Site) -> str:
    if site.miss:
        is_in_item = site.item is not None and type(site.parent) is dict and len(site.parent) > 1
        whose = f" of {_brief(_siblings(site), 400)}" if is_in_item else ""
        subject = "it" if type(site.parent) is list else f"the {_name(site)}{whose}"
        return inquiry.question_for(site.miss, subject)
    if type(site.parent) is dict and type(site.before) not in (dict, list):
        return f"What is the {_name(site)} of {_brief(_siblings(site), 400)}?"
    return f"What should it be, in place of {_brief(site.before, 400)}?"


def whole_feedback(problems: Sequence[Problem]) -> str:
    """The message that asks for the whole answer again."""
    # Only the wrong values will be taken, so they must suit the others as those stand.
    advice = " Change only what is wrong." if all(problem.path for problem in problems) else ""
    return (
        f"Your answer was not accepted:\n{listed(problems)}\nGive the whole answer again.{advice}"
    )


def listed(problems: Sequence[Problem]) -> str:
    first = ((dotted(problem.path), problem.message) for problem in problems[:MAX_LISTED])
    lines = [f"- {at}: {message}" if at else f"- {message}" for at, message in _said_once(first)]
    if len(problems) > MAX_LISTED:
        lines.append(f"- and {len(problems) - MAX_LISTED} more")
    return "\n".join(lines)


def _said_once(messages: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Each place with its message. A long message that has come before is only referred to."""
    first_at: dict[str, str] = {}
    for place, message in messages:
        if len(message) > LONG and first_at.setdefault(message, place) != place:
            message = f"The same as for {first_at[message]}"
        yield clip(place, 200), clip(message, 600)


def _share_repeated(schema: dict[str, Any]) -> None:
    """Move a long schema that several properties have to `$defs`."""
    texts = {key: json.dumps(node) for key, node in schema["properties"].items()}
    counts, names = Counter(texts.values()), dict[str, str]()
    for key, text in texts.items():
        if counts[text] > 1 and len(text) > LONG:
            name = names.setdefault(text, f"Shared_{len(names)}")
            schema.setdefault("$defs", {})[name] = schema["properties"][key]
            schema["properties"][key] = {"$ref": f"#/$defs/{name}"}


def _required(core: Any) -> Any:
    """A field's core schema without its default, since a repair must give every value."""
    return core["schema"] if core["type"] == "default" else core


def _brief(value: Json, length: int) -> str:
    """JSON of at most this length. An object's members are each shortened, so that all show."""
    text = json.dumps(value, ensure_ascii=False)
    if len(text) > length and type(value) is dict:
        members = (f"{_brief(key, 40)}: {_brief(each, 80)}" for key, each in value.items())
        text = "{" + ", ".join(members) + "}"
    return clip(text, length)
