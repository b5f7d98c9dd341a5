"""Schedules in words, from their expanded fields, so that the dialect and the spelling make no difference."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, pairwise, product

from cronctl.schedule.fields import DAY, EVERY_DAY, EVERY_WEEKDAY, HOUR, LAST, LAST_WORKDAY, MINUTE, Dates, Fields

WEEKDAYS = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
MONTHS = ("", "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
UNITS = ((DAY, "day"), (HOUR, "hour"), (MINUTE, "minute"), (1, "second"))
FEW = 4  # values that are listed, even where they follow a pattern


def duration_words(seconds: float) -> str:
    """Exact, in the largest unit that divides it."""
    size, unit = next(((size, unit) for size, unit in UNITS if seconds >= size and seconds % size == 0), UNITS[-1])
    return f"{seconds / size:.12g} {unit}{'' if seconds == size else 's'}"


def interval_words(seconds: float) -> str:
    return f"every {duration_words(seconds).removeprefix('1 ')}"


def describe(fields: Fields) -> str:
    time, dates = _time_of_day(fields), fields.dates
    if time.startswith("at "):
        has_clause = dates.days != EVERY_DAY and dates.weekdays != EVERY_WEEKDAY
        return f"{_recurrence(dates)}{',' if has_clause else ''} {time}"
    return time if dates.daily else f"{time}, {_dates(dates)}"


def listed(words: Iterable[str], joiner: str = "and") -> str:
    *others, last = words
    return f"{', '.join(others)} {joiner} {last}" if others else last


def clock(hour: int, minute: int, second: int = 0) -> str:
    return f"{hour:02}:{minute:02}:{second:02}" if second else f"{hour:02}:{minute:02}"


def _time_of_day(fields: Fields) -> str:
    seconds, minutes, hours, _ = fields
    first, last = clock(hours[0], minutes[0], seconds[0]), clock(hours[-1], minutes[-1], seconds[-1])
    count = len(seconds) * len(minutes) * len(hours)
    step = _even_step(fields)
    if step and step * count == DAY:
        return interval_words(step) + _phase(hours[0], minutes[0], seconds[0], step)
    if count <= FEW or (not step and count == len(hours) <= 2 * FEW):
        return f"at {listed(clock(*time) for time in product(hours, minutes, seconds))}"
    if step:
        return f"{interval_words(step)} from {first} to {last}"
    if len(hours) == 24:
        return _within_hour(fields)
    return f"{_within_hour(fields)}, in {_numbered('hour', hours)}"


def _even_step(fields: Fields) -> int | None:
    """The gap between the ticks of a day, where there are several and it never varies."""
    gaps, span = set(), 0
    for values, unit in ((fields.seconds, 1), (fields.minutes, MINUTE), (fields.hours, HOUR)):
        gaps |= {(later - earlier) * unit - span for earlier, later in pairwise(values)}
        span += (values[-1] - values[0]) * unit
    return gaps.pop() if len(gaps) == 1 else None


def _phase(hour: int, minute: int, second: int, step: int) -> str:
    if hour:
        return f" from {clock(hour, minute, second)}"
    if minute or (second and step >= HOUR):
        return f" {'from' if step < HOUR else 'at'} {clock(0, minute, second)[2:]}"
    return f" {'from' if step < MINUTE else 'at'} second {second}" if second else ""


def _within_hour(fields: Fields) -> str:
    seconds, minutes, _, dates = fields
    all_day = Fields(seconds, minutes, tuple(range(24)), dates)
    if _even_step(all_day):
        return _time_of_day(all_day)
    if len(minutes) == 60:
        return f"every minute at {_numbered('second', seconds)}"
    if len(seconds) * len(minutes) <= FEW:
        return f"every hour at {listed(clock(0, *time)[2:] for time in product(minutes, seconds))}"
    all_hour = Fields(seconds, tuple(range(60)), all_day.hours, dates)
    if len(seconds) > 1:
        return f"{_within_hour(all_hour)}, in {_numbered('minute', minutes)}"
    if step := _even_step(Fields(seconds, minutes, (0,), dates)):
        first, last = (clock(0, minute, seconds[0])[2:] for minute in (minutes[0], minutes[-1]))
        return f"{interval_words(step)} from {first} to {last} of each hour"
    return f"every hour at {_runs(minutes, lambda minute: clock(0, minute, seconds[0])[2:], ' to ')}"


def _numbered(unit: str, values: Sequence[int]) -> str:
    return f"{unit}{'s' if len(values) > 1 else ''} {_runs(values, str)}"


def _runs(values: Sequence[int], name: Callable[[int], str], dash: str = "-", joiner: str = "and") -> str:
    """Such as `1-5, 9 and 12`, or `0, 7, 14 ... 56`."""
    gaps = {later - earlier for earlier, later in pairwise(values)}
    if len(values) > FEW + 2 and len(gaps) == 1 and gaps != {1}:
        return f"{', '.join(map(name, values[:3]))} ... {name(values[-1])}"
    parts = []
    for _, group in groupby(enumerate(values), key=lambda pair: pair[1] - pair[0]):
        run = [name(value) for _, value in group]
        parts += [f"{run[0]}{dash}{run[-1]}"] if len(run) > 2 else run
    return listed(parts, joiner)


def _recurrence(dates: Dates) -> str:
    """The days, as they stand before a time."""
    if dates.daily:
        return "daily"
    words = _dates(dates)
    if dates.days == EVERY_DAY and not dates.nth_weekdays:
        return f"daily {words}" if dates.weekdays == EVERY_WEEKDAY else words.removeprefix("on ")
    if len(dates.days) == 1 and dates.weekdays == EVERY_WEEKDAY and len(dates.months) in (1, 12):
        if len(dates.months) == 12 and max(dates.days) <= 28:
            return f"monthly {words}"
        if len(dates.months) == 1 and (dates.months[0], max(dates.days)) != (2, 29):
            return f"yearly {words}"
    return words


def _dates(dates: Dates) -> str:
    months = "" if len(dates.months) == 12 else _runs(dates.months, MONTHS.__getitem__)
    if dates.weekdays == EVERY_WEEKDAY:
        if dates.days == EVERY_DAY:
            return f"in {months}"
        if len(dates.days) == len(dates.months) == 1 and min(dates.days) > 0:
            return f"on {min(dates.days)} {months}"
        return f"on {_days(dates)} of {months}" if months else f"on {_days(dates)}"
    if dates.days == EVERY_DAY:
        words = f"on {_weekdays(dates, 'and', plural='s')}"
    elif dates.either:
        words = f"on {_days(dates)} and on {_weekdays(dates, 'and', plural='s')}"
    else:
        words = f"on {_days(dates)} if it is {_weekdays(dates, 'or', plural='')}"
    return f"{words}{',' if dates.either else ''} in {months}" if months else words


def _days(dates: Dates) -> str:
    numbers = sorted(day for day in dates.days if day > 0)
    special = [words for day, words in ((LAST_WORKDAY, "last weekday"), (LAST, "last day")) if day in dates.days]
    return "the " + listed([_runs(numbers, _ordinal), *special] if numbers else special)


def _weekdays(dates: Dates, joiner: str, plural: str) -> str:
    parts = [f"the {_ordinal(position)} {WEEKDAYS[weekday]}" for weekday, position in sorted(dates.nth_weekdays)]
    if len(dates.weekdays) == 1:
        parts.insert(0, WEEKDAYS[min(dates.weekdays)] + plural)
    elif dates.weekdays:
        # Sunday ends the week, unless a run starts with it.
        sunday = 0 if {1, 2} <= dates.weekdays and 6 not in dates.weekdays else 7
        days = sorted(day or sunday for day in dates.weekdays)
        parts.insert(0, _runs(days, lambda day: WEEKDAYS[day % 7][:3], joiner=joiner))
    return listed(parts, joiner)


def _ordinal(number: int) -> str:
    if number == LAST:
        return "last"
    return f"{number}{'th' if 10 < number < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"
