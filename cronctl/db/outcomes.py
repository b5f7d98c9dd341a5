"""The words that the scheduler's tables hold. They are stored, so a value never changes its meaning."""

from enum import StrEnum


class ProcessKind(StrEnum):
    """What started a process."""

    SCHEDULER = "scheduler"
    ONCE = "once"
    EXEC = "exec"


class ClaimVerdict(StrEnum):
    """The database's answer to a claim. The first five use the tick up."""

    STARTED = "started"
    DISABLED = "disabled"  # skipped for a kill switch
    HELD = "held"  # skipped, as an earlier run is still going
    DOUBLED = "doubled"  # skipped, as its period has had its run under the schedule before
    MISSED = "missed"  # too old to be caught up
    TAKEN = "taken"  # another claim has used this tick, or a later one
    PAST = "past"  # it was due before the job was declared, rescheduled or enabled again
    OTHER_SCHEDULE = "other_schedule"  # another release's schedule holds
    FORGOTTEN = "forgotten"  # a tick so old that the records no longer say whether it ran
    EARLY = "early"  # not due yet by the database's clock: ask again
    BUSY = "busy"  # the job's row or its lease is locked, or another tick is being made up: ask again
    UNREGISTERED = "unregistered"  # the job has no row

    @property
    def is_skip(self) -> bool:
        return self in (ClaimVerdict.DISABLED, ClaimVerdict.HELD, ClaimVerdict.DOUBLED)


class GapReason(StrEnum):
    """Why a stretch of ticks did not run. The first four are the verdicts of those names."""

    MISSED = "missed"
    DISABLED = "disabled"
    HELD = "held"
    DOUBLED = "doubled"
    ENVIRONMENT = "environment"  # switched off by the variable that lists disabled flags
    RESCHEDULED = "rescheduled"  # a change of schedule left its period without a run
    UNDEPLOYED = "undeployed"  # the release that was running did not have the job

    @property
    def outcome(self) -> "Outcome":
        if self in (GapReason.MISSED, GapReason.RESCHEDULED, GapReason.UNDEPLOYED):
            return Outcome.MISSED
        return Outcome.SKIPPED


class RequestAction(StrEnum):
    TRIGGER = "trigger"
    CANCEL = "cancel"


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
    CANCELLED = "cancelled"  # by a person
    ENDED = "ended"  # only its lease was seen, so nobody knows how it went
    MISSED = "missed"  # a tick that should have run, and did not
    SKIPPED = "skipped"  # a tick that was not to run

    @property
    def did_its_work(self) -> bool:
        return self in (Outcome.SUCCEEDED, Outcome.OVERRUN)

    @property
    def is_failure(self) -> bool:
        return not self.did_its_work and self not in (
            Outcome.RUNNING,
            Outcome.CANCELLED,
            Outcome.SKIPPED,
            Outcome.ENDED,
        )


# As they are stored, for queries.
SUCCESSES = [outcome.value for outcome in Outcome if outcome.did_its_work]
FAILURES = [outcome.value for outcome in Outcome if outcome.is_failure]
