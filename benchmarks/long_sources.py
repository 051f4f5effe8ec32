"""Long sources on a stand-in, beside LangExtract: python -m benchmarks.long_sources [--scale 0.1]

Each figure comes from a process of its own. LangExtract is left out if it is not installed. It
repeats no header, so it cannot be compared on tables.
"""

import argparse
import asyncio
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path

from benchmarks.langextract_peer import Peer
from benchmarks.memory import peak_megabytes
from dripstone import Agent, Delta, Limits, Source
from tests.long.documents import KINDS, LABELS, generate
from tests.long.model import StandIn
from tests.long.reading import READERS, is_whole, value_of
from tests.long.trial import INSTRUCTIONS, Ledger, Payment

SEED = 1
RECORDS = 2000
TOKENS_PER_SECOND = 1250  # at which one call for all the records takes about 40 s
LIMITS = Limits(max_items=1_000_000)


def as_records(options, **settings):
    """A record is one extraction with attributes, which takes the fewest tokens."""

    def extractions(text):
        for record in filter(is_whole, READERS[options.kind](text)):
            yield "amount", record.pop("amount"), record

    example = generate(0, options.kind, 1).text
    return Peer(extractions, example, part_size=options.peer_part_size, **settings)


def as_values(options):
    """Each value is an extraction, so that each gets a span. It is respelt as Dripstone's are."""

    def extractions(text):
        for record in filter(is_whole, READERS[options.kind](text)):
            yield from ((name, str(value_of(name, words)), None) for name, words in record.items())

    return Peer(extractions, generate(0, options.kind, 1).text, part_size=options.peer_part_size)


def paced(way, options):
    document = generate(SEED, options.kind, round(RECORDS * options.scale))
    if way == "LangExtract":
        peer = as_records(options, tokens_per_second=TOKENS_PER_SECOND)
        as_records(options).extract(
            INSTRUCTIONS, generate(SEED, options.kind, 2).text
        )  # for its imports
        began = time.monotonic()
        records = [
            {name: value_of(name, words) for name, words in each.attributes.items()}
            | {"amount": value_of("amount", each.extraction_text)}
            for each in peer.extract(INSTRUCTIONS, document.text)
        ]
        calls, usage = peer.calls, peer
    else:
        model = StandIn(read=READERS[options.kind], tokens_per_second=TOKENS_PER_SECOND)
        agent = Agent("test", provider=model, output_model=Payment)
        asyncio.run(_count("list", generate(SEED, options.kind, 2).text, options))
        began = time.monotonic()
        if way == "One call":
            prompt = f"{INSTRUCTIONS}\n\n{document.text}"
        else:
            prompt = [INSTRUCTIONS, Source(text=document.text, part_size=options.part_size)]
        records = [*map(dict, agent.stream_iterable(prompt).collect_sync().output)]
        calls, usage = len(model.calls), model.usage
    seconds = time.monotonic() - began
    true, given = _tally(record.values for record in document.records), _tally(records)
    return {
        "seconds": seconds,
        "input tokens": usage.input_tokens,
        "output tokens": usage.output_tokens,
        "calls": calls,
        "lost": (true - given).total(),
        "doubled": (given - true).total(),
    }


def _tally(records):
    return Counter(tuple(str(record[name]) for name in LABELS) for record in records)


def write_document(path, size, options):
    per_record = len(generate(SEED, options.kind, 500).text) / 500
    document = generate(SEED, options.kind, round(size / per_record))
    path.write_text(document.text)
    return len(document.records)


def unpaced(way, path, options):
    """Memory is the growth of the process's peak, from after a small run."""

    def count(text):
        if way != "LangExtract":
            return asyncio.run(_count(way, text, options))
        peer = as_values(options)
        return len(peer.extract(INSTRUCTIONS, text)) // len(LABELS), peer.cpu_seconds

    count(generate(SEED, options.kind, 2).text)
    peak_before, began = peak_megabytes(), time.process_time()
    records, stand_in_seconds = count(path.read_text())
    return {
        "CPU seconds": time.process_time() - began - stand_in_seconds,
        "peak MB": peak_megabytes() - peak_before,
        "records": records,
    }


async def _count(way, text, options):
    model = StandIn(read=READERS[options.kind], calls=None)
    prompt = [INSTRUCTIONS, Source(text=text, part_size=options.part_size)]
    output_model = Ledger if way == "object" else Payment
    agent = Agent("test", provider=model, output_model=output_model, limits=LIMITS)
    if way == "object":
        records = len((await agent(prompt).collect()).output.payments)
    else:
        records = sum([isinstance(event, Delta) async for event in agent.stream_iterable(prompt)])
    return records, model.cpu_seconds


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def report(name, figures):
    listed = ", ".join(f"{round(figure, 2):,} {unit}" for unit, figure in figures.items())
    print(f"  {name}: {listed}", flush=True)


def compare_speed(options, peers):
    print(f"{round(RECORDS * options.scale):,} records at {TOKENS_PER_SECOND:,} tokens a second")
    whole = in_new_process(paced, "One call", options)
    report("One call", whole)
    for way in "Dripstone", *peers:
        split = in_new_process(paced, way, options)
        report(way, split)
        ratios = {
            "times as fast": whole["seconds"] / split["seconds"],
            "times the input": split["input tokens"] / whole["input tokens"],
            "times the output": split["output tokens"] / whole["output tokens"],
        }
        report("  against one call", ratios)


def compare_growth(options, peers):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "document.txt")
        for megabytes, ways in (1, ["list", "object", *peers]), (10, ["list", "object"]):
            records = in_new_process(write_document, path, megabytes * 1e6 * options.scale, options)
            print(f"{path.stat().st_size / 1e6:.2f} MB, with {records:,} records")
            for way in ways:
                report(way, in_new_process(unpaced, way, path, options))


def options_from(arguments):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies every document's size")
    parser.add_argument("--kind", choices=KINDS, default="prose")
    parser.add_argument("--only", choices=["speed", "growth"])
    parser.add_argument("--part-size", type=int, help="Dripstone's, in place of its own choice")
    parser.add_argument("--peer-part-size", type=int, default=1000, help="LangExtract's")
    return parser.parse_args(arguments)


def main():
    options = options_from(sys.argv[1:])
    peers = ["LangExtract"] if find_spec("langextract") and options.kind != "table" else []
    if options.only != "growth":
        compare_speed(options, peers)
    if options.only != "speed":
        compare_growth(options, peers)


if __name__ == "__main__":
    main()
