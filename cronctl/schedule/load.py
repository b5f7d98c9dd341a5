"""How job starts fall over the minute, the hour and the day, and the second in which most start together."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import cache
from typing import NamedTuple

from cronctl.jobs import Inventory, Role
from cronctl.schedule.fields import DAY, HOUR, MINUTE
from cronctl.schedule.placement import Cohort, PlacementCaveats, place
from cronctl.schedule.window import Bitmap, Window


@dataclass(frozen=True)
class PeakJob:
    name: str
    schedule: str


@dataclass(frozen=True)
class Peak:
    at: datetime  # the first such second
    occurrences: int  # how many seconds of the window have as many starts
    jobs: list[PeakJob]  # the rarest first


@dataclass(frozen=True)
class RoleLoad:
    role: Role
    jobs: int
    starts: int
    by_second: list[int]
    by_minute: list[int]
    by_hour: list[int]
    peak: Peak | None


@dataclass(frozen=True)
class ScheduleLoad:
    start: datetime
    end: datetime
    roles: list[RoleLoad]
    limits: PlacementCaveats


class Busiest(NamedTuple):
    starts: int  # the most that one second of a day has
    seconds: Bitmap  # those that have as many


class SecondCounts:
    """A count of starts for each second of a day, all 86,400 of which are added to at once.

    `digits[n]` is a bitmap that holds the nth binary digit of every count. Counts of 3, 0 and 2 in the first three
    seconds are `[0b001, 0b101]`. Adding a bitmap is then binary addition with a carry, on whole bitmaps.
    """

    def __init__(self, digits: list[Bitmap]) -> None:
        self.digits = list(digits)

    def add(self, seconds: Bitmap, starts: int) -> None:
        for digit in range(starts.bit_length()):
            if starts & (1 << digit):
                self._add_at(digit, seconds)

    def _add_at(self, digit: int, carry: Bitmap) -> None:
        while carry:
            before = self.digits[digit]
            self.digits[digit] = before ^ carry
            carry &= before
            digit += 1

    def busiest(self) -> Busiest:
        """From the highest digit down, it keeps the seconds that have that digit, if any of them has."""
        starts = 0
        seconds = -1  # every bit is set
        for digit in reversed(range(len(self.digits))):
            having_digit = seconds & self.digits[digit]
            if having_digit:
                starts += 1 << digit
                seconds = having_digit
        return Busiest(starts, seconds)


def load(inventory: Inventory, role: Role | None, window: Window, host_zone: tzinfo | None) -> ScheduleLoad:
    """Without a role: each of the two, or the one process of an application that has no scopes."""
    if role:
        roles = [role]
    elif any(job.scope for job in inventory.jobs):
        roles = [Role.WORKER, Role.API]
    else:
        roles = [Role.ALL]
    cohorts, limits = place(inventory.scheduled(role or Role.ALL), window, host_zone)
    return ScheduleLoad(window.start, window.end, [_role_load(role, cohorts, window) for role in roles], limits)


def _role_load(role: Role, cohorts: list[Cohort], window: Window) -> RoleLoad:
    names: dict[Cohort, list[str]] = {}
    days: Counter[Bitmap] = Counter()
    for cohort in cohorts:
        own_names = [name for name, job in cohort.jobs if role.runs(job.scope)]
        if own_names:
            names[cohort] = own_names
            for bitmap, count in cohort.starts.counted():
                days[bitmap] += count * len(own_names)
    by_hour, hours = _divide(days, DAY, HOUR)
    by_minute, minutes = _divide(hours, HOUR, MINUTE)
    by_second, _ = _divide(minutes, MINUTE, 1)
    return RoleLoad(
        role=role,
        jobs=sum(map(len, names.values())),
        starts=sum(by_hour),
        by_second=by_second,
        by_minute=by_minute,
        by_hour=by_hour,
        peak=_peak(names, window),
    )


def _divide(wholes: Counter[Bitmap], length: int, unit: int) -> tuple[list[int], Counter[Bitmap]]:
    """Cuts days into hours, say. It gives the starts in each of the 24, and the distinct hours with their counts."""
    totals = [0] * (length // unit)
    mask = (1 << unit) - 1
    parts: Counter[Bitmap] = Counter()
    for whole, count in wholes.items():
        for index in range(len(totals)):
            part = (whole >> (index * unit)) & mask
            if part:
                totals[index] += part.bit_count() * count
                parts[part] += count
    return totals, parts


def _peak(names: dict[Cohort, list[str]], window: Window) -> Peak | None:
    days = _busiest_by_day({cohort: len(own_names) for cohort, own_names in names.items()})
    most = max((day.starts for day in days), default=0)
    if not most:
        return None
    peak_days = [number for number, day in enumerate(days) if day.starts == most]
    number = peak_days[0]
    second = _lowest_bit(days[number].seconds)
    midnight = window.days[number].start - window.days[number].wall % DAY

    together = [cohort for cohort in names if cohort.starts.on_day(number) & (1 << second)]
    together.sort(key=lambda cohort: (-cohort.schedule.period, cohort.schedule.words))
    return Peak(
        at=datetime.fromtimestamp(midnight + second, window.zone),
        occurrences=sum(days[number].seconds.bit_count() for number in peak_days),
        jobs=[PeakJob(name, cohort.schedule.words) for cohort in together for name in names[cohort]],
    )


def _lowest_bit(bitmap: Bitmap) -> int:
    return (bitmap & -bitmap).bit_length() - 1


def _busiest_by_day(sizes: dict[Cohort, int]) -> list[Busiest]:
    """Days on which every cohort has the same bitmap are counted once. So are the daily cohorts, which seldom vary."""
    daily = [cohort for cohort in sizes if cohort.schedule.fields.dates.is_daily]
    others = [cohort for cohort in sizes if not cohort.schedule.fields.dates.is_daily]
    zero = SecondCounts([0] * sum(sizes.values()).bit_length())

    def with_cohorts(base: SecondCounts, cohorts: list[Cohort], indexes: tuple[int, ...]) -> SecondCounts:
        counts = SecondCounts(base.digits)
        for cohort, index in zip(cohorts, indexes, strict=True):
            bitmap = cohort.starts.bitmaps[index]
            if bitmap:
                counts.add(bitmap, sizes[cohort])
        return counts

    @cache
    def daily_counts(indexes: tuple[int, ...]) -> SecondCounts:
        return with_cohorts(zero, daily, indexes)

    @cache
    def busiest(indexes: tuple[int, ...]) -> Busiest:
        base = daily_counts(indexes[: len(daily)])
        return with_cohorts(base, others, indexes[len(daily) :]).busiest()

    indexes_by_day = zip(*(cohort.starts.indexes for cohort in daily + others), strict=True)
    return [busiest(indexes) for indexes in indexes_by_day]
