"""A stretch of time, and a schedule's starts in it, taken from its fields a day at a time.

A day's starts are one integer, with a bit for each second. Most days are alike, so few of these are ever made.
"""

from collections.abc import Iterator
from datetime import UTC, date, datetime, tzinfo
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from cronctl.errors import CronctlError
from cronctl.schedule.fields import DAY, EPOCH, HOUR, MINUTE, Dates, Fields
from cronctl.schedule.ticks import Schedule
from cronctl.schedule.zones import changes, offset_at
from cronctl.text.times import parse_time

LONGEST_YEARS = 10


class Stretch(NamedTuple):
    """Part of one day on some zone's clock, with no clock change in it."""

    start: int
    length: int
    wall: int  # what that clock shows at the start
    changing: bool  # it lies in the hour after a clock change


class Piece(NamedTuple):
    """Which seconds of a schedule's day go where in a day of the window."""

    source: int
    length: int
    target: int
    changing_from: int | None


Shape = tuple[Piece, ...]


class Window:
    """From `start` up to but not including `end`, on the clock of their zone."""

    def __init__(self, start: datetime, end: datetime) -> None:
        self.start, self.end, self.zone = start, end, start.tzinfo or UTC
        self.first, self.seconds = int(start.timestamp()), int(end.timestamp() - start.timestamp())
        if self.seconds <= 0:
            raise CronctlError(f"--to ({end.isoformat()}) must come after --from ({start.isoformat()}).")
        if self.seconds > LONGEST_YEARS * 366 * DAY:
            raise CronctlError(f"The window may be at most {LONGEST_YEARS} years long.")
        self.days = list(_stretches(self.first, self.first + self.seconds, self.zone))
        self._pieces: dict[tuple[tzinfo, int], list[list[tuple[date, Piece]]]] = {}
        self._shapes: dict[tuple[tzinfo, int, Dates], tuple[list[Shape], list[int]]] = {}

    @classmethod
    def read(cls, start: str, end: str, zone: tzinfo) -> "Window":
        first = parse_time(start, "--from", zone, datetime.now(UTC)).replace(microsecond=0)
        return cls(first, parse_time(end, "--to", zone, first).replace(microsecond=0))

    def starts(self, schedule: Schedule, zone: tzinfo, delay: int) -> tuple[list[int], list[int]]:
        """The distinct days of starts, and the index of the one that each of `days` has."""
        key = zone, delay, schedule.fields.dates
        if key not in self._shapes:
            self._shapes[key] = self._find_shapes(*key)
        shapes, indexes = self._shapes[key]
        return [sum(_bits(piece, schedule, zone) << piece.target for piece in shape) for shape in shapes], indexes

    def _find_shapes(self, zone: tzinfo, delay: int, dates: Dates) -> tuple[list[Shape], list[int]]:
        if (zone, delay) not in self._pieces:
            self._pieces[zone, delay] = [list(_pieces(day, zone, delay)) for day in self.days]
        months = {(when.year, when.month) for pieces in self._pieces[zone, delay] for when, _ in pieces}
        matching = {month: dates.in_month(*month) for month in months}
        shapes: dict[Shape, int] = {}
        indexes = []
        for pieces in self._pieces[zone, delay]:
            shape = tuple(
                piece for when, piece in pieces if piece.changing_from or when.day in matching[when.year, when.month]
            )
            indexes.append(shapes.setdefault(shape, len(shapes)))
        return list(shapes), indexes


def _stretches(start: int, end: int, zone: tzinfo) -> Iterator[Stretch]:
    met = changes(zone, start, end)
    cuts = sorted({start, end, *(cut for change in met for cut in (change.at, change.end) if start < cut < end)})
    for moment, stop in pairwise(cuts):
        offset, changing = offset_at(moment, zone), any(change.at <= moment < change.end for change in met)
        while moment < stop:
            length = min(stop - moment, DAY - (moment + offset) % DAY)
            yield Stretch(moment, length, moment + offset, changing)
            moment += length


def _pieces(day: Stretch, zone: tzinfo, delay: int) -> Iterator[tuple[date, Piece]]:
    first = day.start - delay
    for start, length, wall, changing in _stretches(first, first + day.length, zone):
        piece = Piece(wall % DAY, length, day.wall % DAY + start - first, start if changing else None)
        yield date.fromordinal(EPOCH + wall // DAY), piece


def _bits(piece: Piece, schedule: Schedule, zone: tzinfo) -> int:
    bits = (_whole_day(schedule.fields) >> piece.source) & ((1 << piece.length) - 1)
    start = piece.changing_from
    if start is None:
        return bits
    # In the hour after a clock change the engine runs all of its ticks or none, and may make up a skipped one.
    first, plain = schedule.next_tick(start - 1, zone), schedule.at_offset(start, offset_at(start, zone))
    if first is None or first >= start + piece.length:
        return 0
    return (bits if plain is not None and plain < start + piece.length else 0) | 1 << (first - start)


@lru_cache(maxsize=16)
def _whole_day(fields: Fields) -> int:
    bits = 1
    for values, unit in ((fields.seconds, 1), (fields.minutes, MINUTE), (fields.hours, HOUR)):
        bits = sum(bits << value * unit for value in values)
    return bits
