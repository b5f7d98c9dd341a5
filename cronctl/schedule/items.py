"""One field of an expression: its list items, and the values that a dialect gives them."""

import re
from typing import NamedTuple

from cronctl.schedule.dialects import MONTHS, SUNDAY_FIRST, Dialect, InvalidSchedule, Quirk, RejectedByLatest
from cronctl.schedule.fields import LAST, LAST_WORKDAY

ITEM = re.compile(r"(?:\*|(\d{1,9}|[a-z]+)(?:-(\d{1,9}|[a-z]+))?)(?:/(\d{1,9}))?", re.ASCII)
PLAIN_ITEM = r"\d+|(\*|\d+-\d+)(/\d+)?"
BOUNDS = {"second": (0, 59), "minute": (0, 59), "hour": (0, 23), "day": (1, 31)}
SPECIAL_DAYS = {"l": LAST, "lw": LAST_WORKDAY}


class Field(NamedTuple):
    """Its values are in `Fields`' numbering, whatever the dialect's."""

    text: str  # as the engine reads it
    values: frozenset[int]
    nth: frozenset[tuple[int, int]]


def is_dropped(item: str, dialect: Dialect) -> bool:
    return Quirk.DROPS_UNKNOWN_ITEMS in dialect.quirks and not re.fullmatch(PLAIN_ITEM, item)


class FieldReader:
    def __init__(self, name: str, dialect: Dialect) -> None:
        self.name, self.dialect, self.quirks = name, dialect, dialect.quirks
        if name == "weekday":
            self.low, self.high = 0, len(dialect.weekdays) - 1 - (Quirk.SEVEN_IS_ZERO_FIRST in self.quirks)
        else:
            self.low, self.high = BOUNDS.get(name, (dialect.first_month, dialect.first_month + 11))

    def read(self, text: str) -> Field:
        items = [self._rewritten(item) for item in text.split(",") if not is_dropped(item, self.dialect)]
        if not items:
            raise InvalidSchedule(f"the {self.name} `{text}` matches no values")
        values: set[int] = set()
        nth: set[tuple[int, int]] = set()
        for item in items:
            if position := self._nth_weekday(item):
                nth.add(position)
                continue
            more = self._values(item)
            if Quirk.NO_DUPLICATES in self.quirks and values & more:
                raise RejectedByLatest(f"the {self.name} `{text}` gives a value twice, which only older releases allow")
            values |= more
        return Field(",".join(items), frozenset(values), frozenset(nth))

    def _rewritten(self, item: str) -> str:
        if not self.dialect.ignores_case and "l" in re.sub("(?i)jul", "", item):
            raise self._unreadable(item)
        item = item.lower()
        for fields, pattern, replacement in self.dialect.rewrites:
            if fields == "any" or self.name in fields.split():
                item = re.sub(pattern, replacement, item)
        return item

    def _nth_weekday(self, item: str) -> tuple[int, int] | None:
        if self.name != "weekday":
            return None
        weekday, _, position = item.partition("#")
        if "5#2" in self.dialect.forms and position in ("1", "2", "3", "4", "5", str(LAST)):
            return self._canonical(self._number(weekday)), int(position)
        if "5L" in self.dialect.forms and item.endswith("l"):
            return self._canonical(self._number(item[:-1])), LAST
        return None

    def _values(self, item: str) -> set[int]:
        if self.name == "day" and item in SPECIAL_DAYS and item.upper() in self.dialect.forms:
            return {SPECIAL_DAYS[item]}
        match = ITEM.fullmatch(item)
        if not match:
            raise self._unreadable(item)
        first, last, step = match.groups()
        run = self._run(item, first, last, stepped=bool(step))
        if step and int(step) == 0:
            raise InvalidSchedule(f"the {self.name} `{item}` has a step of zero")
        if step and Quirk.NO_WIDE_STEP in self.quirks and int(step) > (run[-1] or self.high) - run[0]:
            raise InvalidSchedule(f"the {self.name} `{item}` has a step that is wider than its range")
        return {self._canonical(value) for value in run[:: int(step or 1)]}

    def _run(self, item: str, first: str | None, last: str | None, *, stepped: bool) -> list[int]:
        """The values that an item's step is taken over."""
        everything = list(range(self.low, self.high + 1))
        if first is None:
            if stepped and self.name == "weekday" and Quirk.NO_WEEKDAY_STAR_STEP in self.quirks:
                raise InvalidSchedule(f"the weekday cannot be `{item}`; list the days")
            return everything
        start = self._number(first)
        if last is None:
            if stepped and Quirk.NO_OPEN_STEP in self.quirks:
                raise InvalidSchedule(f"the {self.name} `{item}` has a step and no range")
            return everything[start - self.low :] if stepped else [start]
        end = self._number(last)
        if start == end and Quirk.EQUAL_ENDS_MEAN_ALL in self.quirks:
            return everything
        if start <= end:
            return list(range(start, end + 1))
        if Quirk.RANGES_WRAP not in self.quirks:
            raise InvalidSchedule(f"the {self.name} range `{item}` runs backwards")
        return [*range(start, 7 if self.name == "weekday" else self.high + 1), *range(self.low, end + 1)]

    def _number(self, word: str) -> int:
        anywhere = Quirk.NAMES_ANYWHERE in self.quirks
        if word in MONTHS and (anywhere or self.name == "month"):
            number = MONTHS.index(word) + self.dialect.first_month
        elif word in SUNDAY_FIRST and (anywhere or self.name == "weekday"):
            number = self.dialect.weekdays.index(word)
        elif word.isdecimal() and word.isascii() and len(word) < 10:
            number = int(word)
        else:
            raise self._unreadable(word)
        if number == 7 and self.name == "weekday" and Quirk.SEVEN_IS_ZERO_FIRST in self.quirks:
            return 0
        if not self.low <= number <= self.high:
            raise InvalidSchedule(f"the {self.name} {word} is outside {self.low}-{self.high}")
        return number

    def _canonical(self, number: int) -> int:
        if self.name == "weekday":
            return SUNDAY_FIRST.index(self.dialect.weekdays[number])
        return number + 1 - self.dialect.first_month if self.name == "month" else number

    def _unreadable(self, item: str) -> InvalidSchedule:
        return InvalidSchedule(f"it cannot read the {self.name} `{item}`" if item else f"a {self.name} is missing")
