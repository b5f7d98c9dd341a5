"""A parsed schedule, and its ticks in a zone. A tick is a whole number of seconds since 1970."""

from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from itertools import pairwise
from math import floor, inf
from zlib import crc32

from cronctl.schedule.dialects import CRONCTL, Dialect, NotModelled, Quirk, RepeatedHour, SkippedTime
from cronctl.schedule.fields import DAY, HOUR, LONGEST_GAP_YEARS, MINUTE, Fields
from cronctl.schedule.words import describe
from cronctl.schedule.zones import ClockChange, clock_changes, offset_at, steady_offset

LONGEST_GAP = LONGEST_GAP_YEARS * 366 * DAY
SHORTEST_SPREAD_PERIOD, LONGEST_SPREAD_PERIOD = 10, HOUR


class Schedule:
    def __init__(self, expression: str, dialect: Dialect, texts: dict[str, str], fields: Fields) -> None:
        self.expression = expression
        self.dialect = dialect
        self.texts = texts  # each field as it is written, by its name
        self.fields = fields

    @cached_property
    def words(self) -> str:
        if self.never_fires:
            return "never"
        return describe(self.fields)

    @cached_property
    def never_fires(self) -> bool:
        return self.next_tick_at_offset(0, 0) is None

    @cached_property
    def period(self) -> float:
        """The typical seconds between ticks: the mean within the smallest unit that holds several."""
        if self.never_fires:
            return inf
        seconds, minutes, hours, dates = self.fields
        for values, unit in ((seconds, MINUTE), (minutes, HOUR), (hours, DAY)):
            if len(values) > 1:
                return unit / len(values)
        days = dates.per_year() or 1  # it is 0 for a date that only `31W` finds, in February
        return round(366 * DAY / days)

    @cached_property
    def same_in_every_zone(self) -> bool:
        """Zones differ by multiples of a quarter of an hour."""
        _, minutes, hours, dates = self.fields
        return dates.is_daily and len(hours) == 24 and {(minute + 15) % 60 for minute in minutes} == set(minutes)

    @cached_property
    def skipped_time(self) -> SkippedTime:
        """What comes of this schedule's ticks in an hour that the clock skips."""
        if self.dialect.skipped_time is SkippedTime.SINGLE_AT_CHANGE:
            return SkippedTime.AT_CHANGE if self._has_one_time else SkippedTime.LOST
        if self.dialect.skipped_time is not SkippedTime.FIXED_AT_CHANGE:
            return self.dialect.skipped_time
        if self._is_starred:
            return SkippedTime.LOST
        return SkippedTime.AT_CHANGE

    def repeats(self, change: ClockChange) -> bool:
        """Whether it runs again in the hour that this change repeats."""
        rule = self.dialect.repeated_hour
        if rule is RepeatedHour.HOURLY:
            return len(self.fields.hours) == 24
        if rule is RepeatedHour.CONTINUING:
            return self._first_between(change.end, change.end + HOUR, change.after) is not None
        if rule is RepeatedHour.STARRED:
            return self._is_starred
        if rule is RepeatedHour.SEVERAL_A_DAY:
            return not self._has_one_time
        return rule is RepeatedHour.ALL

    @property
    def _has_one_time(self) -> bool:
        return len(self.fields.seconds) == len(self.fields.minutes) == len(self.fields.hours) == 1

    @property
    def _is_starred(self) -> bool:
        return self.texts["minute"].startswith("*") or self.texts["hour"].startswith("*")

    def days_in(self, year: int, month: int) -> tuple[int, ...]:
        return self.fields.dates.in_month(year, month)

    def times(self, after: datetime, zone: tzinfo) -> Iterator[datetime]:
        """What the engine does when it is started at `after`."""
        tick = self.next_tick(after.timestamp(), zone, just_started=True)
        while tick is not None:
            yield datetime.fromtimestamp(tick, zone)
            tick = self.next_tick(tick, zone, just_started=True)

    def next_tick(self, after: float, zone: tzinfo, *, just_started: bool = False) -> int | None:
        """Whether the engine was `just_started` at `after` matters only in the hour after a clock change."""
        tick = self._first_from(floor(after) + 1, zone, just_started=just_started)
        if tick is not None and Quirk.IRREGULAR_AT_CHANGE in self.dialect.quirks:
            for change in clock_changes(zone, tick, tick + HOUR):
                if change.goes_back:  # it is in the first pass of a repeated hour, and may run only in the second
                    raise self._not_modelled(change)
        return tick

    def _first_from(self, start: int, zone: tzinfo, *, just_started: bool) -> int | None:
        while True:
            offset = steady_offset(zone, start // DAY)
            is_steady_day = offset is not None
            if offset is None:
                offset = offset_at(start, zone)
            tick = self.next_tick_at_offset(start, offset)
            if tick is None or (is_steady_day and tick // DAY == start // DAY):
                return tick

            changes = clock_changes(zone, start, tick)
            if not changes:
                return tick
            change = changes[0]
            if change.goes_back:
                tick = self._in_repeated_hour(change, max(start, change.at), just_started=just_started)
            else:
                tick = self._after_skipped_hour(change, max(start, change.at), just_started=just_started)
            if tick is not None:
                return tick
            start = change.end

    def previous_tick(self, at: float, zone: tzinfo) -> int | None:
        """The latest tick at or before `at`. It looks further and further back for any tick, and then bisects."""
        latest = floor(at)
        reach = 1
        tick = self.next_tick(latest - reach, zone)
        while tick is None or tick > latest:
            if reach > LONGEST_GAP or self.never_fires:
                return None
            reach *= 8
            tick = self.next_tick(latest - reach, zone)
        while tick < latest:  # the answer lies from `tick` to `latest`
            middle = (tick + latest) // 2
            later = self.next_tick(middle, zone)
            if later is not None and later <= latest:
                tick = later
            else:
                latest = middle
        return tick

    def count_ticks(self, after: float, until: float, zone: tzinfo) -> int:
        """Those after `after`, up to and including `until`. Whole hours and minutes are counted without stepping."""
        in_a_minute = len(self.fields.seconds)
        in_an_hour = in_a_minute * len(self.fields.minutes)
        count = 0
        tick = self.next_tick(after, zone)
        while tick is not None and tick <= until:
            counted_until, ticks = tick, 1
            offset = steady_offset(zone, tick // DAY)
            if offset is not None and steady_offset(zone, tick // DAY + 1) == offset:
                for unit, in_a_unit in ((MINUTE, in_a_minute), (HOUR, in_an_hour)):
                    start = tick - (tick + offset) % unit
                    if after < start and start + unit - 1 <= until:
                        counted_until, ticks = start + unit - 1, in_a_unit
            count += ticks
            after = counted_until
            tick = self.next_tick(after, zone)
        return count

    def nearest_tick(self, at: float, zone: tzinfo) -> int | None:
        ticks = [tick for tick in (self.previous_tick(at, zone), self.next_tick(at, zone)) if tick is not None]
        return min(ticks, key=lambda tick: abs(tick - at), default=None)

    def next_tick_at_offset(self, start: int, offset: int) -> int | None:
        """The first tick at or after `start`, on a clock that stays at this offset from UTC."""
        wall = self.fields.first_from(start + offset)
        if wall is None:
            return None
        return wall - offset

    def _in_repeated_hour(self, change: ClockChange, start: int, *, just_started: bool) -> int | None:
        """The first tick from `start` in the second pass of 02:00 to 03:00."""
        tick = self._first_between(start, change.end, change.after)
        if tick is None:
            return None
        self._require_whole_hour(change)
        missed_first_pass = just_started and start > change.at
        if self.repeats(change) or (missed_first_pass and Quirk.FORGETS_FIRST_PASS in self.dialect.quirks):
            return tick
        return None

    def _after_skipped_hour(self, change: ClockChange, start: int, *, just_started: bool) -> int | None:
        """The first tick from `start` in 03:00 to 04:00, where a skipped 02:30 may be made up."""
        regular = self._first_between(start, change.end, change.after)
        skipped = self._first_between(change.at, change.end, change.before)
        missed_change = just_started and start > change.at
        if skipped is None or self.skipped_time is SkippedTime.LOST or missed_change:
            return regular
        self._require_whole_hour(change)
        dates = self.fields.dates
        if Quirk.MISREADS_DATE_AT_GAP in self.dialect.quirks and (dates.either or len(dates.months) < 12):
            raise self._not_modelled(change)
        if Quirk.SHIFTS_ONE_TIME in self.dialect.quirks and not self._is_plain_shift(change):
            raise self._not_modelled(change)
        made_up = change.at if self.skipped_time is SkippedTime.AT_CHANGE else skipped
        if made_up < start:
            return regular
        return min(made_up, regular or made_up)

    def _is_plain_shift(self, change: ClockChange) -> bool:
        """One time moves by an hour, or the times move onto ticks that the next hour has anyway."""
        if self._first_between(change.at, change.end, change.after) is not None:
            return True
        is_midnight = (change.at + change.before) % DAY in (0, DAY - HOUR)
        return len(self.fields.seconds) == len(self.fields.minutes) == 1 and not is_midnight

    def _first_between(self, start: int, end: int, offset: int) -> int | None:
        tick = self.next_tick_at_offset(start, offset)
        if tick is None or tick >= end:
            return None
        return tick

    def _require_whole_hour(self, change: ClockChange) -> None:
        """Lord Howe moves by half an hour, and Chatham at 02:45. Only our own dialect is known to be right there."""
        is_whole_hour = change.end - change.at == HOUR and (change.at + change.before) % HOUR == 0
        if Quirk.IRREGULAR_AT_CHANGE in self.dialect.quirks or (not is_whole_hour and self.dialect is not CRONCTL):
            raise self._not_modelled(change)

    def _not_modelled(self, change: ClockChange) -> NotModelled:
        day = datetime.fromtimestamp(change.at + change.after, UTC).date()
        return NotModelled(
            f"cronctl does not model {self.dialect.name}'s `{self.expression}` at the clock change of {day}."
        )


def spread_seconds(name: str, schedule: Schedule) -> int:
    """How long after each tick cronctl's scheduler starts a job: under a minute, and before the next tick."""
    if not SHORTEST_SPREAD_PERIOD <= schedule.period <= LONGEST_SPREAD_PERIOD:
        return 0
    seconds = schedule.fields.seconds
    shortest_gap = min(later - earlier for earlier, later in pairwise((*seconds, seconds[0] + MINUTE)))
    return crc32(name.encode(errors="replace")) % shortest_gap
