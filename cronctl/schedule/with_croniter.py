"""Schedules that croniter reads and steps, as it does for procrastinate and most home-made Python schedulers.

Every time comes from croniter. Its expansion of the fields gives the words, and the times of day for the load chart.
"""

import re
from collections.abc import Sequence
from copy import copy
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from math import floor

from croniter import CroniterBadDateError, croniter

from cronctl.schedule.dialects import Dialect, InvalidSchedule, NotModelled
from cronctl.schedule.fields import LAST, Dates, Fields
from cronctl.schedule.ticks import Schedule

FIELD_ORDER = ("minute", "hour", "day", "month", "weekday", "second", "year")
RANDOM_ITEM = re.compile(r"\br\b", re.IGNORECASE)  # `R`, `R(0-29)` or `R/15`
YEARS_TO_SEARCH = 130  # croniter's years run from 1970 to 2099


class CroniterSchedule(Schedule):
    def __init__(self, expression: str, dialect: Dialect) -> None:
        try:
            self._cron = croniter(expression, max_years_between_matches=YEARS_TO_SEARCH)
        except ValueError as error:
            raise InvalidSchedule(f"croniter says: {str(error).rstrip('.')}") from None
        if RANDOM_ITEM.search(expression):
            raise NotModelled(f"`{expression}` has a random value, which each process draws anew.")
        texts = {"second": "0"} | dict(zip(FIELD_ORDER, self._cron.expressions, strict=False))
        super().__init__(expression, dialect, texts, _fields(self._cron, texts))
        if self.never_fires:  # 30 February, on which croniter raises
            raise InvalidSchedule("no date matches it")

    def next_tick(self, after: float, zone: tzinfo, *, just_started: bool = False) -> int | None:
        cron = copy(self._cron)  # it keeps its place, and a parsed schedule is shared
        try:
            return round(cron.get_next(float, datetime.fromtimestamp(floor(after), zone)))
        except CroniterBadDateError:
            return None

    def next_tick_at_offset(self, start: int, offset: int) -> int | None:
        wall = self.next_tick(start + offset - 1, UTC)
        if wall is None:
            return None
        return wall - offset

    def days_in(self, year: int, month: int) -> tuple[int, ...]:
        if self.fields.dates.is_daily:
            return super().days_in(year, month)
        days: list[int] = []
        day = self._first_day_from(date(year, month, 1))
        while day and (day.year, day.month) == (year, month):
            days.append(day.day)
            day = self._first_day_from(day + timedelta(days=1))
        return tuple(days)

    def _first_day_from(self, day: date) -> date | None:
        midnight = datetime.combine(day, time(), UTC)
        tick = self.next_tick(midnight.timestamp() - 1, UTC)
        if tick is None:
            return None
        return datetime.fromtimestamp(tick, UTC).date()


def _fields(cron: croniter, texts: dict[str, str]) -> Fields:
    expanded: dict[str, Sequence[int | str]] = {"second": [0], "year": ["*"]}
    expanded.update(zip(FIELD_ORDER, cron.expanded, strict=False))

    weekdays = frozenset(_numbers(expanded["weekday"], range(7)))
    nth_weekdays = frozenset(
        (weekday, position)
        for key, positions in cron.nth_weekday_of_month.items()
        for weekday in _numbers([key], range(7))
        for position in _numbers(list(positions), ())
    )
    if nth_weekdays:
        weekdays = frozenset()
    nearest_workday = "w" in texts["day"]
    has_both_day_fields = "*" not in expanded["day"] and "*" not in expanded["weekday"]

    dates = Dates(
        months=_numbers(expanded["month"], range(1, 13)),
        days=frozenset(_numbers(expanded["day"], range(1, 32))),
        weekdays=weekdays,
        nth_weekdays=nth_weekdays,
        either=has_both_day_fields and not nth_weekdays and not nearest_workday,
        nearest_workday=nearest_workday,
        years=_numbers(expanded["year"], ()),
    )
    return Fields(
        seconds=_numbers(expanded["second"], range(60)),
        minutes=_numbers(expanded["minute"], range(60)),
        hours=_numbers(expanded["hour"], range(24)),
        dates=dates.simplified(),
    )


def _numbers(expanded: Sequence[int | str], every: Sequence[int]) -> tuple[int, ...]:
    """croniter expands a field to `["*"]`, or to a list such as `[1, 15, "l"]`."""
    if "*" in expanded:
        return tuple(every)
    numbers = {value for value in expanded if isinstance(value, int)}
    if "l" in expanded:
        numbers.add(LAST)
    return tuple(sorted(numbers))
