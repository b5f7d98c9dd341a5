"""`queue list` on a terminal, and the JSON of a queue."""

from cronctl.bullmq.drift import schedule_words
from cronctl.bullmq.stored import Queue, ScheduleState, Snapshot, StoredSchedule
from cronctl.output.table import print_table
from cronctl.output.terminal import Style, Styled, say
from cronctl.text.words import plural

STYLES: dict[ScheduleState, Style] = {
    ScheduleState.OVERDUE: "red",
    ScheduleState.STALLED: "red",
    ScheduleState.ENDED: "dim",
}


def queues_json(snapshot: Snapshot) -> list[dict[str, object]]:
    return [
        {
            "name": queue.name,
            "exists": queue.exists,
            "paused": queue.paused,
            "waiting": queue.waiting,
            "active": queue.active,
            "failed": queue.failed,
            "schedulers": [_schedule_json(stored) for stored in _schedules_on(queue, snapshot)],
            "failures": queue.failures,
        }
        for queue in snapshot.queues
    ]


def _schedule_json(stored: StoredSchedule) -> dict[str, object]:
    return {
        "key": stored.key,
        "name": stored.task,
        "legacy": stored.has_generated_key,
        "cron": stored.cron,
        "every_seconds": stored.every_seconds,
        "timezone": stored.timezone,
        "next": stored.next_run,
        "state": stored.state,
    }


def print_queues(snapshot: Snapshot, prefix: str) -> None:
    say(Styled(f"{snapshot.place} at {snapshot.now.isoformat()}", "dim"))
    for queue in snapshot.queues:
        print()
        if queue.exists:
            _print_queue(queue, _schedules_on(queue, snapshot))
        else:
            say(Styled(queue.name, "bold"), ": ", Styled(f"not in this Redis under the prefix {prefix}", "yellow"))


def _print_queue(queue: Queue, schedules: list[StoredSchedule]) -> None:
    paused = Styled("paused, " if queue.paused else "", "red")
    counts = f"{plural(len(schedules), 'schedule')}, {queue.waiting} waiting, {queue.active} active"
    say(Styled(queue.name, "bold"), ": ", paused, f"{counts}, {queue.failed} failed")
    if schedules:
        print_table(("JOB", "SCHEDULE", "NEXT RUN", "STATE"), [_row(one) for one in schedules], prose=("SCHEDULE",))
    if queue.failures:
        print()
        failures = [(job.name or job.id, job.at.isoformat(), job.summary) for job in queue.failures]
        print_table(("FAILED JOB", "AT", "ERROR"), failures, prose=("ERROR",))


def _row(stored: StoredSchedule) -> tuple[str, str, str, Styled | None]:
    words = schedule_words(stored)
    if stored.timezone:
        words += f" {stored.timezone}"
    state = Styled(stored.state, STYLES[stored.state]) if stored.state in STYLES else None
    return stored.name, words, stored.next_run.isoformat(), state


def _schedules_on(queue: Queue, snapshot: Snapshot) -> list[StoredSchedule]:
    return [stored for stored in snapshot.schedules if stored.queue == queue.name]
