"""What the scheduler knows about a run. The job sees it through `Run`."""

from dataclasses import dataclass, field
from math import ceil, inf
from threading import Lock
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # they load the database layer, which `from cronctl import Run` must not
    from cronctl.runtime.loaded_job import LoadedJob
    from cronctl.runtime.process import SchedulerProcess

LEASE_UNCONFIRMED = "its lease could not be confirmed in time"
LEASE_GONE = "its lease has expired, or was released or taken over"


class LeaseLost(Exception):
    """The run may no longer act: another can start, or already has."""


@dataclass(slots=True)
class RunState:
    process: "SchedulerProcess"
    job: "LoadedJob"
    tick: float  # in epoch seconds, as is `due`
    due: float

    # The lease. A `both` job has none, and keeps these defaults.
    owner: str | None = None
    fence: int = 0
    trusted_until: float = inf  # monotonic
    renewal_is_blocked: bool = False  # the last one found the lease locked

    attempt: int = 1
    makes_up_tick: bool = False  # as a retry or a trigger, so that a due tick waits for it
    stop_reason: str | None = None
    cancelled_by: str | None = None
    keeps_lease: bool = False  # though it was told to stop
    may_still_work: bool = False  # after its end, so its lease is left to expire
    times_out_at: float = inf  # monotonic

    # What the job has reported.
    failed_rows: int = 0
    held_back: bool = False
    error_text: str | None = None  # the first row's error, or why it held back

    open_transactions: int = 0
    transactions_lock: Lock = field(default_factory=Lock)

    def stop(self, reason: str) -> None:
        """There is no way back, and the first reason stays."""
        if not self.stop_reason:
            self.stop_reason = reason

    @property
    def trust_ends(self) -> float:
        return self.process.write_lock.trust_ends(self.trusted_until)

    @property
    def guard_parameters(self) -> dict[str, str]:
        """For the statements of cronctl.db.guard."""
        idle_milliseconds = ceil(self.process.job_timeouts.idle * 1000)
        return {"job": self.job.name, "holder": self.owner or "", "idle": str(idle_milliseconds)}

    def lost_reason(self) -> str | None:
        """Reads the clock itself, so that a process which wakes from a freeze knows at once."""
        if not self.stop_reason and self.process.clock.monotonic() >= self.trust_ends:
            self.stop_reason = LEASE_UNCONFIRMED
        return self.stop_reason

    def check(self) -> None:
        reason = self.lost_reason()
        if reason:
            raise LeaseLost(f"{self.job.name} must stop: {reason}.")
