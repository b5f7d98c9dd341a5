"""Claiming, renewing and finishing runs: the contract that both engines keep.

Times are epoch seconds. Each call is atomic and takes a whole batch, and a row that another transaction has locked
is reported for a later try, so that it holds up no other job.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection

from cronctl.db.database import Database
from cronctl.db.gaps import Gap
from cronctl.db.outcomes import ClaimVerdict, Outcome

LOST_RUN_ERROR = "Its process died or lost the lease before it reported an end."


@dataclass(slots=True)
class ClaimRequest:
    name: str
    owner: str
    flag: str | None
    tick: float | None  # none for a run by hand, which leaves the job's ticks alone
    due: float
    can_start: bool = True  # false where this process still runs the job, and the tick only needs skipping
    previous: float | None = None  # the tick before. Up to that one, what no claim has used is recorded as missed
    is_late: bool = False  # too old to run, and only to be recorded
    is_off: bool = False  # by a switch that cronctl's tables do not hold
    schedule: str | None = None  # with the zone: if given, the job's row must have the same
    timezone: str | None = None
    retry_delay: float | None = None  # if a failure of this run is to be retried


@dataclass(slots=True)
class RunReport:
    name: str
    owner: str
    fence: int
    outcome: Outcome
    duration: float
    lag: float | None
    error: str | None
    failed_rows: int | None
    release: bool


class ClaimResult(NamedTuple):
    now: float
    verdicts: dict[str, tuple[ClaimVerdict, int | None]]  # by job, with the fence of a run that started
    missed: Sequence[Gap] = ()  # that this call has recorded


class RenewalResult(NamedTuple):
    """An owner that is neither renewed nor busy has lost its lease for good."""

    now: float
    renewed: dict[str, int]  # each owner's fence
    busy: set[str]
    registered: bool  # this process still has its row


@dataclass
class Claims(ABC):
    database: Database
    process: str
    ttl: float
    runs_kept: int

    def claim(self, requests: Sequence[ClaimRequest]) -> ClaimResult:
        """Judges each request. One that starts gets the lease, the next fence and a record, or none of them.

        A tick that is used up without a run is recorded as a gap, and so are those before it that nobody claimed.
        It is not caught up after a run by hand that named no tick, which may have been meant to make it up.
        A scheduler's tick waits for a run that retries or makes up another tick, since that does not do its work.
        """
        with self.database.statement() as connection:
            return self.claim_on(connection, requests)

    @abstractmethod
    def claim_on(self, connection: Connection, requests: Sequence[ClaimRequest]) -> ClaimResult:
        """The same, as part of the caller's transaction."""

    @abstractmethod
    def renew(self, owners: Sequence[str]) -> RenewalResult:
        """Extends the live leases of these owners, never an expired one, and records that the process is alive."""

    @abstractmethod
    def finish(self, reports: Sequence[RunReport]) -> set[str]:
        """Records each run and releases its lease. Returns the owners that were busy. Safe to repeat."""
