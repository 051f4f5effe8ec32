"""`dripstone extract`: one document as a stream, or many as a batch."""

import hashlib
import json
import os
import sys
from argparse import Namespace
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import IO

from dripstone.batch.bar import Bar
from dripstone.batch.outcomes import Progress
from dripstone.cli.exits import Exit, FileError, exit_for, explain
from dripstone.cli.job import Job
from dripstone.cli.live import watch
from dripstone.cli.outputs import Writer, with_source
from dripstone.errors import ConfigurationError, DripstoneError
from dripstone.messages import Prompt

_RESUME = "Run the same command again to resume: finished documents are kept in {}"


def extract(arguments: Namespace) -> Exit:
    if not arguments.inputs and sys.stdin.isatty():
        raise ConfigurationError("Name a file or a folder to read, or pipe text in.")
    job = Job(arguments)
    if job.is_local and job.console.is_terminal:
        job.say(f"Loading {arguments.model.removeprefix('local/')}, on this machine…")
    with job.destination.open() as file:
        return _one(job, file) if job.is_single else _all(job, file)


def _one(job: Job, file: IO[str]) -> Exit:
    arguments = job.arguments
    ((source, content),) = job.loader.documents(job.files)
    if isinstance(content, DripstoneError):
        raise FileError(f"{source}: {content}")
    start = job.agent.stream_iterable if arguments.many else job.agent.stream_partial
    with start(job.prompt(content), timeout=arguments.timeout) as stream:
        if job.console.is_terminal:
            watch(stream, job.console)
        records = job.records(source, stream.collect_sync())
    if arguments.format or arguments.output:
        with closing(job.writer(file)) as writer:
            for record in records:
                writer.write(with_source(source, record))
    else:
        answer = records if arguments.many else records[0]
        print(json.dumps(answer, indent=2, ensure_ascii=False), file=file)
    job.destination.keep(complete=True)
    return Exit.OK


def _all(job: Job, file: IO[str]) -> Exit:
    arguments, writer = job.arguments, job.writer(file)
    journal = Path(arguments.journal) if arguments.journal else _own_journal(job)
    try:
        progress, last_failure = _run_batch(job, journal, writer)
    finally:
        if writer.count:
            writer.close()
    done, failed = progress.done, progress.failed
    if not done:
        raise FileError("The table has no rows below its header.")
    job.say(f"{done - failed} of {done} documents done, {progress.usage.total:,} tokens used.")
    if failed == done:
        return last_failure
    if not writer.count:
        writer.close()
    target = job.destination.keep(complete=not failed)
    if target != job.destination.path:
        job.say(f"{arguments.output} is unchanged. The accepted records are in {target}.")
    if failed:
        job.say(_RESUME.format(journal))
    elif not arguments.journal:
        journal.unlink()
    return Exit.SOME_FAILED if failed else Exit.OK


def _run_batch(job: Job, journal: Path, writer: Writer) -> tuple[Progress, Exit]:
    arguments, last_failure = job.arguments, Exit.OK
    sources: deque[str] = deque()

    def prompts() -> Iterator[Prompt | Exception]:
        for source, content in job.loader.documents(job.files):
            sources.append(source)
            yield content if isinstance(content, Exception) else job.prompt(content)

    usual = 1 if job.is_local else 8
    batch = job.agent.map(
        prompts(),
        many=bool(arguments.many),
        concurrency=usual if arguments.concurrency is None else arguments.concurrency,
        journal=journal,
        timeout=arguments.timeout,
        requests_per_minute=arguments.requests_per_minute,
        tokens_per_minute=arguments.tokens_per_minute,
        max_total_tokens=arguments.max_total_tokens,
    )
    try:
        with closing(Bar(_count(job), job.console)) as bar, batch:
            for outcome in batch:
                source = sources.popleft()
                if outcome.error:
                    last_failure = exit_for(outcome.error)
                    job.say(f"{source}: {explain(outcome.error)}")
                for record in job.records(source, outcome.result) if outcome.result else ():
                    writer.write(with_source(source, record))
                writer.file.flush()
                bar(batch.progress)
    except (DripstoneError, KeyboardInterrupt) as error:
        if batch.progress.done or isinstance(error, KeyboardInterrupt):
            error.add_note(_RESUME.format(journal))
        raise
    return batch.progress, last_failure


def _own_journal(job: Job) -> Path:
    """Kept until a run has no failures, so that no interruption loses what was paid for."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "dripstone")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    identity = [os.getcwd(), job.inputs, job.arguments.schema, job.arguments.output]
    return folder / f"{hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]}.journal"


def _count(job: Job) -> int | None:
    if not job.arguments.column:
        return len(job.files)
    rereadable = job.console.is_terminal and all(map(os.path.isfile, job.files))
    return sum(1 for _ in job.loader.documents(job.files)) if rereadable else None
