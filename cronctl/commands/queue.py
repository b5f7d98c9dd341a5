from cronctl import rules
from cronctl.backends.bullmq import BullMQ
from cronctl.backends.snapshot import Part
from cronctl.commands.findings import report
from cronctl.commands.options import (
    FindingsFormat,
    FindingsFormatOption,
    Format,
    FormatOption,
    InventoryOption,
    PrefixOption,
    QueueOption,
    RedisOption,
    SourceOption,
    StrictOption,
    new_app,
)
from cronctl.commands.project import Project
from cronctl.commands.stores import NamedStores
from cronctl.errors import CronctlError
from cronctl.operate.drift import find_drift
from cronctl.operate.queues import check_queues
from cronctl.output.json import print_json
from cronctl.output.queues import print_queues, queues_json
from cronctl.output.terminal import complain
from cronctl.text.words import plural

app = new_app("Read BullMQ's schedules in Redis, and check them.", 'cronctl queue check --redis "$REDIS_URL"')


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
    project = Project(source, saved, jobs_only=True)
    backend = _backend(NamedStores(project, redis=redis, queues=queues or (), prefix=prefix))
    snapshot = backend.snapshot(Part.SCHEDULES)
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
    """Compare the schedules in Redis with the source."""
    project = Project(source, saved)
    inventory = project.inventory_at_hand
    jobs = inventory.jobs if inventory else ()
    complete = inventory is not None and inventory.complete
    backend = _backend(NamedStores(project, redis=redis, queues=queues or (), prefix=prefix))
    snapshot = backend.snapshot(Part.SCHEDULES)
    if not inventory:
        complain(
            "warning", "No jobs were found, so Redis was not compared with the source. Give --source or --inventory."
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


def _backend(named: NamedStores) -> BullMQ:
    settings = named.project.config.queues
    target = named.redis_target
    if target is None:
        raise CronctlError("No Redis is named. Give --redis, or set CRONCTL_REDIS_URL or queues.redis in cronctl.yaml.")
    if not target.queues:
        raise CronctlError("The source names no BullMQ queue. Give --queue, or set queues.names in cronctl.yaml.")
    return BullMQ(target, settings.grace)
