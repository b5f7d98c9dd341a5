"""Schedules in words, from their expanded fields, so that the dialect and the spelling make no difference."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise, product

from cronctl.schedule.fields import (
    DAY,
    EVERY_DAY,
    EVERY_WEEKDAY,
    HOUR,
    LAST,
    LAST_WORKDAY,
    MINUTE,
    SATURDAY,
    SUNDAY,
    Dates,
    Fields,
)

WEEKDAY_NAMES = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
MONTH_NAMES = ("", "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
EVERY_MINUTE, EVERY_HOUR = tuple(range(60)), tuple(range(24))
FEW = 4  # values that are listed, even where they follow a pattern


def duration_words(seconds: float) -> str:
    """Exact, in the largest unit that divides it: `90 minutes`, `1 day`, `0.25 seconds`."""
    for size, unit in ((DAY, "day"), (HOUR, "hour"), (MINUTE, "minute"), (1, "second")):
        if seconds == size:
            return f"1 {unit}"
        if seconds > size and seconds % size == 0:
            return f"{seconds / size:.12g} {unit}s"
    return f"{seconds:.12g} seconds"


def interval_words(seconds: float) -> str:
    return f"every {duration_words(seconds).removeprefix('1 ')}"


def describe(fields: Fields) -> str:
    dates = fields.dates
    if dates.years:
        in_every_year = fields._replace(dates=dates._replace(years=()))
        return f"{describe(in_every_year)}, in {_ranges(dates.years, str)}"

    if not _has_few_times(fields):
        if dates.is_daily:  # every 5 minutes
            return _repetition(fields)
        return f"{_repetition(fields)}, {_dates(dates)}"  # every 5 minutes, on Mon-Fri

    times = join_words(clock_time(*time) for time in product(fields.hours, fields.minutes, fields.seconds))
    if dates.days != EVERY_DAY and dates.weekdays != EVERY_WEEKDAY:
        return f"{_recurrence(dates)}, at {times}"  # on the 13th and on Fridays, at 00:00
    return f"{_recurrence(dates)} at {times}"  # daily at 08:00 and 19:00


def join_words(words: Iterable[str], conjunction: str = "and") -> str:
    *others, last = words
    if not others:
        return last
    return f"{', '.join(others)} {conjunction} {last}"


def clock_time(hour: int, minute: int, second: int = 0) -> str:
    return f"{hour:02}{_past_the_hour(minute, second)}"


def _past_the_hour(minute: int, second: int) -> str:
    if second:
        return f":{minute:02}:{second:02}"
    return f":{minute:02}"


def _has_few_times(fields: Fields) -> bool:
    """Whether its times of day are better listed than told as a repetition."""
    count = _ticks_a_day(fields)
    step = _even_step(fields)
    if step and step * count == DAY:  # `0 */12 * * *` is every 12 hours
        return False
    is_irregular_hours = not step and count == len(fields.hours)  # `0 6,9,12,18,21 * * *`
    return count <= FEW or (is_irregular_hours and count <= 2 * FEW)


def _ticks_a_day(fields: Fields) -> int:
    return len(fields.seconds) * len(fields.minutes) * len(fields.hours)


def _even_step(fields: Fields) -> int | None:
    """The gap between the ticks of a day, where there are several and it never varies."""
    gaps = set()
    span = 0  # from the first tick to the last, within one value of the field at hand
    for values, unit in ((fields.seconds, 1), (fields.minutes, MINUTE), (fields.hours, HOUR)):
        gaps |= {(later - earlier) * unit - span for earlier, later in pairwise(values)}
        span += (values[-1] - values[0]) * unit
    if len(gaps) != 1:
        return None
    return gaps.pop()


def _repetition(fields: Fields) -> str:
    seconds, minutes, hours, _ = fields
    step = _even_step(fields)
    if step and step * _ticks_a_day(fields) == DAY:  # every 2 hours at :15
        return interval_words(step) + _phase(hours[0], minutes[0], seconds[0], step)
    if step:  # every 30 minutes from 09:00 to 17:30
        first = clock_time(hours[0], minutes[0], seconds[0])
        last = clock_time(hours[-1], minutes[-1], seconds[-1])
        return f"{interval_words(step)} from {first} to {last}"
    if len(hours) == 24:
        return _within_hour(fields)
    return f"{_within_hour(fields)}, in {_numbered('hour', hours)}"  # every 15 minutes, in hours 0-5 and 22


def _phase(hour: int, minute: int, second: int, step: int) -> str:
    """Where in its step a repetition falls."""
    if hour:  # every 2 hours from 01:00
        return f" from {clock_time(hour, minute, second)}"
    if not minute and not second:
        return ""
    if step >= HOUR:  # every 2 hours at :15
        return f" at {_past_the_hour(minute, second)}"
    if minute:  # every 5 minutes from :02
        return f" from {_past_the_hour(minute, second)}"
    if step >= MINUTE:  # every 5 minutes at second 25
        return f" at second {second}"
    return f" from second {second}"  # every 15 seconds from second 5


def _within_hour(fields: Fields) -> str:
    seconds, minutes, _, _ = fields
    in_every_hour = fields._replace(hours=EVERY_HOUR)
    if _even_step(in_every_hour):  # every 15 minutes
        return _repetition(in_every_hour)
    if len(minutes) == 60:  # every minute at seconds 0 and 50
        return f"every minute at {_numbered('second', seconds)}"
    if len(seconds) * len(minutes) <= FEW:  # every hour at :00 and :45
        return f"every hour at {join_words(_past_the_hour(*time) for time in product(minutes, seconds))}"
    if len(seconds) > 1:  # every 10 seconds, in minutes 0, 5, 10 ... 55
        return f"{_within_hour(fields._replace(minutes=EVERY_MINUTE))}, in {_numbered('minute', minutes)}"

    def time_of(minute: int) -> str:
        return _past_the_hour(minute, seconds[0])

    step = _even_step(fields._replace(hours=(0,)))
    if step:  # every 7 minutes from :00 to :56 of each hour
        return f"{interval_words(step)} from {time_of(minutes[0])} to {time_of(minutes[-1])} of each hour"
    return f"every hour at {_ranges(minutes, time_of, dash=' to ')}"  # every hour at :01 to :05 and :30


def _numbered(unit: str, values: Sequence[int]) -> str:
    if len(values) == 1:
        return f"{unit} {values[0]}"
    return f"{unit}s {_ranges(values, str)}"


def _ranges(values: Sequence[int], name: Callable[[int], str], dash: str = "-", conjunction: str = "and") -> str:
    """Such as `1-5, 9 and 12`, or `0, 7, 14 ... 56`."""
    gaps = {later - earlier for earlier, later in pairwise(values)}
    if len(values) > FEW + 2 and len(gaps) == 1 and gaps != {1}:
        return f"{', '.join(map(name, values[:3]))} ... {name(values[-1])}"

    runs = [[values[0]]]
    for earlier, later in pairwise(values):
        if later != earlier + 1:
            runs.append([])
        runs[-1].append(later)
    parts = []
    for run in runs:
        if len(run) > 2:
            parts.append(f"{name(run[0])}{dash}{name(run[-1])}")
        else:
            parts.extend(map(name, run))
    return join_words(parts, conjunction)


def _recurrence(dates: Dates) -> str:
    """The days, as they stand before a time."""
    if dates.is_daily:
        return "daily"
    words = _dates(dates)
    if dates.days == EVERY_DAY and dates.weekdays == EVERY_WEEKDAY:  # daily in Mar
        return f"daily {words}"
    if dates.days == EVERY_DAY and not dates.nth_weekdays:  # Sundays
        return words.removeprefix("on ")
    if len(dates.days) == 1 and dates.weekdays == EVERY_WEEKDAY:
        [day] = dates.days
        if len(dates.months) == 12 and day <= 28:  # monthly on the 1st, but not every month has a 31st
            return f"monthly {words}"
        if len(dates.months) == 1 and (dates.months[0], day) != (2, 29):  # yearly on 1 Jan
            return f"yearly {words}"
    return words


def _dates(dates: Dates) -> str:
    has_every_month = len(dates.months) == 12
    months = _ranges(dates.months, lambda month: MONTH_NAMES[month])

    if dates.weekdays == EVERY_WEEKDAY:
        if dates.days == EVERY_DAY:  # in Mar
            return f"in {months}"
        if has_every_month:  # on the 1st and 15th
            return f"on {_days(dates)}"
        if len(dates.days) == len(dates.months) == 1 and min(dates.days) > 0 and not dates.nearest_workday:
            return f"on {min(dates.days)} {months}"  # on 29 Feb
        return f"on {_days(dates)} of {months}"  # on the 1st of Jan and Jul

    if dates.days == EVERY_DAY:  # on Fridays
        words = f"on {_weekdays(dates, 'and', suffix='s')}"
    elif dates.either:  # on the 13th and on Fridays
        words = f"on {_days(dates)} and on {_weekdays(dates, 'and', suffix='s')}"
    else:  # on the 13th if it is Friday
        words = f"on {_days(dates)} if it is {_weekdays(dates, 'or', suffix='')}"
    if has_every_month:
        return words
    if dates.either:
        return f"{words}, in {months}"
    return f"{words} in {months}"


def _days(dates: Dates) -> str:
    parts = []
    numbers = sorted(day for day in dates.days if day > 0)
    if numbers:
        parts.append(_ranges(numbers, _ordinal))
    if LAST_WORKDAY in dates.days:
        parts.append("last weekday")
    if LAST in dates.days:
        parts.append("last day")
    if dates.nearest_workday:
        return f"the weekday nearest the {join_words(parts)}"
    return f"the {join_words(parts)}"


def _weekdays(dates: Dates, conjunction: str, suffix: str) -> str:
    parts = []
    if len(dates.weekdays) == 1:
        parts.append(WEEKDAY_NAMES[min(dates.weekdays)] + suffix)
    elif dates.weekdays:
        days = sorted(dates.weekdays)
        sunday_starts_a_run = {1, 2} <= dates.weekdays and SATURDAY not in dates.weekdays
        if SUNDAY in days and not sunday_starts_a_run:  # `Sat and Sun`, but `Sun-Thu`
            days = [*days[1:], 7]
        parts.append(_ranges(days, lambda day: WEEKDAY_NAMES[day % 7][:3], conjunction=conjunction))
    for weekday, position in sorted(dates.nth_weekdays):
        parts.append(f"the {_ordinal(position)} {WEEKDAY_NAMES[weekday]}")
    return join_words(parts, conjunction)


def _ordinal(number: int) -> str:
    if number == LAST:
        return "last"
    if number in (11, 12, 13):
        return f"{number}th"
    suffix = {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"
