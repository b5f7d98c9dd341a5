"""`queue list` on a terminal, and the JSON of a queue."""

from datetime import datetime

from cronctl.backends.snapshot import Queue, ScheduleState, Snapshot, StoredSchedule
from cronctl.operate.drift import schedule_words
from cronctl.output.table import print_table
from cronctl.output.terminal import Style, Styled, say
from cronctl.text.words import format_relative, format_time, plural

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
            "schedulers": [_schedule_json(stored) for stored in snapshot.schedules_on(queue)],
            "failures": queue.failures,
        }
        for queue in snapshot.queues or ()
    ]


def _schedule_json(stored: StoredSchedule) -> dict[str, object]:
    return {
        "key": stored.key,
        "name": stored.task,
        "legacy": stored.key != stored.name,
        "cron": stored.cron,
        "every_seconds": stored.every_seconds,
        "timezone": stored.timezone,
        "next": stored.next_run,
        "state": stored.state,
    }


def print_queues(snapshot: Snapshot, location: str, prefix: str) -> None:
    say(Styled(f"{location} at {format_time(snapshot.at)}", "dim"))
    for queue in snapshot.queues or ():
        print()
        if queue.exists:
            _print_queue(queue, snapshot.schedules_on(queue), snapshot.at)
        else:
            say(Styled(queue.name, "bold"), ": ", Styled(f"not in this Redis under the prefix {prefix}", "yellow"))


def _print_queue(queue: Queue, schedules: list[StoredSchedule], now: datetime) -> None:
    paused = Styled("paused, " if queue.paused else "", "red")
    counts = f"{plural(len(schedules), 'schedule')}, {queue.waiting} waiting, {queue.active} active"
    say(Styled(queue.name, "bold"), ": ", paused, f"{counts}, {queue.failed} failed")
    if schedules:
        print_table(
            ("JOB", "SCHEDULE", "NEXT RUN", "STATE"), [_row(one, now) for one in schedules], prose=("SCHEDULE",)
        )
    if queue.failures:
        print()
        failures = [
            (job.name or job.id, format_relative(job.at, now), format_time(job.at), job.summary)
            for job in queue.failures
        ]
        print_table(("FAILED JOB", "WHEN", "AT", "ERROR"), failures, prose=("ERROR",))


def _row(stored: StoredSchedule, now: datetime) -> tuple[str, str, str | None, Styled | None]:
    words = schedule_words(stored)
    if stored.timezone:
        words += f" {stored.timezone}"
    next_run = format_relative(stored.next_run, now) if stored.next_run else None
    state = None
    if stored.state in STYLES:
        state = Styled(stored.state, STYLES[stored.state])
    return stored.name, words, next_run, state
