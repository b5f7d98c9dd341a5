"""A schedule as plain sets of values, and the wall-clock times that match them. Nothing here knows of zones."""

from bisect import bisect_left
from datetime import date
from functools import lru_cache
from typing import NamedTuple

MINUTE, HOUR, DAY = 60, 3600, 86400
EPOCH = date(1970, 1, 1).toordinal()
MONTH_LENGTHS = (0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
LAST, LAST_WORKDAY = -1, -2
EVERY_DAY, EVERY_WEEKDAY = frozenset(range(1, 32)), frozenset(range(7))


class Dates(NamedTuple):
    months: tuple[int, ...]  # from 1
    days: frozenset[int]  # of the month, with LAST and LAST_WORKDAY
    weekdays: frozenset[int]  # from Sunday, 0
    nth_weekdays: frozenset[tuple[int, int]] = frozenset()  # a weekday, and 1 to 5 or LAST
    either: bool = False  # a match of the day or of the weekday is enough

    @property
    def daily(self) -> bool:
        return len(self.months) == 12 and self.days == EVERY_DAY and self.weekdays == EVERY_WEEKDAY

    def in_month(self, year: int, month: int) -> tuple[int, ...]:
        if month not in self.months:
            return ()
        common_february = month == 2 and (year % 4 or (year % 100 == 0 and year % 400))
        length = 28 if common_february else MONTH_LENGTHS[month]
        return _matching_days(self, length, date(year, month, 1).isoweekday())

    def per_year(self) -> float:
        """The mean number of matching days in a leap year."""
        return sum(len(_matching_days(self, MONTH_LENGTHS[m], first)) for m in self.months for first in range(7)) / 7

    def first_from(self, day: int) -> int | None:
        """The first matching day at or after this one. Both count days from 1970."""
        start = date.fromordinal(day + EPOCH)
        # 29 February falls on every weekday within 40 years.
        for year in range(start.year, min(start.year + 41, date.max.year)):
            for month in self.months:
                if (year, month) >= (start.year, start.month):
                    for number in self.in_month(year, month):
                        if (year, month, number) >= (start.year, start.month, start.day):
                            return date(year, month, number).toordinal() - EPOCH
        return None


@lru_cache(maxsize=4096)
def _matching_days(dates: Dates, length: int, first_weekday: int) -> tuple[int, ...]:
    def weekday_of(day: int) -> int:
        return (first_weekday + day - 1) % 7

    aliases = {LAST: length, LAST_WORKDAY: length - {6: 1, 0: 2}.get(weekday_of(length), 0)}
    by_number = {aliases.get(day, day) for day in dates.days if day <= length}
    by_weekday = {
        day
        for day in range(1, length + 1)
        if weekday_of(day) in dates.weekdays
        or (weekday_of(day), (day + 6) // 7) in dates.nth_weekdays
        or (day + 7 > length and (weekday_of(day), LAST) in dates.nth_weekdays)
    }
    return tuple(sorted(by_number | by_weekday if dates.either else by_number & by_weekday))


class Fields(NamedTuple):
    seconds: tuple[int, ...]
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    dates: Dates

    def first_from(self, wall: int) -> int | None:
        """The first match at or after this wall-clock time. Both count seconds from 1970, as if the zone were UTC."""
        day, time = divmod(wall, DAY)
        today = self._time_from(time)
        first = day + (today is None)
        found = first if self.dates.daily else self.dates.first_from(first)
        if found is None:
            return None
        if found == day and today is not None:
            return day * DAY + today
        return found * DAY + self.hours[0] * HOUR + self.minutes[0] * MINUTE + self.seconds[0]

    def _time_from(self, time: int) -> int | None:
        hour, minute, second = time // HOUR, time // MINUTE % 60, time % MINUTE
        if hour in self.hours:
            if minute in self.minutes and second <= self.seconds[-1]:
                return time - second + self.seconds[bisect_left(self.seconds, second)]
            if minute < self.minutes[-1]:
                return hour * HOUR + self.minutes[bisect_left(self.minutes, minute + 1)] * MINUTE + self.seconds[0]
        if hour < self.hours[-1]:
            return self.hours[bisect_left(self.hours, hour + 1)] * HOUR + self.minutes[0] * MINUTE + self.seconds[0]
        return None
