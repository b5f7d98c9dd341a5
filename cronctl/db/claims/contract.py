"""Claiming, renewing and finishing runs: the contract that both engines keep.

Times are epoch seconds. Each call is atomic and takes a whole batch, and a row that another transaction has locked
is reported for a later try, so that it holds up no other job.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from cronctl.db.database import Database
from cronctl.db.outcomes import ClaimVerdict, Outcome
from cronctl.db.tables import lease, switch
from cronctl.db.time import now

LOST_RUN_ERROR = "Its lease passed to the next run before its process had said how it ended."


@dataclass(slots=True)
class ClaimRequest:
    name: str
    owner: str
    flag: str | None
    tick: float | None  # none for a run by hand, which leaves the job's ticks alone
    due: float
    can_start: bool = True  # false where this process still runs the job, and the tick only needs skipping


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

    @abstractmethod
    def claim(self, requests: Sequence[ClaimRequest]) -> ClaimResult:
        """Judges each request. One that starts gets the lease, the next fence and a record, or none of them."""

    @abstractmethod
    def renew(self, owners: Sequence[str]) -> RenewalResult:
        """Extends the live leases of these owners, never an expired one, and records that the process is alive."""

    @abstractmethod
    def finish(self, reports: Sequence[RunReport]) -> set[str]:
        """Records each run and releases its lease. Returns the owners that were busy. Safe to repeat."""


PIN = (
    select(lease.c.name)
    .where(lease.c.name == bindparam("name"), lease.c.owner == bindparam("owner"), lease.c.expires > now())
    .with_for_update(read=True)
)


def pin_lease(connection: Connection, name: str, owner: str) -> bool:
    """Whether this owner's lease is live. If so, nobody can take it over or delete it until the transaction ends."""
    return connection.execute(PIN, {"name": name, "owner": owner}).first() is not None


def switches_off(database: Database) -> set[tuple[str, str]]:
    with database.statement() as connection:
        return read_switches_off(connection)


def read_switches_off(connection: Connection) -> set[tuple[str, str]]:
    """The kind and name of each."""
    return {(kind, name) for kind, name in connection.execute(select(switch.c.kind, switch.c.name))}
