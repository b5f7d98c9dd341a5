"""The words that the scheduler's tables hold. They are stored, so a value never changes its meaning."""

from enum import StrEnum


class ProcessKind(StrEnum):
    """What started a process."""

    SCHEDULER = "scheduler"
    ONCE = "once"
    EXEC = "exec"


class ClaimVerdict(StrEnum):
    """The database's answer to a claim. The first three use the tick up, and are stored with it."""

    STARTED = "started"
    DISABLED = "disabled"  # skipped for a kill switch
    HELD = "held"  # skipped, as an earlier run is still going
    TAKEN = "taken"  # another claim has used this tick, or a later one
    PAST = "past"  # it was due before the job was declared, rescheduled or enabled again
    EARLY = "early"  # not due yet by the database's clock: ask again
    BUSY = "busy"  # another transaction has the job's row or its lease locked: ask again
    UNREGISTERED = "unregistered"  # the job has no row


class Outcome(StrEnum):
    RUNNING = "running"  # or killed, which shows once its lease is gone
    SUCCEEDED = "succeeded"
    OVERRUN = "overrun"  # ended well, past its timeout
    PARTIAL = "partial"  # some rows failed
    HELD_BACK = "held_back"  # had work, and did none of it
    FAILED = "failed"
    TIMED_OUT = "timed_out"  # cancelled at its timeout
    LOST = "lost"  # lost its lease, or its process
    INTERRUPTED = "interrupted"  # still going when a shutdown stopped waiting

    @property
    def did_its_work(self) -> bool:
        return self in (Outcome.SUCCEEDED, Outcome.OVERRUN)

    @property
    def is_failure(self) -> bool:
        return not self.did_its_work and self not in (Outcome.RUNNING, Outcome.INTERRUPTED)


# As they are stored, for queries.
SUCCESSES = [outcome.value for outcome in Outcome if outcome.did_its_work]
FAILURES = [outcome.value for outcome in Outcome if outcome.is_failure]
