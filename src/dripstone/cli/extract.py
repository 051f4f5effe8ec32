"""`dripstone extract`: one document as a stream, or many as a batch."""

import json
import sys
from argparse import Namespace
from contextlib import closing
from typing import IO

from dripstone.attempts import spent
from dripstone.cli.exits import Exit, FileError
from dripstone.cli.job import Job
from dripstone.cli.live import watch
from dripstone.cli.many import ManyDocuments
from dripstone.cli.outputs import with_source
from dripstone.errors import ConfigurationError, DripstoneError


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
    ((source, content),) = job.loader.documents(job.files)
    if isinstance(content, DripstoneError):
        raise FileError(f"{source}: {content.cause}", *content.remedies)
    start = job.agent.stream_iterable if arguments.many else job.agent.stream_partial
    with start(job.prompt(content), timeout=arguments.timeout) as stream:
        if job.console.is_terminal:
            watch(stream, job.console)
        result = stream.collect_sync()
    records = job.records(source, result)
    if result.usage.cost is not None:
        job.say(f"{spent(result.usage)}.")
    with job.destination.writing():
        if arguments.format or arguments.output:
            with closing(job.writer(file)) as writer:
                for record in records:
                    writer.write(with_source(source, record))
        else:
            answer = records if arguments.many else records[0]
            print(json.dumps(answer, indent=2, ensure_ascii=False), file=file)
        job.destination.keep(file, complete=True)
    return Exit.OK
