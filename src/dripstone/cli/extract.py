"""`dripstone extract`: one document as a stream, or many as a batch."""

import sys
from argparse import Namespace
from contextlib import closing

from dripstone.cli.answers import Answers
from dripstone.cli.dry_run import dry_run
from dripstone.cli.exits import Exit
from dripstone.cli.job import Job
from dripstone.cli.many import ManyDocuments
from dripstone.cli.one import OneDocument
from dripstone.errors import ConfigurationError


def extract(arguments: Namespace) -> Exit:
    if not arguments.inputs and sys.stdin.isatty():
        raise ConfigurationError(
            "There is nothing to read.", "name a file or a folder", "pipe text in"
        )
    job = Job(arguments)
    if arguments.dry_run:
        return dry_run(job)
    if job.is_local and job.console.is_terminal:
        job.say(f"Loading {arguments.model.removeprefix('local/')}, on this machine…")
    with job.destination.open() as file, closing(Answers(job)) as answers:
        return (OneDocument if job.is_single else ManyDocuments)(job, file, answers).run()
