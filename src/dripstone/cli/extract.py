"""`dripstone extract`: one document as a stream, or many as a batch."""

import sys
from argparse import Namespace
from typing import IO

from dripstone.attempts import spent
from dripstone.cli.exits import Exit
from dripstone.cli.job import Job
from dripstone.cli.live import watch
from dripstone.cli.many import ManyDocuments
from dripstone.errors import ConfigurationError
from dripstone.output.serialise import as_json_text


def extract(arguments: Namespace) -> Exit:
    if not arguments.inputs and sys.stdin.isatty():
        raise ConfigurationError(
            "There is nothing to read.", "name a file or a folder", "pipe text in"
        )
    job = Job(arguments)
    if job.is_local and job.console.is_terminal:
        job.say(f"Loading {arguments.model.removeprefix('local/')}, on this machine…")
    with job.destination.open() as file:
        return _one(job, file) if job.is_single else ManyDocuments(job, file).run()


def _one(job: Job, file: IO[str]) -> Exit:
    arguments = job.arguments
    (document,) = job.documents
    source = job.loader.source(document)
    start = job.agent.stream_iterable if arguments.many else job.agent.stream_partial
    try:
        with start(job.prompt(source), timeout=arguments.timeout) as stream:
            if job.console.is_terminal:
                watch(stream, job.console)
            result = stream.collect_sync()
    finally:
        job.say_notes(source)
    records = job.records(document.source, result)
    if result.usage.cost is not None:
        job.say(f"{spent(result.usage)}.")
    with job.destination.writing():
        if arguments.format or arguments.output or arguments.explode:
            writer = job.writer(file)
            for record in records:
                writer.write(document, record)
            writer.close()
        else:
            answer = records if arguments.many else records[0]
            print(as_json_text(answer, indent=2), file=file)
        job.destination.keep(file, complete=True)
    job.missing.save()
    return Exit.OK
