"""What fires in a window: the rare jobs with their times, and the frequent ones with their counts."""

from dataclasses import dataclass
from datetime import datetime, tzinfo

from cronctl.jobs import Inventory, Role
from cronctl.schedule.fields import HOUR
from cronctl.schedule.placement import PlacementCaveats, place
from cronctl.schedule.window import Window

MAX_TIMES = 3


@dataclass(frozen=True)
class AgendaEntry:
    name: str
    schedule: str
    scope: str | None
    flag: str | None
    starts: int
    times: list[datetime]  # the first few
    frequent: bool
    state: str | None  # in words, where it is disabled, paused or conditional


@dataclass(frozen=True)
class Agenda:
    start: datetime
    end: datetime
    jobs: list[AgendaEntry]  # the rarest first
    quiet: int  # placed jobs that do not start in the window
    limits: PlacementCaveats


def agenda(inventory: Inventory, role: Role, window: Window, host_zone: tzinfo | None) -> Agenda:
    cohorts, limits = place(inventory.scheduled(role), window, host_zone)
    ranked = []
    quiet = 0
    for cohort in cohorts:
        starts = sum(bitmap.bit_count() * days for bitmap, days in cohort.starts.counted())
        if not starts:
            quiet += len(cohort.jobs)
            continue
        schedule = cohort.schedule
        times = cohort.first_starts(window, min(starts, MAX_TIMES))
        frequent = starts > MAX_TIMES or schedule.period < HOUR
        for name, job in cohort.jobs:
            rank = (frequent, -schedule.period, times[0].timestamp(), schedule.words, name)
            entry = AgendaEntry(name, schedule.words, job.scope, job.flag, starts, times, frequent, job.state_words)
            ranked.append((rank, entry))
    ranked.sort(key=lambda pair: pair[0])
    return Agenda(window.start, window.end, [entry for _, entry in ranked], quiet, limits)
