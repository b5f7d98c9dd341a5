"""Which of an application's jobs start when in a window, and which cannot be placed in it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo

from cronctl.jobs import Job
from cronctl.schedule.dialects import NotModelled
from cronctl.schedule.ticks import Schedule
from cronctl.schedule.timing import Timing
from cronctl.schedule.window import DailyStarts, Window


@dataclass(eq=False)
class Cohort:
    """Jobs that always start together."""

    schedule: Schedule
    zone: tzinfo
    delay: int
    starts: DailyStarts
    jobs: list[tuple[str, Job]] = field(default_factory=list)  # each under one of its run-time names

    def first_starts(self, window: Window, count: int) -> list[datetime]:
        starts = []
        after = window.first - self.delay - 1
        for _ in range(count):
            tick = self.schedule.next_tick(after, self.zone)
            if tick is None:
                break
            starts.append(datetime.fromtimestamp(tick + self.delay, window.zone))
            after = tick
        return starts


@dataclass(frozen=True)
class Unplaced:
    name: str
    schedule: str
    reason: str


@dataclass
class PlacementCaveats:
    """What the placed times leave out, by the names of the jobs."""

    unplaced: list[Unplaced] = field(default_factory=list)
    assumed_utc: list[str] = field(default_factory=list)  # they run in the host's zone, which was not given
    own_delay: list[str] = field(default_factory=list)  # the application delays them further
    spread: list[str] = field(default_factory=list)  # their times include cronctl's spread


def place(
    jobs: Iterable[tuple[str, Job]], window: Window, host_zone: tzinfo | None
) -> tuple[list[Cohort], PlacementCaveats]:
    cohorts: dict[object, Cohort] = {}
    limits = PlacementCaveats()
    for name, job in jobs:
        timing = Timing(job)
        try:
            zone = _zone(timing, host_zone)
            delay = timing.offset_of(name)
            key = tuple(timing.readings), zone, delay
            if key not in cohorts:
                cohorts[key] = _cohort(timing.readings, zone, delay, window)
        except NotModelled as reason:
            limits.unplaced.append(Unplaced(name, timing.words, str(reason)))
            continue
        cohorts[key].jobs.append((name, job))
        if not timing.ticks and not host_zone:
            limits.assumed_utc.append(name)
        if job.own_delay:
            limits.own_delay.append(name)
        if delay:
            limits.spread.append(name)
    return list(cohorts.values()), limits


def _zone(timing: Timing, host_zone: tzinfo | None) -> tzinfo:
    if timing.why_no_times:
        raise NotModelled(timing.why_no_times)
    if timing.in_host_zone:
        return host_zone or UTC
    if not timing.ticks:
        raise NotModelled("Its time zone is not known.")
    return timing.known_zone


def _cohort(readings: list[Schedule], zone: tzinfo, delay: int, window: Window) -> Cohort:
    first, *others = (window.starts(reading, zone, delay) for reading in readings)
    if any(other != first for other in others):
        raise NotModelled("Its engine is not known, and the candidates differ at a clock change.")
    return Cohort(readings[0], zone, delay, first)
