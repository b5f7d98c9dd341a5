"""Schedules and queues, as a store keeps them."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class ScheduleState(StrEnum):
    SCHEDULED = "scheduled"
    OVERDUE = "overdue"  # its time has passed, and no worker has taken the run
    STALLED = "stalled"  # its time has passed, and there is no run to take
    ENDED = "ended"  # by its limit or its end date


@dataclass(frozen=True, kw_only=True)
class StoredSchedule:
    """A schedule that the scheduler keeps in its store, where it outlives the code that declared it."""

    key: str  # the store's id for it
    task: str  # the name of what it starts
    has_generated_key: bool = False  # the source then knows it by its task
    aliases: frozenset[str] = frozenset()  # what else the source may call it
    queue: str | None = None
    dialect: str
    cron: str | None
    every_seconds: float | None
    timezone: str | None  # None where the store keeps none
    next_run: datetime
    state: ScheduleState
    removal: str  # the call or statement that removes it

    @property
    def name(self) -> str:
        return self.task if self.has_generated_key else self.key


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
    name: str
    location: str  # where it was looked for
    exists: bool
    paused: bool
    waiting: int
    active: int
    failed: int
    failures: list[FailedJob]  # the latest few, the latest first


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    store: str  # what messages call it
    place: str  # without credentials
    now: datetime  # by the store's clock
    queues: list[Queue]
    schedules: list[StoredSchedule]
