"""An expression to its schedule, by a dialect's rules."""

import re
from functools import lru_cache
from typing import NamedTuple

from cronctl.schedule.dialects import (
    FIELD_NAMES,
    MONTHS,
    SUNDAY_FIRST,
    DayRule,
    Dialect,
    ImpossibleDate,
    InvalidSchedule,
    NotModelled,
    Quirk,
    RejectedByLatest,
    dialect_named,
)
from cronctl.schedule.fields import EVERY_DAY, EVERY_WEEKDAY, LAST, LAST_WORKDAY, MONTH_LENGTHS, Dates, Fields
from cronctl.schedule.ticks import Schedule

LONGEST_EXPRESSION = 1024
# `*`, `5` or `mon-fri`, each with an optional step such as `/2`.
ITEM = re.compile(r"(?:\*|(?P<first>\d{1,9}|[a-z]+)(?:-(?P<last>\d{1,9}|[a-z]+))?)(?:/(?P<step>\d{1,9}))?", re.ASCII)
NUMERIC_ITEM = re.compile(r"\d+|(\*|\d+-\d+)(/\d+)?")
BOUNDS = {"second": (0, 59), "minute": (0, 59), "hour": (0, 23), "day": (1, 31)}
SPECIAL_DAYS = {"l": LAST, "lw": LAST_WORKDAY}


@lru_cache(maxsize=4096)
def parse(expression: str, dialect: str = "cronctl") -> Schedule:
    if len(expression) > LONGEST_EXPRESSION:
        raise NotModelled(f"cronctl reads schedules of up to {LONGEST_EXPRESSION} characters.")
    engine = dialect_named(dialect)
    try:
        if engine.uses_croniter:
            from cronctl.schedule.with_croniter import CroniterSchedule

            return CroniterSchedule(expression, engine)
        texts = _split(expression, engine)
        return Schedule(expression, engine, texts, _expand(texts, engine))
    except InvalidSchedule as reason:
        raise type(reason)(f"{dialect} rejects `{expression}`: {reason}.") from None


def is_dropped(item: str, dialect: Dialect) -> bool:
    """Huey reads `0, 15` as `0`, since ` 15` is no number."""
    return Quirk.DROPS_UNKNOWN_ITEMS in dialect.quirks and not NUMERIC_ITEM.fullmatch(item)


class Field(NamedTuple):
    """Its values are in `Fields`' numbering, whatever the dialect's."""

    text: str  # as the engine reads it
    values: frozenset[int]
    nth_weekdays: frozenset[tuple[int, int]]


class FieldParser:
    def __init__(self, name: str, dialect: Dialect) -> None:
        self.name = name
        self.dialect = dialect
        self.quirks = dialect.quirks
        if name == "weekday":
            self.low, self.high = 0, len(dialect.weekdays) - 1
        elif name == "month":
            self.low, self.high = dialect.first_month, dialect.first_month + 11
        else:
            self.low, self.high = BOUNDS[name]

    def parse(self, text: str) -> Field:
        items = [self._rewrite(item) for item in text.split(",") if not is_dropped(item, self.dialect)]
        if not items:
            raise InvalidSchedule(f"the {self.name} `{text}` matches no values")
        values: set[int] = set()
        nth_weekdays: set[tuple[int, int]] = set()
        for item in items:
            nth_weekday = self._nth_weekday(item)
            if nth_weekday:
                nth_weekdays.add(nth_weekday)
                continue
            more = self._values(item)
            if Quirk.NO_DUPLICATES in self.quirks and values & more:
                raise RejectedByLatest(f"the {self.name} `{text}` gives a value twice, which only older releases allow")
            values |= more
        return Field(",".join(items), frozenset(values), frozenset(nth_weekdays))

    def _rewrite(self, item: str) -> str:
        has_small_l = "l" in re.sub("(?i)jul", "", item)  # `5l` for `5L`
        if has_small_l and not self.dialect.ignores_case:
            raise self._unreadable(item)
        item = item.lower()
        for rewrite in self.dialect.rewrites:
            if self.name in rewrite.fields:
                item = re.sub(rewrite.pattern, rewrite.replacement, item)
        return item

    def _nth_weekday(self, item: str) -> tuple[int, int] | None:
        """`5#2` is the month's second Friday, and `5L` its last."""
        if self.name != "weekday":
            return None
        weekday, _, position = item.partition("#")
        if "5#2" in self.dialect.forms and position in ("1", "2", "3", "4", "5", str(LAST)):
            return self._renumber(self._number(weekday)), int(position)
        if "5L" in self.dialect.forms and item.endswith("l"):
            return self._renumber(self._number(item.removesuffix("l"))), LAST
        return None

    def _values(self, item: str) -> set[int]:
        if self.name == "day" and item in SPECIAL_DAYS and item.upper() in self.dialect.forms:
            return {SPECIAL_DAYS[item]}
        match = ITEM.fullmatch(item)
        if not match:
            raise self._unreadable(item)
        values = self._range(item, match["first"], match["last"], has_step=bool(match["step"]))
        if match["step"]:
            step = int(match["step"])
            if step == 0:
                raise InvalidSchedule(f"the {self.name} `{item}` has a step of zero")
            end = values[-1] or self.high  # APScheduler takes the end of `0-0/5` for no end
            if Quirk.NO_WIDE_STEP in self.quirks and step > end - values[0]:
                raise InvalidSchedule(f"the {self.name} `{item}` has a step that is wider than its range")
            if Quirk.STEPS_ARE_MULTIPLES in self.quirks:
                values = [value for value in values if value % step == 0]
            else:
                values = values[::step]
            if not values:
                raise InvalidSchedule(f"the {self.name} `{item}` matches no values")
        return {self._renumber(value) for value in values}

    def _range(self, item: str, first: str | None, last: str | None, *, has_step: bool) -> list[int]:
        """The values that an item's step is taken over."""
        if first is None:  # `*` or `*/2`
            if has_step and self.name == "weekday" and Quirk.NO_WEEKDAY_STAR_STEP in self.quirks:
                raise InvalidSchedule(f"the weekday cannot be `{item}`; list the days")
            return list(range(self.low, self.high + 1))
        start = self._number(first)
        if last is None and not has_step:  # `5`
            return [start]
        if last is None:  # `5/15`
            if Quirk.NO_OPEN_STEP in self.quirks:
                raise InvalidSchedule(f"the {self.name} `{item}` has a step and no range")
            return list(range(start, self.high + 1))
        end = self._number(last)
        if start <= end:  # `9-17`
            return list(range(start, end + 1))
        if Quirk.RANGES_SWAP in self.quirks:
            return list(range(end, start + 1))
        if Quirk.RANGES_WRAP not in self.quirks:  # `22-2`
            raise InvalidSchedule(f"the {self.name} range `{item}` runs backwards")
        turn = 6 if self.name == "weekday" else self.high  # Sunday is not counted as both 7 and 0
        return [*range(start, turn + 1), *range(self.low, end + 1)]

    def _number(self, word: str) -> int:
        if Quirk.NUMBERS_ONLY in self.quirks and word.isalpha():
            raise InvalidSchedule(f"the {self.name} `{word}` must be a number")
        names_anywhere = Quirk.NAMES_ANYWHERE in self.quirks
        if word in MONTHS and (names_anywhere or self.name == "month"):
            number = MONTHS.index(word) + self.dialect.first_month
        elif word in SUNDAY_FIRST and (names_anywhere or self.name == "weekday"):
            number = self.dialect.weekdays.index(word)
        elif word.isdecimal() and word.isascii() and len(word) < 10:
            number = int(word)
        else:
            raise self._unreadable(word)
        if not self.low <= number <= self.high:
            raise InvalidSchedule(f"the {self.name} {word} is outside {self.low}-{self.high}")
        return number

    def _renumber(self, number: int) -> int:
        """From the dialect's numbering to `Fields`'."""
        if self.name == "weekday":
            return SUNDAY_FIRST.index(self.dialect.weekdays[number])
        if self.name == "month":
            return number + 1 - self.dialect.first_month
        return number

    def _unreadable(self, item: str) -> InvalidSchedule:
        if not item:
            return InvalidSchedule(f"a {self.name} is missing")
        return InvalidSchedule(f"it cannot read the {self.name} `{item}`")


def _split(expression: str, dialect: Dialect) -> dict[str, str]:
    """The text of each of the six fields."""
    text = expression.lower() if dialect.ignores_case else expression
    if dialect.unmodelled and re.search(dialect.unmodelled, text.strip()):
        raise NotModelled(f"cronctl does not model `{expression}` as {dialect.name} reads it.")
    words = dialect.presets.get(text, expression).split()
    if words and words[0].startswith("@"):
        if dialect.presets:
            raise InvalidSchedule(f"it knows {', '.join(dialect.presets)}; write the fields out")
        raise InvalidSchedule("it has no @ names; write the fields out")
    if len(words) not in dialect.field_counts:
        usual_counts = " or ".join(str(count) for count in dialect.field_counts if count >= 5)
        raise InvalidSchedule(f"it takes {usual_counts} fields, not {len(words)}")
    omitted = ["0", "*", "*", "*", "*", "*"][: len(FIELD_NAMES) - len(words)]
    return dict(zip(FIELD_NAMES, omitted + words, strict=True))


@lru_cache(maxsize=4096)
def _parse_field(name: str, text: str, dialect: str) -> Field:
    """A thousand schedules share a few dozen fields."""
    return FieldParser(name, dialect_named(dialect)).parse(text)


def _expand(texts: dict[str, str], dialect: Dialect) -> Fields:
    second, minute, hour, day, month, weekday = (_parse_field(name, texts[name], dialect.name) for name in FIELD_NAMES)
    seconds, minutes, hours, months = (tuple(sorted(field.values)) for field in (second, minute, hour, month))
    if Quirk.NTH_STANDS_ALONE in dialect.quirks and "#" in weekday.text and "," in weekday.text:
        raise InvalidSchedule(f"the weekday `{weekday.text}` has `#` in a list")
    if Quirk.ONE_DAY_FIELD in dialect.quirks and "*" not in (day.text, weekday.text):
        raise InvalidSchedule("either the day or the weekday must be `*`")

    days = day.values
    is_impossible = min(days) > max(MONTH_LENGTHS[number] for number in months)  # 30 February
    if is_impossible and dialect.impossible_date is ImpossibleDate.CARRIED:
        days = frozenset(number % MONTH_LENGTHS[months[-1]] for number in days)
    either = _either_day_is_enough(day, weekday, dialect.day_rule)
    if is_impossible and not either and dialect.impossible_date is ImpossibleDate.REJECTED:
        raise InvalidSchedule(f"none of its months has a day {min(days)}")

    dates = Dates(months, days, weekday.values, weekday.nth_weekdays, either)
    return Fields(seconds, minutes, hours, dates.simplified())


def _either_day_is_enough(day: Field, weekday: Field, rule: DayRule) -> bool:
    if rule is DayRule.EITHER_UNLESS_FULL:
        return day.values != EVERY_DAY and weekday.values != EVERY_WEEKDAY
    if rule is DayRule.EITHER_UNLESS_STARRED:
        return not day.text.startswith("*") and not weekday.text.startswith("*")
    if rule is DayRule.EITHER_UNLESS_STAR:
        return "*" not in day.text.split(",") and "*" not in weekday.text.split(",")
    return False
