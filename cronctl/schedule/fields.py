"""A schedule as plain sets of values, and the wall-clock times that match them. Nothing here knows of zones."""

from bisect import bisect_left
from datetime import date
from functools import lru_cache
from typing import NamedTuple

MINUTE, HOUR, DAY = 60, 3600, 86400
EPOCH = date(1970, 1, 1).toordinal()
MONTH_LENGTHS = (0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
SUNDAY, SATURDAY = 0, 6
LAST, LAST_WORKDAY = -1, -2
EVERY_DAY, EVERY_WEEKDAY = frozenset(range(1, 32)), frozenset(range(7))
LONGEST_GAP_YEARS = 41  # 29 February falls on every weekday within that many


class Dates(NamedTuple):
    months: tuple[int, ...]  # from 1
    days: frozenset[int]  # of the month, with LAST and LAST_WORKDAY
    weekdays: frozenset[int]  # from Sunday, 0
    nth_weekdays: frozenset[tuple[int, int]] = frozenset()  # a weekday, and 1 to 5 or LAST
    either: bool = False  # a match of the day or of the weekday is enough
    # Only croniter has these two, and it finds their dates itself. They are here to be described and compared.
    nearest_workday: bool = False  # `15W`
    years: tuple[int, ...] = ()  # none: every year

    @property
    def is_daily(self) -> bool:
        return len(self.months) == 12 and self.days == EVERY_DAY and self.weekdays == EVERY_WEEKDAY and not self.years

    def simplified(self) -> "Dates":
        """So that two spellings are equal: `1-31,L` is every day, and `5,5#2` is every Friday."""
        has_every_day = self.days >= EVERY_DAY
        if self.either and (has_every_day or self.weekdays == EVERY_WEEKDAY):
            return Dates(self.months, EVERY_DAY, EVERY_WEEKDAY, years=self.years)
        nth_weekdays = frozenset((day, position) for day, position in self.nth_weekdays if day not in self.weekdays)
        if has_every_day:
            return self._replace(days=EVERY_DAY, nth_weekdays=nth_weekdays)
        return self._replace(nth_weekdays=nth_weekdays)

    def in_month(self, year: int, month: int) -> tuple[int, ...]:
        if month not in self.months:
            return ()
        length = MONTH_LENGTHS[month]
        if month == 2 and not _is_leap(year):
            length = 28
        return _matching_days(self, length, date(year, month, 1).isoweekday())

    def per_year(self) -> float:
        """The mean number of matching days in a leap year, over the weekdays that a month can start on."""
        if self.is_daily:
            return 366
        lengths = [MONTH_LENGTHS[month] for month in self.months]
        return sum(len(_matching_days(self, length, weekday)) for length in lengths for weekday in range(7)) / 7

    def first_from(self, day: int) -> int | None:
        """The first matching day at or after this one. Both count days from 1970."""
        start = date.fromordinal(day + EPOCH)
        for year in range(start.year, min(start.year + LONGEST_GAP_YEARS, date.max.year)):
            for month in self.months:
                if (year, month) < (start.year, start.month):
                    continue
                for number in self.in_month(year, month):
                    if (year, month, number) >= (start.year, start.month, start.day):
                        return date(year, month, number).toordinal() - EPOCH
        return None


def _is_leap(year: int) -> bool:
    return year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)


@lru_cache(maxsize=4096)
def _matching_days(dates: Dates, length: int, first_weekday: int) -> tuple[int, ...]:
    """In a month of this length, which starts on this weekday."""
    weekday_of = {day: (first_weekday + day - 1) % 7 for day in range(1, length + 1)}

    by_number = {day for day in dates.days if day in weekday_of}
    if LAST in dates.days:
        by_number.add(length)
    if LAST_WORKDAY in dates.days:
        by_number.add(max(day for day, weekday in weekday_of.items() if weekday not in (SATURDAY, SUNDAY)))

    by_weekday = set()
    for day, weekday in weekday_of.items():
        is_wanted_nth = (weekday, (day + 6) // 7) in dates.nth_weekdays
        is_wanted_last = day + 7 > length and (weekday, LAST) in dates.nth_weekdays
        if weekday in dates.weekdays or is_wanted_nth or is_wanted_last:
            by_weekday.add(day)

    if dates.either:
        return tuple(sorted(by_number | by_weekday))
    return tuple(sorted(by_number & by_weekday))


class Fields(NamedTuple):
    seconds: tuple[int, ...]
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    dates: Dates

    def first_from(self, wall: int) -> int | None:
        """The first match at or after this wall-clock time. Both count seconds from 1970, as if the zone were UTC."""
        today, now = divmod(wall, DAY)
        later_today = self._time_from(now)
        day = today
        if later_today is None:
            day += 1
        if not self.dates.is_daily:
            matching_day = self.dates.first_from(day)
            if matching_day is None:
                return None
            day = matching_day
        if day == today and later_today is not None:
            return today * DAY + later_today
        return day * DAY + self.hours[0] * HOUR + self.minutes[0] * MINUTE + self.seconds[0]

    def _time_from(self, time: int) -> int | None:
        """The first matching time of day at or after this one: in this minute, in this hour, or in a later one."""
        seconds, minutes, hours, _ = self
        hour, minute, second = time // HOUR, time // MINUTE % 60, time % MINUTE
        if hour in hours:
            if minute in minutes and second <= seconds[-1]:
                return time - second + seconds[bisect_left(seconds, second)]
            if minute < minutes[-1]:
                return hour * HOUR + minutes[bisect_left(minutes, minute + 1)] * MINUTE + seconds[0]
        if hour < hours[-1]:
            return hours[bisect_left(hours, hour + 1)] * HOUR + minutes[0] * MINUTE + seconds[0]
        return None
