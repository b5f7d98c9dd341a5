"""What a store says of the present, in the same words for every store.

Every database command loads these, so most are named tuples: a dataclass is slower to define and to fill.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import Flag, StrEnum, auto
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

if TYPE_CHECKING:
    from cronctl.history import FailedRun, OwedEffects, Relapses, Stretch

from cronctl.errors import CronctlError
from cronctl.schedulers import scheduler_named

T = TypeVar("T")
CLOCK_TOLERANCE = timedelta(seconds=30)
SwitchKind = Literal["flag", "job", "queue"]


class Part(Flag):
    """What a command asks for, so that it needs no round trip and no grant for the rest."""

    NONE = 0  # only the time
    SCHEDULES = auto()
    SWITCHES = auto()
    LEASES = auto()
    RUNS = auto()
    PROCESSES = auto()
    ALL = SCHEDULES | SWITCHES | LEASES | RUNS | PROCESSES


class ScheduleState(StrEnum):
    SCHEDULED = "scheduled"
    OVERDUE = "overdue"  # its time has passed, and no worker has taken the run
    STALLED = "stalled"  # its time has passed, and there is no run to take
    ENDED = "ended"  # by its limit or its end date
    PAUSED = "paused"


class StoredSchedule(NamedTuple):
    """A job as its scheduler has it, which may differ from the source."""

    name: str  # its run-time name
    scheduler: str  # as in Job.scheduler
    cron: str | None = None
    every_seconds: float | None = None
    timezone: str | None = None
    lane: str | None = None
    next_run: datetime | None = None  # where the store keeps it
    last_tick: datetime | None = None  # started or skipped
    since: datetime | None = None  # ticks that were due before this never run
    spread_seconds: int = 0  # a tick is due this long after its time
    scope: str | None = None
    flag: str | None = None
    timeout_seconds: float | None = None
    by_exec: bool = False  # a crontab or timer starts it, through `cronctl exec`
    disabled_by_environment: bool = False  # in the process that registered it last
    lease_owner: str | None = None  # of a run that has started and not ended
    key: str | None = None  # the store's own id for it, which may be generated
    task: str | None = None  # the name of what it starts
    aliases: frozenset[str] = frozenset()  # what else the source may call it
    state: ScheduleState | None = None  # where the store can tell
    removal: str | None = None  # the call or statement that removes it
    disagreements: tuple[str, ...] = ()  # in words: the live processes that declare it otherwise

    # Only another scheduler's store gives these.
    unread: tuple[str, ...] = ()  # what the store does not tell: schedule, timezone, or whether it is a default zone
    from_source: bool = True  # false where the store shows that it was made otherwise, as by the scheduler itself
    dialect: str | None = None  # where it is not its scheduler's usual one
    run_count: int | None = None
    waiting_since: datetime | None = None  # of its oldest run that no worker has taken
    blocked_since: datetime | None = None  # the start of a run that holds back its ticks
    running_since: datetime | None = None  # of its oldest run that is going, whether it holds them back or not

    @property
    def names(self) -> set[str]:
        return {self.name, self.key or self.name, *self.aliases}

    def waits_for_clock(self, now: datetime) -> datetime | None:
        """Until when none of its ticks can be claimed, where a clock that was ahead has left a time in the future."""
        settled = max(filter(None, (self.last_tick, self.since)), default=now)
        if settled > now + CLOCK_TOLERANCE and self.scope != "both":
            return settled
        return None

    def tick_after(self, moment: datetime) -> datetime | None:
        """None where its schedule is not known, or has no more ticks."""
        from cronctl.schedule import load_zone, parse  # every database command loads this module

        if self.every_seconds is not None:
            return moment + timedelta(seconds=self.every_seconds)
        dialect = self.dialect or scheduler_named(self.scheduler).dialect
        if self.cron is None or dialect is None:
            return None
        try:
            tick = parse(self.cron, dialect).next_tick(moment.timestamp(), load_zone(self.timezone or "UTC"))
        except CronctlError:
            return None
        if tick is None:
            return None
        return datetime.fromtimestamp(tick, UTC)

    def due(self) -> datetime | None:
        """The first run that another scheduler's store does not show as started. It may be past."""
        settled = max(filter(None, (self.last_tick, self.since)), default=None)
        computed = settled and self.tick_after(settled)
        return max(filter(None, (computed, self.next_run)), default=None)


@dataclass(frozen=True)
class FailedJob:
    id: str
    name: str | None
    at: datetime
    error: str | None

    @property
    def summary(self) -> str:
        """The error on one line of at most about 300 characters."""
        line = " ".join((self.error or "no error was recorded").split())
        return line if len(line) <= 300 else f"{line[:300]} ..."


@dataclass(frozen=True, kw_only=True)
class Queue:
    """A lane with schedules of its own, in a store that keeps them apart."""

    name: str
    location: str  # where it was looked for
    exists: bool
    paused: bool
    waiting: int
    active: int
    failed: int
    failures: list[FailedJob]  # the latest few, the latest first


class SwitchKey(NamedTuple):
    kind: SwitchKind
    name: str  # a flag's value, a job's run-time name, or a queue's
    store: str  # the name of the backend that keeps it

    @property
    def subject(self) -> str:
        """Its name in previews and audit records."""
        return self.name if self.kind == "flag" else f"{self.kind} {self.name}"

    @classmethod
    def from_subject(cls, subject: str) -> "SwitchKey":
        """A record does not name the store."""
        for kind in ("job", "queue"):
            if subject.startswith(f"{kind} "):
                return cls(kind, subject.removeprefix(f"{kind} "), store="")
        return cls("flag", subject, store="")

    @property
    def arguments(self) -> list[str]:
        """Its name on the command line of `cronctl switch`."""
        return [self.name] if self.kind == "flag" else [f"--{self.kind}", self.name]


class Switch(NamedTuple):
    """One that is off. Not every store knows who, when or why."""

    key: SwitchKey
    disabled_at: datetime | None = None
    disabled_by: str | None = None
    reason: str | None = None
    review_at: datetime | None = None
    ends_at: datetime | None = None  # when it ends by itself


class LeaseState(StrEnum):
    LIVE = "live"
    STALE = "stale"  # renewals have stopped
    OVERRUN = "overrun"  # still renewed, past the job's timeout
    EXPIRED = "expired"


@dataclass(frozen=True, slots=True)
class Lease:
    """The fields are `lease list`'s JSON. A store knows no jobs: `operate` adds the last two, and OVERRUN."""

    name: str
    owner: str
    state: LeaseState
    acquired: datetime
    expires: datetime
    role: str | None  # known where the owner is `<role>:<process>:<run>`
    held_seconds: float  # until it expired, if it has
    expires_in_seconds: float
    renewed_seconds_ago: float | None  # null where the row cannot have come from the configured ttl
    timeout_seconds: float | None = None
    declared: bool | None = None  # whether a job has this name; null where that is not known

    @property
    def process(self) -> str | None:
        if self.role is None:
            return None
        _role, process, *_ = self.owner.split(":")
        return process

    @property
    def holder(self) -> str:
        """Enough of the owner to tell processes apart."""
        if not self.process:
            return self.owner
        return f"{self.role}:{self.process[:8]}…"


class LockState(StrEnum):
    LIVE = "live"
    STALE = "stale"  # its holder is silent, which a live one can be too
    DEAD = "dead"
    UNKNOWN = "unknown"  # one look does not tell


@dataclass(frozen=True, kw_only=True)
class Lock:
    """Another scheduler's, which outlasts a holder that was killed. The fields are `lease list`'s JSON."""

    name: str
    stored_in: str  # the backend's name
    job: str | None  # null for the lock that elects the scheduler
    holder: str
    state: LockState
    since: datetime | None = None
    expires: datetime | None = None  # null: never
    evidence: str  # for its state


class Pulse(NamedTuple):
    """What a store shows of its scheduler's processes, apart from their runs."""

    is_alive: bool | None  # None where what it shows proves neither
    words: str  # "2 workers alive"
    silent_at: datetime | None = None  # when a scheduler that is dead now will show as such


class LatestRun(NamedTuple):
    """How a job's latest finished run went."""

    job: str
    outcome: str | None = None  # until a run has finished
    finished: datetime | None = None
    failures: int = 0  # in a row
    error: str | None = None  # where it is failing
    failed: "FailedRun | None" = None  # which no later run has made up for
    missed: "Stretch | None" = None  # likewise
    relapses: "Relapses | None" = None  # where it fails again and again, between successes
    dismissed: datetime | None = None  # a person has dealt with what came before
    lapsed_trigger: datetime | None = None  # when it was asked for


class StoredProcess(NamedTuple):
    id: str
    role: str
    host: str
    pid: int
    version: str
    lanes: list[str]
    jobs: list[str]
    other_jobs: list[str]  # in its code, and left to other roles or lanes
    disabled_jobs: list[str]  # those of `jobs` that its environment stops
    renew: float  # `seen` moves this often, in seconds
    started: datetime
    seen: datetime
    stopped: datetime | None  # stays None for one that was killed
    failing: dict[str, str | None] | None = None  # its `both` jobs that keep failing, each with its last error

    @property
    def name(self) -> str:
        return f"{self.host}:{self.pid}"


FIELDS_OF_PARTS = {
    Part.SCHEDULES: ("schedules", "queues"),
    Part.SWITCHES: ("switches",),
    Part.LEASES: ("leases", "locks"),
    Part.RUNS: ("runs", "effects"),
    Part.PROCESSES: ("processes", "pulse"),
}


class Snapshot(NamedTuple):
    """An empty list says that there are none. None says nothing: the store keeps no such thing, or was not asked."""

    at: datetime  # by the store's clock
    schedules: Sequence[StoredSchedule] | None = None
    switches: Sequence[Switch] | None = None
    leases: Sequence[Lease] | None = None
    runs: Sequence[LatestRun] | None = None
    processes: Sequence[StoredProcess] | None = None
    queues: Sequence[Queue] | None = None  # they come with the schedules
    locks: Sequence[Lock] | None = None  # with the leases
    pulse: Pulse | None = None  # with the processes
    effects: "Sequence[OwedEffects] | None" = None  # with the runs

    def only(self, parts: Part) -> "Snapshot":
        """For a store that is read whole."""
        unasked = [name for part, names in FIELDS_OF_PARTS.items() if part not in parts for name in names]
        return self._replace(**dict.fromkeys(unasked))  # type: ignore[arg-type]

    def schedules_on(self, queue: Queue) -> list[StoredSchedule]:
        return [stored for stored in self.schedules or () if stored.lane == queue.name]


def merge(snapshots: Sequence[Snapshot]) -> Snapshot:
    return Snapshot(
        snapshots[0].at,
        schedules=_join(snapshot.schedules for snapshot in snapshots),
        switches=_join(snapshot.switches for snapshot in snapshots),
        leases=_join(snapshot.leases for snapshot in snapshots),
        runs=_join(snapshot.runs for snapshot in snapshots),
        processes=_join(snapshot.processes for snapshot in snapshots),
        effects=_join(snapshot.effects for snapshot in snapshots),
        queues=_join(snapshot.queues for snapshot in snapshots),
    )


def _join(parts: Iterable[Sequence[T] | None]) -> list[T] | None:
    kept = [part for part in parts if part is not None]
    if not kept:
        return None
    return [item for part in kept for item in part]
