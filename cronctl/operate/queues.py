"""What is wrong with a store's queues and their schedules, whatever the source says."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import datetime

from cronctl import rules
from cronctl.backends.snapshot import Queue, ScheduleState, Snapshot, StoredSchedule
from cronctl.findings import Finding
from cronctl.text.words import format_moment, plural

IF_STALLED = "restart the process that registers it, or remove it if it has reached its limit"


def check_queues(snapshot: Snapshot, *, store: str) -> Iterator[Finding]:
    for queue in snapshot.queues or ():
        yield from _check_queue(queue, snapshot.schedules_on(queue), store, snapshot.at)
    for stored in snapshot.schedules or ():
        if stored.state is ScheduleState.STALLED and stored.next_run:
            due = format_moment(stored.next_run, snapshot.at)
            yield rules.OVERDUE_SCHEDULE.finding(
                f"{stored.name} on {stored.lane or store} has stopped",
                detail=f"it was due at {due}, and no job waits to schedule the next run",
                help=IF_STALLED,
                subject=stored.name,
            )


def _check_queue(queue: Queue, schedules: Sequence[StoredSchedule], store: str, now: datetime) -> Iterator[Finding]:
    overdue = [stored for stored in schedules if stored.state is ScheduleState.OVERDUE]
    if queue.paused:
        yield rules.PAUSED_QUEUE.finding(
            f"{queue.name} is paused, so none of its jobs run",
            help=f"resume it with `cronctl switch enable --queue {shlex.quote(queue.name)}`",
            subject=queue.name,
        )
    elif overdue:
        yield _overdue(queue, overdue, now)
    yield from check_contents(queue, store=store)


def check_contents(queue: Queue, *, store: str) -> Iterator[Finding]:
    if not queue.exists:
        yield rules.ABSENT_QUEUE.finding(
            f"{store} has no queue {queue.name}",
            detail=f"nothing is under {queue.location}",
            help="check the queue's name, --prefix and the database number",
            subject=queue.name,
        )
    if queue.failures:
        yield rules.FAILED_JOBS.finding(
            f"{queue.name} holds {plural(queue.failed, 'failed job')}",
            detail="\n".join(f"{job.at.isoformat()} {job.name or job.id}: {job.summary}" for job in queue.failures),
            subject=queue.name,
        )


def why_overdue(queue: Queue) -> tuple[str, str]:
    """The cause, and the next step."""
    if queue.active:
        return "its workers are busy or stuck", f"look at its {plural(queue.active, 'active job')}"
    return "nothing consumes it", "start a worker for this queue"


def _overdue(queue: Queue, overdue: Sequence[StoredSchedule], now: datetime) -> Finding:
    cause, help = why_overdue(queue)
    lines = [f"{one.name} was due at {format_moment(one.next_run, now)}" for one in overdue if one.next_run]
    return rules.OVERDUE_SCHEDULE.finding(
        f"{queue.name} has {plural(len(overdue), 'schedule')} overdue: {cause}",
        detail="\n".join(lines),
        help=help,
        subject=queue.name,
    )
