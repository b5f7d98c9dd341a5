"""A stretch of time, and a schedule's starts in it, taken from its fields a day at a time.

A day's starts are a bitmap: one integer, whose bit n is set if a job starts in second n of that day. Most days are
alike, so few of these are ever made.
"""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, date, datetime, tzinfo
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from cronctl.errors import CronctlError
from cronctl.schedule.fields import DAY, EPOCH, HOUR, MINUTE, Dates, Fields
from cronctl.schedule.ticks import Schedule
from cronctl.schedule.zones import clock_changes, offset_at
from cronctl.text.times import parse_time

LONGEST_YEARS = 10

Bitmap = int


class DailyStarts(NamedTuple):
    bitmaps: list[Bitmap]  # the distinct days
    indexes: list[int]  # into those, for each of the window's days

    def on_day(self, number: int) -> Bitmap:
        return self.bitmaps[self.indexes[number]]

    def counted(self) -> list[tuple[Bitmap, int]]:
        """Each distinct day, and how often it comes."""
        return [(self.bitmaps[index], count) for index, count in Counter(self.indexes).items()]


class OffsetSpan(NamedTuple):
    """One day on some zone's clock, or the part of it that has no clock change."""

    start: int
    length: int
    wall: int  # what that clock shows at the start
    follows_change: bool  # it lies in the hour after a clock change


class Slice(NamedTuple):
    """Seconds of a schedule's day, and where they fall in a day of the window.

    Seen from UTC, a day of a schedule in Tokyo is two slices: 09:00 to 24:00, and 00:00 to 09:00 of the next date.
    """

    source: int  # the second of the schedule's day
    length: int
    target: int  # the second of the window's day
    after_change: int | None  # its start, if it lies in the hour after a clock change


Layout = tuple[Slice, ...]  # those of one day's slices whose dates match


class Window:
    """From `start` up to but not including `end`, on the clock of their zone."""

    def __init__(self, start: datetime, end: datetime) -> None:
        self.start = start
        self.end = end
        self.zone = start.tzinfo or UTC
        self.first = int(start.timestamp())
        seconds = int(end.timestamp() - start.timestamp())
        if seconds <= 0:
            raise CronctlError(f"--to ({end.isoformat()}) must come after --from ({start.isoformat()}).")
        if seconds > LONGEST_YEARS * 366 * DAY:
            raise CronctlError(f"The window may be at most {LONGEST_YEARS} years long.")
        self.days = list(_stretches(self.first, self.first + seconds, self.zone))
        self._slices: dict[tuple[tzinfo, int], list[list[tuple[date, Slice]]]] = {}
        self._layouts: dict[tuple[tzinfo, int, Dates], tuple[list[Layout], list[int]]] = {}

    @classmethod
    def read(cls, start: str, end: str, zone: tzinfo) -> "Window":
        first = parse_time(start, "--from", zone, datetime.now(UTC)).replace(microsecond=0)
        return cls(first, parse_time(end, "--to", zone, first).replace(microsecond=0))

    def starts(self, schedule: Schedule, zone: tzinfo, delay: int) -> DailyStarts:
        key = zone, delay, schedule.fields.dates
        if key not in self._layouts:
            self._layouts[key] = self._find_layouts(schedule, zone, delay)
        layouts, indexes = self._layouts[key]
        bitmaps = [sum(_bitmap(part, schedule, zone) << part.target for part in layout) for layout in layouts]
        return DailyStarts(bitmaps, indexes)

    def _find_layouts(self, schedule: Schedule, zone: tzinfo, delay: int) -> tuple[list[Layout], list[int]]:
        """The distinct layouts, and the index of each day's."""
        if (zone, delay) not in self._slices:
            self._slices[zone, delay] = [list(_slices(day, zone, delay)) for day in self.days]
        slices_by_day = self._slices[zone, delay]
        months = {(when.year, when.month) for slices in slices_by_day for when, _ in slices}
        matching_days = {month: schedule.days_in(*month) for month in months}

        layouts: dict[Layout, int] = {}
        indexes = []
        for slices in slices_by_day:
            layout = tuple(
                part for when, part in slices if part.after_change or when.day in matching_days[when.year, when.month]
            )
            indexes.append(layouts.setdefault(layout, len(layouts)))
        return list(layouts), indexes


def _stretches(start: int, end: int, zone: tzinfo) -> Iterator[OffsetSpan]:
    """Cuts at each midnight, at each clock change, and at the end of the hour after it."""
    changes = clock_changes(zone, start, end)
    cuts = {cut for change in changes for cut in (change.at, change.end) if start < cut < end}
    for moment, stop in pairwise(sorted({start, end, *cuts})):
        offset = offset_at(moment, zone)
        follows_change = any(change.at <= moment < change.end for change in changes)
        while moment < stop:
            until_midnight = DAY - (moment + offset) % DAY
            length = min(stop - moment, until_midnight)
            yield OffsetSpan(moment, length, moment + offset, follows_change)
            moment += length


def _slices(day: OffsetSpan, zone: tzinfo, delay: int) -> Iterator[tuple[date, Slice]]:
    """Each with its date in the schedule's zone."""
    first_tick = day.start - delay
    for stretch in _stretches(first_tick, first_tick + day.length, zone):
        part = Slice(
            source=stretch.wall % DAY,
            length=stretch.length,
            target=day.wall % DAY + stretch.start - first_tick,
            after_change=stretch.start if stretch.follows_change else None,
        )
        yield date.fromordinal(EPOCH + stretch.wall // DAY), part


def _bitmap(part: Slice, schedule: Schedule, zone: tzinfo) -> Bitmap:
    mask = (1 << part.length) - 1
    regular = (_whole_day(schedule.fields) >> part.source) & mask
    if part.after_change is None:
        return regular

    # In the hour after a clock change the engine runs all of its ticks or none, and may make up a skipped one.
    start = part.after_change
    end = start + part.length
    first = schedule.next_tick(start - 1, zone)
    if first is None or first >= end:
        return 0
    first_regular = schedule.next_tick_at_offset(start, offset_at(start, zone))
    if first_regular is None or first_regular >= end:  # its date does not match
        regular = 0
    return regular | (1 << (first - start))


@lru_cache(maxsize=16)
def _whole_day(fields: Fields) -> Bitmap:
    """A minute's bitmap is copied to each matching minute, and that hour's to each matching hour."""
    bitmap = 1
    for values, unit in ((fields.seconds, 1), (fields.minutes, MINUTE), (fields.hours, HOUR)):
        bitmap = sum(bitmap << (value * unit) for value in values)
    return bitmap
