"""What is wrong with a store's queues and schedules, whatever the source says."""

from collections.abc import Iterator

from cronctl import rules
from cronctl.bullmq.stored import Queue, ScheduleState, Snapshot, StoredSchedule
from cronctl.findings import Finding
from cronctl.text.words import plural


def health(snapshot: Snapshot) -> Iterator[Finding]:
    overdue = [stored for stored in snapshot.schedules if stored.state is ScheduleState.OVERDUE]
    for queue in snapshot.queues:
        yield from _check_queue(snapshot.store, queue, [stored for stored in overdue if stored.queue == queue.name])

    without_queue = [stored for stored in overdue if stored.queue is None]
    if without_queue:
        yield _overdue(snapshot.store, without_queue, "no scheduler has started them", "check that one is running")

    for stored in snapshot.schedules:
        if stored.state is ScheduleState.STALLED:
            yield rules.OVERDUE_SCHEDULE.finding(
                f"{stored.name} on {stored.queue or snapshot.store} has stopped",
                detail=f"it was due at {stored.next_run.isoformat()}, and no job waits to schedule the next run",
                help="restart the process that registers it",
                subject=stored.name,
            )


def _check_queue(store: str, queue: Queue, overdue: list[StoredSchedule]) -> Iterator[Finding]:
    if not queue.exists:
        yield rules.ABSENT_QUEUE.finding(
            f"{store} has no queue {queue.name}",
            detail=f"nothing is under {queue.location}",
            help="check the queue's name, --prefix and the database number",
            subject=queue.name,
        )
    if queue.paused:
        yield rules.PAUSED_QUEUE.finding(
            f"{queue.name} is paused, so none of its jobs run",
            help="resume it in bull-board, or with Queue.resume()",
            subject=queue.name,
        )
    elif overdue and queue.active:
        help = f"look at its {plural(queue.active, 'active job')}"
        yield _overdue(queue.name, overdue, "its workers are busy or stuck", help)
    elif overdue:
        yield _overdue(queue.name, overdue, "nothing consumes it", "start a worker for this queue")
    if queue.failures:
        yield rules.FAILED_JOBS.finding(
            f"{queue.name} holds {plural(queue.failed, 'failed job')}",
            detail="\n".join(f"{job.at.isoformat()} {job.name or job.id}: {job.summary}" for job in queue.failures),
            subject=queue.name,
        )


def _overdue(subject: str, overdue: list[StoredSchedule], cause: str, help: str) -> Finding:
    return rules.OVERDUE_SCHEDULE.finding(
        f"{subject} has {plural(len(overdue), 'schedule')} overdue: {cause}",
        detail="\n".join(f"{stored.name} was due at {stored.next_run.isoformat()}" for stored in overdue),
        help=help,
        subject=subject,
    )
