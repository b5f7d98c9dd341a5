"""Past runs, in the words that every store's history is given in. The fields are `cronctl history`'s JSON."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import ceil

RECENT_RUNS = 20
SENT = "sent"  # the outcome where a store knows only that its scheduler handed the run to a broker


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
    job: str
    fence: int
    tick: datetime | None
    process: str
    started: datetime
    lag_seconds: float | None
    duration_seconds: float | None
    outcome: str
    error: str | None
    failed_rows: int | None
    attempt: int | None = 1  # at its tick
    requested_by: str | None = None  # for a run by hand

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


@dataclass(frozen=True)
class RecentRun:
    outcome: str
    duration_seconds: float | None


@dataclass(frozen=True)
class JobFigures:
    job: str
    runs: int
    success_rate: float | None  # of the runs that ended by themselves
    p50_seconds: float | None
    p95_seconds: float | None
    last_started: datetime
    recent: list[RecentRun]  # the last RECENT_RUNS, oldest first


@dataclass(frozen=True)
class History:
    runs: list[PastRun]  # oldest first
    more: bool  # the limit left older ones out
    jobs: list[JobFigures]


def percentile(ascending: Sequence[float], share: float) -> float | None:
    if not ascending:
        return None
    return ascending[ceil(len(ascending) * share) - 1]
