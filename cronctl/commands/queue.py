from typing import Annotated

import typer

from cronctl.bullmq import RULES, take_snapshot
from cronctl.bullmq.drift import declared_jobs, drift
from cronctl.bullmq.health import health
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
from cronctl.output.json import print_json
from cronctl.output.queues import print_queues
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
    jobs = [] if queues else declared_jobs(project.inventory_at_hand)
    snapshot = take_snapshot(project.config, jobs, redis, prefix, queues or ())
    if format is Format.JSON:
        print_json(snapshot)
    else:
        print_queues(snapshot)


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
    jobs, complete = declared_jobs(inventory), bool(inventory and inventory.complete)
    snapshot = take_snapshot(project.config, jobs, redis, prefix, queues or ())
    if not inventory:
        complain(
            "warning", "No jobs were found, so Redis was not held against the source. Give --source or --inventory."
        )
    report(
        [*health(snapshot), *drift(snapshot, jobs, all_read=complete)],
        RULES,
        project.config,
        format,
        strict=strict,
        root=project.root,
        comments=inventory.comments if inventory else (),
        checked=f"{plural(len(snapshot.queues), 'queue')} at {snapshot.redis}",
        extra={"queues": snapshot.queues},
        complete=complete,
    )
