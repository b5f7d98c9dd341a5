"""What a job is given, and can ask, while it runs."""

from datetime import datetime
from operator import index
from typing import TYPE_CHECKING, Any

from cronctl.runtime.log import describe_error
from cronctl.runtime.run_state import RunState

if TYPE_CHECKING:
    from cronctl.config import Config
    from cronctl.db.database import Database
    from cronctl.runtime.transaction import FencedTransaction

MAX_FAILED_ROWS = 2**40


class Run:
    """One run of a job."""

    __slots__ = ("job", "state")

    def __init__(self, state: RunState) -> None:
        self.state = state  # the scheduler's own, and no part of the API
        self.job = state.job

    def __repr__(self) -> str:
        return f"<Run {self.name} at {self.tick.isoformat()}, fence {self.fence}>"

    @property
    def name(self) -> str:
        return self.job.name

    @property
    def tick(self) -> datetime:
        """The scheduled time, in the job's zone and without its spread. For a run by hand, when it was asked for."""
        return datetime.fromtimestamp(self.state.tick, self.job.zone)

    @property
    def attempt(self) -> int:
        """Which run of this tick it is, from 1."""
        return self.state.attempt

    @property
    def fence(self) -> int:
        """Higher than that of every earlier run of this job. A `both` job has no lease, and gets 0."""
        return self.state.fence

    @property
    def lost(self) -> bool:
        """Whether the run must stop: it was cancelled, or its lease cannot be relied on. False proves nothing."""
        return self.state.lost_reason() is not None

    @property
    def overrun(self) -> bool:
        """Whether it is past its timeout."""
        return self.state.process.clock.monotonic() >= self.state.times_out_at

    @property
    def stopping(self) -> bool:
        """Whether the process is shutting down, and will wait only for its grace period."""
        return self.state.process.stopping

    @property
    def config(self) -> "Config":
        return self.state.process.config

    @property
    def database(self) -> "Database":
        """The scheduler's store. Only what goes through `transaction()` is fenced."""
        return self.state.process.database

    def check(self) -> None:
        """Raises LeaseLost if the run is `lost`. It asks no database, so call it as often as you like."""
        self.state.check()

    def transaction(self) -> "FencedTransaction":
        """A transaction on the scheduler's database that commits only while this run holds its lease.

        Use `with` in a sync job, and `async with` in an async one. It raises LeaseLost in place of committing.
        """
        from cronctl.runtime.transaction import FencedTransaction

        return FencedTransaction(self.state)

    def guard(self, connection: Any) -> Any:
        """Raises LeaseLost, or else locks the lease until the caller's own transaction ends. Call it last in that.

        It takes a SQLAlchemy Session or Connection, or a psycopg connection. For an async one, await it.
        """
        from cronctl.runtime.guard import LeaseGuard

        return LeaseGuard(self.state)(connection)

    def row_failed(self, error: BaseException | str | None = None, count: int = 1) -> None:
        """Says that some of the work failed. The run is recorded as `partial`, with the first error."""
        count = index(count)
        if not 0 <= count < MAX_FAILED_ROWS:
            raise ValueError(f"{count} is no number of rows.")
        self.state.failed_rows += count
        if count and error is not None:
            self.state.error_text = self.state.error_text or describe_error(error)

    def hold_back(self, reason: str) -> None:
        """Says that there was work, and none of it was done. The run is recorded as `held_back`."""
        self.state.held_back = True
        self.state.error_text = self.state.error_text or describe_error(reason)
