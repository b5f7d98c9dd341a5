"""A whole expression to its expanded fields, by a dialect's rules."""

import re

from cronctl.schedule.dialects import SECONDS_FIRST, Days, Dialect, Impossible, InvalidSchedule, NotModelled, Quirk
from cronctl.schedule.fields import EVERY_DAY, EVERY_WEEKDAY, MONTH_LENGTHS, Dates, Fields
from cronctl.schedule.items import Field, FieldReader


def split(expression: str, dialect: Dialect) -> dict[str, str]:
    """The text of each of the six fields."""
    text = expression.lower() if dialect.ignores_case else expression
    words = dialect.presets.get(text, expression).split()
    if words and words[0].startswith("@"):
        known = f"it knows {', '.join(dialect.presets)}" if dialect.presets else "it has no @ names"
        raise InvalidSchedule(f"{known}; write the fields out")
    layout = next((layout for layout in dialect.layouts if len(layout) == len(words)), None)
    if layout is None:
        counts = " or ".join(sorted(str(len(layout)) for layout in dialect.layouts if len(layout) >= 5))
        raise InvalidSchedule(f"it takes {counts} fields, not {len(words)}")
    if dialect.unmodelled and re.search(dialect.unmodelled, text.strip()):
        raise NotModelled(f"cronctl does not model `{expression}` as {dialect.name} reads it.")
    return dict.fromkeys(SECONDS_FIRST, "*") | {"second": "0"} | dict(zip(layout, words, strict=True))


def expand(texts: dict[str, str], dialect: Dialect) -> Fields:
    second, minute, hour, day, month, weekday = (FieldReader(name, dialect).read(texts[name]) for name in SECONDS_FIRST)
    seconds, minutes, hours, months = (tuple(sorted(field.values)) for field in (second, minute, hour, month))
    _check_nth_weekdays(weekday, dialect)
    days = _carried(day.values, months) if dialect.impossible is Impossible.CARRIED else day.values
    either = _either_day(day, weekday, dialect)
    every_day, every_weekday = days >= EVERY_DAY, weekday.values == EVERY_WEEKDAY
    if either and (every_day or every_weekday):
        dates = Dates(months, EVERY_DAY, EVERY_WEEKDAY)
    else:
        nth = frozenset(position for position in weekday.nth if position[0] not in weekday.values)
        dates = Dates(months, EVERY_DAY if every_day else days, weekday.values, nth, either)
    if dialect.impossible is Impossible.REJECTED and not dates.either and _too_late(dates.days, months):
        raise InvalidSchedule(f"none of its months has a day {min(days)}")
    return Fields(seconds, minutes, hours, dates)


def _too_late(days: frozenset[int], months: tuple[int, ...]) -> bool:
    return min(days) > max(MONTH_LENGTHS[month] for month in months)


def _carried(days: frozenset[int], months: tuple[int, ...]) -> frozenset[int]:
    return frozenset(day % MONTH_LENGTHS[months[-1]] for day in days) if _too_late(days, months) else days


def _either_day(day: Field, weekday: Field, dialect: Dialect) -> bool:
    if dialect.days is Days.EITHER_UNLESS_FULL:
        return day.values != EVERY_DAY and weekday.values != EVERY_WEEKDAY
    if dialect.days is Days.EITHER_UNLESS_STARRED:
        return not day.text.startswith("*") and not weekday.text.startswith("*")
    if dialect.days is Days.BOTH or (weekday.nth and Quirk.NTH_NEEDS_BOTH in dialect.quirks):
        return False
    return "*" not in day.text.split(",") and "*" not in weekday.text.split(",")


def _check_nth_weekdays(weekday: Field, dialect: Dialect) -> None:
    if Quirk.NTH_STANDS_ALONE in dialect.quirks and "#" in weekday.text and "," in weekday.text:
        raise InvalidSchedule(f"the weekday `{weekday.text}` has `#` in a list")
    if Quirk.NTH_NEEDS_BOTH in dialect.quirks and weekday.nth and weekday.values:
        if weekday.values | {number for number, _ in weekday.nth} == EVERY_WEEKDAY:
            raise NotModelled(f"cronctl does not model the weekday `{weekday.text}` as {dialect.name} reads it.")
        raise InvalidSchedule(f"the weekday `{weekday.text}` mixes plain days with numbered ones")
