"""`dripstone extract`: one document as a stream, or many as a batch."""

import sys
from argparse import Namespace
from contextlib import closing
from typing import IO, Any

from dripstone.attempts import spent
from dripstone.batch.outcomes import Outcome
from dripstone.cli.answers import Answers
from dripstone.cli.exits import Exit
from dripstone.cli.job import Job
from dripstone.cli.live import watch
from dripstone.cli.many import ManyDocuments
from dripstone.errors import ConfigurationError, DripstoneError
from dripstone.output.serialise import as_json_text
from dripstone.results import RunResult


def extract(arguments: Namespace) -> Exit:
    if not arguments.inputs and sys.stdin.isatty():
        raise ConfigurationError(
            "There is nothing to read.", "name a file or a folder", "pipe text in"
        )
    job = Job(arguments)
    if job.is_local and job.console.is_terminal:
        job.say(f"Loading {arguments.model.removeprefix('local/')}, on this machine…")
    with job.destination.open() as file, closing(Answers(job)) as answers:
        return (
            _one(job, file, answers) if job.is_single else ManyDocuments(job, file, answers).run()
        )


def _one(job: Job, file: IO[str], answers: Answers) -> Exit:
    arguments = job.arguments
    (document,) = job.documents
    start = job.agent.stream_iterable if arguments.many else job.agent.stream_partial
    source = prompt = None
    try:
        source = job.loader.source(document)
        prompt = job.prompt(source)
        with start(prompt, timeout=arguments.timeout) as stream:
            if job.console.is_terminal:
                watch(stream, job.console)
            result: RunResult[Any] = stream.collect_sync()
    except DripstoneError as error:
        answers.add(document.source, Outcome(0, error=error, prompt=prompt))
        raise
    finally:
        job.say_notes(source)
    records = answers.add(document.source, Outcome(0, result, prompt=prompt))
    if result.usage.cost is not None:
        job.say(f"{spent(result.usage)}.")
    with job.destination.writing():
        if arguments.format or arguments.output or arguments.explode:
            writer = job.writer(file)
            for record in records:
                writer.write(document, *record)
            writer.close()
        else:
            shown = [job.columns.with_evidence(*record) for record in records]
            print(as_json_text(shown if arguments.many else shown[0], indent=2), file=file)
        job.destination.keep(file, complete=True)
    job.missing.save()
    return Exit.OK
