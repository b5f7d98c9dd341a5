"""`queue list` on a terminal."""

from cronctl.bullmq.drift import schedule_words
from cronctl.bullmq.snapshot import Queue, Snapshot, State
from cronctl.output.table import print_table
from cronctl.output.terminal import Style, Styled, say
from cronctl.text.words import plural

STYLES: dict[State, Style] = {State.OVERDUE: "red", State.STALLED: "red", State.ENDED: "dim"}


def print_queues(snapshot: Snapshot) -> None:
    say(Styled(f"{snapshot.redis} at {snapshot.now.isoformat()}", "dim"))
    for queue in snapshot.queues:
        print()
        if queue.exists:
            _print_queue(queue)
        else:
            say(
                Styled(queue.name, "bold"),
                ": ",
                Styled(f"not in this Redis under the prefix {snapshot.prefix}", "yellow"),
            )


def _print_queue(queue: Queue) -> None:
    counts = f"{plural(len(queue.schedulers), 'schedule')}, {queue.waiting} waiting, {queue.active} active"
    say(Styled(queue.name, "bold"), ": ", Styled("paused, " * queue.paused, "red"), f"{counts}, {queue.failed} failed")
    if queue.schedulers:
        rows = [
            (
                scheduler.label,
                " ".join(filter(None, (schedule_words(scheduler), scheduler.timezone))),
                scheduler.next.isoformat(),
                Styled(scheduler.state, STYLES[scheduler.state]) if scheduler.state in STYLES else None,
            )
            for scheduler in queue.schedulers
        ]
        print_table(("JOB", "SCHEDULE", "NEXT RUN", "STATE"), rows, prose=("SCHEDULE",))
    if queue.failures:
        print()
        failures = [(failure.name or failure.id, failure.at.isoformat(), failure.summary) for failure in queue.failures]
        print_table(("FAILED JOB", "AT", "ERROR"), failures, prose=("ERROR",))
