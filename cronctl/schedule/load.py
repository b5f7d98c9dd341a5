"""How job starts fall over the minute, the hour and the day, and the second in which most start together."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import cache

from cronctl.jobs import Inventory, Role
from cronctl.schedule.fields import DAY, HOUR, MINUTE
from cronctl.schedule.placement import Cohort, Limits, place
from cronctl.schedule.window import Window

# A count for each second of a day, so that all are added to at once: item n holds the nth binary digit of every count.
Tally = list[int]


@dataclass(frozen=True)
class Starter:
    name: str
    schedule: str


@dataclass(frozen=True)
class Peak:
    at: datetime  # the first such second
    occurrences: int  # how many seconds of the window have as many starts
    jobs: list[Starter]  # the rarest first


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
class Load:
    start: datetime
    end: datetime
    roles: list[RoleLoad]
    limits: Limits


def load(inventory: Inventory, role: Role | None, window: Window, host_zone: tzinfo | None) -> Load:
    """Without a role: each of the two, or the one process of an application that has no scopes."""
    has_scopes = any(job.scope for job in inventory.jobs)
    roles = [role] if role else [Role.WORKER, Role.API] if has_scopes else [Role.ALL]
    cohorts, limits = place(inventory.registrations(role or Role.ALL), window, host_zone)
    return Load(window.start, window.end, [_role_load(role, cohorts, window) for role in roles], limits)


def _role_load(role: Role, cohorts: list[Cohort], window: Window) -> RoleLoad:
    names = {cohort: own for cohort in cohorts if (own := [name for name, job in cohort.jobs if role.runs(job.scope)])}
    days: Counter[int] = Counter()
    for cohort, own in names.items():
        for day, count in cohort.weighted_days():
            days[day] += count * len(own)
    by_hour, hours = _divide(days, DAY, HOUR)
    by_minute, minutes = _divide(hours, HOUR, MINUTE)
    by_second, _ = _divide(minutes, MINUTE, 1)
    return RoleLoad(
        role, sum(map(len, names.values())), sum(by_hour), by_second, by_minute, by_hour, _peak(names, window)
    )


def _divide(wholes: Counter[int], length: int, unit: int) -> tuple[list[int], Counter[int]]:
    """The starts in each part of these days, hours or minutes, and the distinct parts with their weights."""
    totals, mask = [0] * (length // unit), (1 << unit) - 1
    parts: Counter[int] = Counter()
    for bits, weight in wholes.items():
        for index in range(len(totals)):
            if part := (bits >> index * unit) & mask:
                totals[index] += part.bit_count() * weight
                parts[part] += weight
    return totals, parts


def _peak(names: dict[Cohort, list[str]], window: Window) -> Peak | None:
    days = _busiest_seconds({cohort: len(own) for cohort, own in names.items()})
    height = max((count for count, _ in days), default=0)
    if not height:
        return None
    number, seconds = next((number, seconds) for number, (count, seconds) in enumerate(days) if count == height)
    second, day = (seconds & -seconds).bit_length() - 1, window.days[number]
    together = [cohort for cohort in names if cohort.distinct_days[cohort.indexes[number]] >> second & 1]
    together.sort(key=lambda cohort: (-cohort.schedule.period, cohort.schedule.words))
    return Peak(
        datetime.fromtimestamp(day.start + second - day.wall % DAY, window.zone),
        sum(seconds.bit_count() for count, seconds in days if count == height),
        [Starter(name, cohort.schedule.words) for cohort in together for name in names[cohort]],
    )


def _busiest_seconds(weights: dict[Cohort, int]) -> list[tuple[int, int]]:
    """For each day of the window, the most starts that one second has, and the seconds that have them."""
    cohorts = sorted(weights, key=lambda cohort: not cohort.schedule.fields.dates.daily)
    daily = sum(cohort.schedule.fields.dates.daily for cohort in cohorts)

    def add(tally: Tally, some: list[Cohort], kinds: tuple[int, ...]) -> Tally:
        digits = list(tally)
        for cohort, kind in zip(some, kinds, strict=True):
            if day := cohort.distinct_days[kind]:
                _add(digits, day, weights[cohort])
        return digits

    @cache
    def everyday(kinds: tuple[int, ...]) -> Tally:
        return add([0] * sum(weights.values()).bit_length(), cohorts[:daily], kinds)

    @cache
    def busiest(kinds: tuple[int, ...]) -> tuple[int, int]:
        return _highest(add(everyday(kinds[:daily]), cohorts[daily:], kinds[daily:]))

    return [busiest(kinds) for kinds in zip(*(cohort.indexes for cohort in cohorts), strict=True)]


def _add(tally: Tally, day: int, weight: int) -> None:
    for lowest in range(weight.bit_length()):
        digit, carry = lowest, day if weight >> lowest & 1 else 0
        while carry:
            tally[digit], carry = tally[digit] ^ carry, tally[digit] & carry
            digit += 1


def _highest(tally: Tally) -> tuple[int, int]:
    height, seconds = 0, -1
    for digit in reversed(range(len(tally))):
        if higher := seconds & tally[digit]:
            height, seconds = height | 1 << digit, higher
    return height, seconds
