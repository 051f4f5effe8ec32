"""`--dry-run`: what a run would read, and roughly what it would cost."""

from dataclasses import replace
from typing import Any

from dripstone.attempts import Usage
from dripstone.cli.destination import print_report
from dripstone.cli.exits import Exit, exit_after, explain, printable, without_name
from dripstone.cli.inputs import say_notes
from dripstone.cli.job import Job
from dripstone.errors import DripstoneError
from dripstone.output.serialise import as_json_text
from dripstone.parts.cutting import parts_of
from dripstone.parts.reading import ONE_PART
from dripstone.prices import dollars
from dripstone.prompts import Conversation
from dripstone.run.receiver import BYTES_PER_TOKEN
from dripstone.sources.reading import PAGE_BREAK
from dripstone.sources.source import Source

_OBJECT_TOKENS = 200
_SCAN_TEXT = "word " * 600
_COUNTS = ("pages", "parts", "input_tokens", "output_tokens")


def dry_run(job: Job) -> Exit:
    documents, unreadable, usage = list[dict[str, Any]](), [], Usage()
    for document in job.documents:
        name = document.source
        try:
            source = job.loader.source(document)
            calls = _calls(job, source)
        except DripstoneError as error:
            unreadable.append({"source": name, "error": without_name(name, explain(error))})
            continue
        say_notes(source)
        own = sum(calls, Usage())
        usage += own
        counts = len(source.pages), len(calls), own.input_tokens, own.output_tokens
        documents.append({"source": name, **dict(zip(_COUNTS, counts, strict=True))})
    plan = {
        "documents": documents,
        "unreadable": unreadable,
        **{count: sum(each[count] for each in documents) for count in _COUNTS},
        "model": job.arguments.model,
        "cost": None if usage.cost is None else float(usage.cost),
        "assumptions": _assumptions(job),
    }
    is_json = job.arguments.format == "json"
    print_report(as_json_text(plan, indent=2) if is_json else printable(_in_words(plan, usage)))
    return exit_after(len(documents), len(unreadable))


def _calls(job: Job, source: Source) -> list[Usage]:
    """The estimated usage of each call that this source would need: one for each part."""
    if any(page.scan for page in source.pages):  # OCR is slow, and loads a model of its own
        texts = (_SCAN_TEXT if page.scan else page.text for page in source.pages)
        source = Source(text=PAGE_BREAK.join(texts), part_size=source.part_size)
    source.parts(sees_images=False)  # raises if it is empty
    conversation = Conversation((), job.prompt(source))
    (whole,), size = conversation.stretches, job.part_size(conversation)
    request = job.prepared.strategy(replace(job.options, is_draft=bool(size))).first.template
    schemas = [each.json_schema for each in (request.output_schema, *request.tools) if each]
    told = [request.system, conversation.instructions, ONE_PART if size else None]
    repeated = sum(map(len, filter(None, [*told, *map(as_json_text, schemas)])))
    return [
        Usage(
            (repeated + part.size) // BYTES_PER_TOKEN,
            part.size // BYTES_PER_TOKEN if _asks_for_lists(job) else _OBJECT_TOKENS,
        ).at(job.prepared.pricing)
        for part in (parts_of(whole, size) if size else [whole])
    ]


def _asks_for_lists(job: Job) -> bool:
    return job.options.many or job.output.shape.traits.has_lists


def _assumptions(job: Job) -> list[str]:
    reply = "as long as its part" if _asks_for_lists(job) else f"{_OBJECT_TOKENS} tokens"
    return [
        "Each part takes one call, which also carries the system prompt and the schema.",
        f"A token is {BYTES_PER_TOKEN} characters. Figures and other scripts than Latin take more.",
        f"A reply is {reply}.",
        f"A scanned page is {len(_SCAN_TEXT):,} characters. It is not read, and other pictures "
        "are not counted.",
        "There are no corrections, reasoning, fallbacks, cached prompts or results from a journal.",
    ]


def _in_words(plan: dict[str, Any], usage: Usage) -> str:
    total = f"in all, for {len(plan['documents']):,} readable"
    lines = ["".join(f"{name.replace('_', ' '):>14}" for name in _COUNTS) + "  document"]
    for row in (*plan["documents"], plan | {"source": total}):
        lines.append("".join(f"{row[name]:>14,}" for name in _COUNTS) + f"  {row['source']}")
    lines += [f"Unreadable: {each['source']}: {each['error']}" for each in plan["unreadable"]]
    cost = "unknown, as no price is listed" if usage.cost is None else dollars(usage.cost)
    lines += ["", f"Estimated cost with {plan['model']}: {cost}.", "The estimate assumes:"]
    return "\n".join([*lines, *(f"- {each}" for each in plan["assumptions"])])
