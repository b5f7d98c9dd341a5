"""Past runs, in the words that every store's history is given in. The fields are `cronctl history`'s JSON."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import groupby
from math import ceil
from typing import Any, NamedTuple

from cronctl.text.words import format_time, join_truncated, plural

RECENT_RUNS = 20
SENT = "sent"  # the outcome where a store knows only that its scheduler handed the run to a broker
# How late a start may be. `cronctl exec` can claim a tick up to a minute after it.
GRACE = timedelta(seconds=30)
EXEC_GRACE = timedelta(seconds=90)


def longest_silence(renew: Any) -> Any:
    """Of a live process, in seconds or in SQL. It may miss one heartbeat, and be a little late with the next."""
    return 2 * renew + 5


@dataclass(frozen=True)
class RunFilter:
    job: str | None = None
    since: datetime | timedelta | None = None  # a time, or an age by the store's clock
    until: datetime | timedelta | None = None
    outcomes: Sequence[str] = ()
    limit: int = 20  # 0 for all

    @property
    def figures_cover_latest(self) -> int | None:
        """How many of each job's latest runs its figures cover. With a time filter, they cover all in that time."""
        if self.since or self.until:
            return None
        return 10_000 if self.job else 100


@dataclass(frozen=True, slots=True)
class PastRun:
    """Or a stretch of missed or skipped ticks. `tick` and `started` are then the first, and `error` says why."""

    job: str
    fence: int | None
    tick: datetime | None
    process: str | None
    started: datetime
    lag_seconds: float | None
    duration_seconds: float | None
    outcome: str
    error: str | None
    failed_rows: int | None
    attempt: int | None = 1  # at its tick
    requested_by: str | None = None  # for a run by hand
    ticks: int = 1
    last_tick: datetime | None = None  # of a stretch
    reason: str | None = None  # for a stretch: a GapReason

    @property
    def ended(self) -> datetime:
        """Its start, where no end is known."""
        return self.started + timedelta(seconds=self.duration_seconds or 0)

    @classmethod
    def elsewhere(
        cls,
        job: str,
        number: int,
        started: datetime,
        outcome: str,
        *,
        tick: datetime | None = None,
        ended: datetime | None = None,
        error: str | None = None,
    ) -> "PastRun":
        """A run on another scheduler than cronctl's, which has a number or an id in place of a fence."""
        return cls(
            job=job,
            fence=number,
            tick=tick,
            process="",
            started=started,
            lag_seconds=(started - tick).total_seconds() if tick else None,
            duration_seconds=(ended - started).total_seconds() if ended else None,
            outcome=outcome,
            error=error,
            failed_rows=None,
            attempt=None,
        )


class Stretch(NamedTuple):
    first: datetime
    last: datetime
    ticks: int

    @property
    def words(self) -> str:
        if self.ticks == 1:
            return f"the tick of {format_time(self.first)}"
        return f"{self.ticks:,} ticks, from {format_time(self.first)} to {format_time(self.last)}"


class OwedEffects(NamedTuple):
    """The after-commit effects of one day of one tenant, of which some have failed or are not known to have run."""

    id: str
    job: str
    tenant: str
    day: date
    total: int
    failures: list[str]
    unconfirmed: list[str]  # the first of them may have run
    is_under_way: bool

    @property
    def words(self) -> str:
        count = len(self.failures) + len(self.unconfirmed)
        verb = "failed"
        if self.unconfirmed:
            verb = "failed or may not have run" if self.failures else "may not have run"
        effects = plural(self.total, "after-commit effect")
        return f"{self.job}, organisation {self.tenant}, {self.day}: {count:,} of {effects} {verb}"

    def details(self, most: int | None = 3) -> str:
        parts = self.failures[:most]
        if self.unconfirmed:
            parts.append(f"not known to have run: {join_truncated(self.unconfirmed, most or self.total)}")
        return "; ".join(parts)


class Recording(NamedTuple):
    """What `db record-leases` has gathered."""

    is_on: bool  # false where the table is left, and the trigger was dropped or disabled
    since: datetime | None  # it has been on at least since then
    last_ended: dict[str, datetime]  # by name: its latest lease or hold
    has_run: set[str]  # the names that the application itself has taken


class FailedRun(NamedTuple):
    fence: int
    tick: datetime | None
    outcome: str
    error: str | None
    will_retry: bool


@dataclass(frozen=True)
class RecentRun:
    outcome: str
    duration_seconds: float | None


@dataclass(frozen=True)
class JobFigures:
    job: str
    runs: int
    success_rate: float | None  # of the runs that have ended and the ticks that never ran, less the cancelled
    p50_seconds: float | None
    p95_seconds: float | None
    last_started: datetime | None
    recent: list[RecentRun]  # the last RECENT_RUNS, oldest first
    missed: int = 0  # ticks
    skipped: int = 0


@dataclass(frozen=True)
class History:
    runs: list[PastRun]  # oldest first
    more: bool  # the limit left older ones out
    jobs: list[JobFigures]


def percentile(ascending: Sequence[float], share: float) -> float | None:
    if not ascending:
        return None
    return ascending[ceil(len(ascending) * share) - 1]


class Relapses(NamedTuple):
    failures: int
    runs: int  # the latest so many
    error: str | None  # the last one


RELAPSE_WINDOW = 10  # runs
RELAPSE_FAILURES = 3
RECOVERED_AFTER = 5  # successes in a row


def keeps_relapsing(failed: Sequence[bool]) -> bool:
    """Of the latest runs, oldest first. So for `xx.xx.`, and not for `xxxxx.`, which is one outage that has ended."""
    streaks = sum(is_failure for is_failure, _ in groupby(failed))
    return streaks > 1 and sum(failed) >= RELAPSE_FAILURES and any(failed[-RECOVERED_AFTER:])
