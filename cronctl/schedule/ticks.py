"""A parsed schedule, and its ticks in a zone. A tick is a whole number of seconds since 1970."""

from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from functools import cached_property, lru_cache
from itertools import pairwise
from math import floor, inf
from zlib import crc32

from cronctl.schedule.dialects import (
    CRONCTL,
    Dialect,
    InvalidSchedule,
    NotModelled,
    Quirk,
    Repeated,
    Skipped,
    dialect_named,
)
from cronctl.schedule.fields import DAY, HOUR, MINUTE
from cronctl.schedule.syntax import expand, split
from cronctl.schedule.words import describe
from cronctl.schedule.zones import Change, changes, offset_at, steady_offset

LONGEST_EXPRESSION = 1024
LONGEST_GAP = 41 * 366 * DAY
SPREAD_FROM, SPREAD_TO, LONGEST_SPREAD = 10, HOUR, 60


class Schedule:
    def __init__(self, expression: str, dialect: Dialect) -> None:
        self.expression, self.dialect = expression, dialect
        self.texts = split(expression, dialect)
        self.fields = expand(self.texts, dialect)

    @cached_property
    def words(self) -> str:
        return "never" if self.never_fires else describe(self.fields)

    @cached_property
    def never_fires(self) -> bool:
        return not self.fields.dates.daily and self.fields.dates.first_from(0) is None

    @cached_property
    def period(self) -> float:
        """The typical seconds between ticks: the mean within the smallest unit that holds several."""
        seconds, minutes, hours, dates = self.fields
        for values, unit in ((seconds, MINUTE), (minutes, HOUR), (hours, DAY)):
            if len(values) > 1 and not self.never_fires:
                return unit / len(values)
        days = 366 if dates.daily else dates.per_year()
        return round(366 * DAY / days) if days else inf

    @cached_property
    def same_in_every_zone(self) -> bool:
        """Zones differ by multiples of a quarter of an hour."""
        _, minutes, hours, dates = self.fields
        return dates.daily and len(hours) == 24 and {(minute + 15) % 60 for minute in minutes} == set(minutes)

    @cached_property
    def skipped(self) -> Skipped:
        """What comes of this schedule's ticks in an hour that the clock skips."""
        if self.dialect.skipped is Skipped.FIXED_AT_CHANGE:
            return Skipped.LOST if self._starred else Skipped.AT_CHANGE
        return self.dialect.skipped

    def repeats(self, change: Change) -> bool:
        """Whether it runs again in the hour that this change repeats."""
        following = self.at_offset(change.end, change.after)
        return {
            Repeated.NONE: False,
            Repeated.ALL: True,
            Repeated.HOURLY: len(self.fields.hours) == 24,
            Repeated.CONTINUING: following is not None and following < change.end + HOUR,
            Repeated.STARRED: self._starred,
        }[self.dialect.repeated]

    @property
    def _starred(self) -> bool:
        return self.texts["minute"].startswith("*") or self.texts["hour"].startswith("*")

    def times(self, after: datetime, zone: tzinfo) -> Iterator[datetime]:
        """What the engine does when it is started at `after`."""
        tick: float | None = after.timestamp()
        while tick is not None and (tick := self.next_tick(tick, zone, fresh=True)) is not None:
            yield datetime.fromtimestamp(tick, zone)

    def next_tick(self, after: float, zone: tzinfo, *, fresh: bool = False) -> int | None:
        """A `fresh` engine was started at `after`, which matters only in the hour after a clock change."""
        start = floor(after) + 1
        while True:
            steady = steady_offset(zone, start // DAY)
            tick = self.at_offset(start, offset_at(start, zone) if steady is None else steady)
            if tick is None or (steady is not None and tick // DAY == start // DAY):
                return tick
            met = changes(zone, start, tick)
            if not met:
                return tick
            if (near := self._during(met[0], max(start, met[0].at), fresh=fresh)) is not None:
                return near
            start = met[0].end

    def previous_tick(self, at: float, zone: tzinfo) -> int | None:
        """The latest tick at or before `at`."""
        latest, reach = floor(at), 1
        while (tick := self.next_tick(latest - reach, zone)) is None or tick > latest:
            if reach > LONGEST_GAP or self.never_fires:
                return None
            reach *= 8
        while tick < latest:  # the answer lies from `tick` to `latest`
            middle = (tick + latest) // 2
            later = self.next_tick(middle, zone)
            tick, latest = (later, latest) if later is not None and later <= latest else (tick, middle)
        return tick

    def nearest_tick(self, at: float, zone: tzinfo) -> int | None:
        ticks = [tick for tick in (self.previous_tick(at, zone), self.next_tick(at, zone)) if tick is not None]
        return min(ticks, key=lambda tick: abs(tick - at), default=None)

    def at_offset(self, start: int, offset: int) -> int | None:
        """The first tick from `start` on a clock that stays at this offset from UTC."""
        wall = self.fields.first_from(start + offset)
        return None if wall is None else wall - offset

    def _during(self, change: Change, start: int, *, fresh: bool) -> int | None:
        """The first tick from `start` to the change's end."""
        plain = self._until(change.end, start, change.after)
        joined_late = fresh and start > change.at
        if change.after < change.before:
            if plain is None:
                return None
            self._require_one_hour(change)
            return (
                plain
                if self.repeats(change) or (joined_late and Quirk.FORGETS_FIRST_PASS in self.dialect.quirks)
                else None
            )
        skipped = self._until(change.end, change.at, change.before)
        if skipped is None or self.skipped is Skipped.LOST or joined_late:
            return plain
        self._require_one_hour(change)
        dates = self.fields.dates
        if Quirk.MISREADS_DATE_AT_GAP in self.dialect.quirks and (dates.either or len(dates.months) < 12):
            raise self._not_modelled(change)
        made_up = change.at if self.skipped is Skipped.AT_CHANGE else skipped
        return min(made_up, plain or made_up) if made_up >= start else plain

    def _until(self, end: int, start: int, offset: int) -> int | None:
        tick = self.at_offset(start, offset)
        return tick if tick is not None and tick < end else None

    def _require_one_hour(self, change: Change) -> None:
        if self.dialect is not CRONCTL and (change.end - change.at != HOUR or (change.at + change.before) % HOUR):
            raise self._not_modelled(change)

    def _not_modelled(self, change: Change) -> NotModelled:
        day = datetime.fromtimestamp(change.at + change.after, UTC).date()
        return NotModelled(
            f"cronctl does not model {self.dialect.name}'s `{self.expression}` at the clock change of {day}."
        )


@lru_cache(maxsize=4096)
def parse(expression: str, dialect: str = "cronctl") -> Schedule:
    if len(expression) > LONGEST_EXPRESSION:
        raise NotModelled(f"cronctl reads schedules of up to {LONGEST_EXPRESSION} characters.")
    try:
        return Schedule(expression, dialect_named(dialect))
    except InvalidSchedule as reason:
        raise type(reason)(f"{dialect} rejects `{expression}`: {reason}.") from None


def spread_seconds(name: str, schedule: Schedule) -> int:
    """How long after each tick cronctl's scheduler starts a job. It never reaches the next tick."""
    if not SPREAD_FROM <= schedule.period <= SPREAD_TO:
        return 0
    seconds = schedule.fields.seconds
    shortest = min(later - earlier for earlier, later in pairwise((*seconds, seconds[0] + LONGEST_SPREAD)))
    return crc32(name.encode(errors="replace")) % shortest
