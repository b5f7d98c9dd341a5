import os
from collections.abc import Sequence
from typing import Annotated

import typer

from cronctl import rules
from cronctl.backends.bullmq import BullMQ
from cronctl.backends.target import RedisTarget
from cronctl.commands.findings import report
from cronctl.commands.options import (
    FindingsFormat,
    FindingsFormatOption,
    Format,
    FormatOption,
    InventoryOption,
    SourceOption,
    StrictOption,
    new_app,
)
from cronctl.commands.project import Project
from cronctl.config import Config
from cronctl.errors import CronctlError
from cronctl.jobs import Job
from cronctl.operate.drift import find_drift
from cronctl.operate.queues import check_queues
from cronctl.output.json import print_json
from cronctl.output.queues import print_queues, queues_json
from cronctl.output.terminal import complain
from cronctl.text.words import plural

app = new_app("Read BullMQ's schedules in Redis, and check them.", 'cronctl queue check --redis "$REDIS_URL"')

RedisOption = Annotated[
    str | None,
    typer.Option("--redis", metavar="URL", help="BullMQ's Redis. By default CRONCTL_REDIS_URL, else cronctl.yaml's."),
]
QueueOption = Annotated[
    list[str] | None,
    typer.Option("--queue", metavar="NAME", help="Repeatable. By default those of the source and cronctl.yaml."),
]
PrefixOption = Annotated[
    str | None,
    typer.Option("--prefix", metavar="TEXT", help="BullMQ's key prefix. By default cronctl.yaml's, else bull."),
]


@app.command("list", epilog='Example: cronctl queue list --redis "$REDIS_URL" --queue scheduled-jobs')
def list_command(
    redis: RedisOption = None,
    queues: QueueOption = None,
    prefix: PrefixOption = None,
    source: SourceOption = None,
    saved: InventoryOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """List each queue's schedules, their next runs and the latest failures."""
    project = Project(source, saved)
    jobs: Sequence[Job] = ()
    if not queues and project.inventory_at_hand:  # the source is read only to find the queues
        jobs = project.inventory_at_hand.jobs
    backend = _backend(project.config, jobs, redis, prefix, queues or ())
    snapshot = backend.snapshot()
    if format is Format.JSON:
        where = {"redis": backend.location, "prefix": backend.prefix, "now": snapshot.at}
        print_json(where | {"queues": queues_json(snapshot)})
    else:
        print_queues(snapshot, backend.location, backend.prefix)


@app.command("check", epilog='Example: cronctl queue check --redis "$REDIS_URL" --source apps/api')
def check_command(
    redis: RedisOption = None,
    queues: QueueOption = None,
    prefix: PrefixOption = None,
    source: SourceOption = None,
    saved: InventoryOption = None,
    strict: StrictOption = False,
    format: FindingsFormatOption = FindingsFormat.TEXT,
) -> None:
    """Hold the schedules in Redis against the source."""
    project = Project(source, saved)
    inventory = project.inventory_at_hand
    jobs = inventory.jobs if inventory else ()
    complete = inventory is not None and inventory.complete
    backend = _backend(project.config, jobs, redis, prefix, queues or ())
    snapshot = backend.snapshot()
    if not inventory:
        complain(
            "warning", "No jobs were found, so Redis was not held against the source. Give --source or --inventory."
        )
    findings = list(check_queues(snapshot, store="Redis"))
    findings += find_drift(snapshot, jobs, backend.owns, store="Redis", all_read=complete)
    report(
        findings,
        rules.QUEUE,
        project.config,
        format,
        strict=strict,
        root=project.root,
        comments=inventory.comments if inventory else (),
        checked=f"{plural(len(backend.queues), 'queue')} at {backend.location}",
        extra={"queues": queues_json(snapshot)},
        complete=complete,
    )


def _backend(config: Config, jobs: Sequence[Job], url: str | None, prefix: str | None, queues: Sequence[str]) -> BullMQ:
    """The options come first, then the environment, cronctl.yaml and the source."""
    if url is not None and not url.strip():  # usually an unset shell variable, and the next choice is another Redis
        raise CronctlError("--redis is empty. Give it a Redis URL, or leave it out.")
    url = url or os.environ.get("CRONCTL_REDIS_URL") or config.queues.redis
    if not url:
        raise CronctlError("No Redis is named. Give --redis, or set CRONCTL_REDIS_URL or queues.redis in cronctl.yaml.")
    in_source = [job.lane for job in jobs if job.lane and job.registered is not False and BullMQ.owns(job)]
    names = sorted(set(queues or [*config.queues.names, *in_source]))
    if not names:
        raise CronctlError("The source names no BullMQ queue. Give --queue, or set queues.names in cronctl.yaml.")
    return BullMQ(RedisTarget(url, prefix or config.queues.prefix, names), config.queues.grace)
