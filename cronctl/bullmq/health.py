"""What is wrong with a queue, whatever the source says."""

from collections.abc import Iterator

from cronctl.bullmq.rules import ABSENT, FAILED, OVERDUE, PAUSED
from cronctl.bullmq.snapshot import Queue, Snapshot, State
from cronctl.findings import Finding
from cronctl.text.words import plural


def health(snapshot: Snapshot) -> Iterator[Finding]:
    for queue in snapshot.queues:
        if not queue.exists:
            yield ABSENT.finding(
                f"Redis has no queue {queue.name}",
                detail=f"nothing is under {snapshot.prefix}:{queue.name} at {snapshot.redis}",
                help="check the queue's name, --prefix and the database number",
                subject=queue.name,
            )
        if queue.paused:
            message = f"{queue.name} is paused, so none of its jobs run"
            yield PAUSED.finding(message, help="resume it in bull-board, or with Queue.resume()", subject=queue.name)
        yield from _overdue(queue)
        if queue.failures:
            yield FAILED.finding(
                f"{queue.name} holds {plural(queue.failed, 'failed job')}",
                detail="\n".join(f"{job.at.isoformat()} {job.name or job.id}: {job.summary}" for job in queue.failures),
                subject=queue.name,
            )


def _overdue(queue: Queue) -> Iterator[Finding]:
    late = [scheduler for scheduler in queue.schedulers if scheduler.state is State.OVERDUE]
    if late and not queue.paused:
        cause = "its workers are busy or stuck" if queue.active else "nothing consumes it"
        yield OVERDUE.finding(
            f"{queue.name} has {plural(len(late), 'schedule')} overdue: {cause}",
            detail="\n".join(f"{scheduler.label} was due at {scheduler.next.isoformat()}" for scheduler in late),
            help=f"look at its {plural(queue.active, 'active job')}"
            if queue.active
            else "start a worker for this queue",
            subject=queue.name,
        )
    for scheduler in queue.schedulers:
        if scheduler.state is State.STALLED:
            yield OVERDUE.finding(
                f"{scheduler.label} on {queue.name} has stopped",
                detail=f"it was due at {scheduler.next.isoformat()}, and no job waits to schedule the next run",
                help="restart the process that registers it",
                subject=scheduler.label,
            )
