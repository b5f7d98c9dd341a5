"""What a job is given, and can ask, while it runs."""

from dataclasses import dataclass, field
from datetime import datetime
from math import inf
from operator import index
from threading import Lock
from typing import TYPE_CHECKING

from cronctl.runtime.log import describe_error

if TYPE_CHECKING:
    from cronctl.config import Config
    from cronctl.db.database import Database
    from cronctl.runtime.bound import BoundJob
    from cronctl.runtime.process import Process
    from cronctl.runtime.transaction import Transaction

UNCONFIRMED = "its lease could not be confirmed in time"
GONE = "its lease has expired, or was released or taken over"


class LeaseLost(Exception):
    """The run may no longer act: another can start, or already has."""


@dataclass(slots=True)
class Standing:
    """The scheduler's side of a run. Times are monotonic."""

    process: "Process"
    owner: str | None = None  # none for a job without a lease
    fence: int = 0
    trusted_until: float = inf
    revoked: str | None = None  # why it must stop; once set, it stays
    renewal_waits: bool = False  # the last one found the lease locked
    times_out_at: float = inf
    failed_rows: int = 0
    held_back: bool = False
    remark: str | None = None  # the first row's error, or why it held back
    transactions: int = 0  # open now
    lock: Lock = field(default_factory=Lock)

    def why_lost(self) -> str | None:
        """Reads the clock itself, so that a process which wakes from a freeze knows at once."""
        if not self.revoked and self.process.clock.monotonic() >= self.trusted_until:
            self.revoked = UNCONFIRMED
        return self.revoked


class Run:
    """One run of a job."""

    __slots__ = ("_standing", "_tick", "job")

    def __init__(self, job: "BoundJob", tick: float, standing: Standing) -> None:
        self.job, self._tick, self._standing = job, tick, standing

    def __repr__(self) -> str:
        return f"<Run {self.name} at {self.tick.isoformat()}, fence {self.fence}>"

    @property
    def name(self) -> str:
        return self.job.name

    @property
    def tick(self) -> datetime:
        """The scheduled time, in the job's zone and without its spread. For a run by hand, when it was asked for."""
        return datetime.fromtimestamp(self._tick, self.job.zone)

    @property
    def fence(self) -> int:
        """Higher than that of every earlier run of this job. A `both` job has no lease, and gets 0."""
        return self._standing.fence

    @property
    def lost(self) -> bool:
        """Whether the run must stop, because its lease cannot be relied on. False is no proof of holding it."""
        return self._standing.why_lost() is not None

    @property
    def overrun(self) -> bool:
        """Whether it is past its timeout."""
        return self._standing.process.clock.monotonic() >= self._standing.times_out_at

    @property
    def stopping(self) -> bool:
        """Whether the process is shutting down, and will wait only for its grace period."""
        return self._standing.process.stopping

    @property
    def config(self) -> "Config":
        return self._standing.process.config

    @property
    def database(self) -> "Database":
        """The scheduler's store. Only what goes through `transaction()` is fenced."""
        return self._standing.process.database

    def check(self) -> None:
        """Raises LeaseLost if the run is `lost`. It asks no database, so call it as often as you like."""
        if reason := self._standing.why_lost():
            raise LeaseLost(f"{self.name} must stop: {reason}.")

    def transaction(self) -> "Transaction":
        """A transaction on the scheduler's database that commits only while this run holds its lease.

        Use `with` in a sync job, and `async with` in an async one. It raises LeaseLost in place of committing.
        """
        from cronctl.runtime.transaction import Transaction

        return Transaction(self, self._standing)

    def row_failed(self, error: BaseException | str | None = None, count: int = 1) -> None:
        """Says that some of the work failed. The run is recorded as `partial`, with the first error."""
        if not 0 <= (count := index(count)) < 2**40:
            raise ValueError(f"{count} is no number of rows.")
        self._standing.failed_rows += count
        if count and error is not None:
            self._standing.remark = self._standing.remark or describe_error(error)

    def hold_back(self, reason: str) -> None:
        """Says that there was work, and none of it was done. The run is recorded as `held_back`."""
        self._standing.held_back = True
        self._standing.remark = self._standing.remark or describe_error(reason)
