"""`dripstone extract`: one document as a stream, or many as a batch."""

import sys
from argparse import Namespace
from contextlib import closing

from dripstone.cli.answers import Answers
from dripstone.cli.exits import Exit, say
from dripstone.cli.job import Job
from dripstone.cli.one import OneDocument
from dripstone.errors import ConfigurationError


def extract(arguments: Namespace) -> Exit:
    if not arguments.inputs and sys.stdin.isatty():
        raise ConfigurationError(
            "There is nothing to read.", "name a file or a folder", "pipe text in"
        )
    job = Job(arguments)
    if arguments.dry_run:
        from dripstone.cli.dry_run import dry_run

        return dry_run(job)
    if job.is_local and job.terminal:
        say(f"Loading {arguments.model.removeprefix('local/')}, on this machine…")
    with job.destination.open() as file, closing(Answers(job)) as answers:
        if job.is_single:
            return OneDocument(job, file, answers).run()
        from dripstone.cli.many import ManyDocuments  # its progress bar loads Rich

        return ManyDocuments(job, file, answers).run()
