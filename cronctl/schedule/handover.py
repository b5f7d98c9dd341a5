"""What a change of schedule does to the day, week, month or year in which it is deployed.

Only a rare job is judged: it is the kind whose every run stands for a period, such as a month's payout.
"""

from datetime import datetime, timedelta, tzinfo
from itertools import pairwise
from typing import NamedTuple

from cronctl.schedule.fields import DAY, HOUR
from cronctl.schedule.ticks import Schedule

SHORTEST_RARE_PERIOD = 6 * HOUR
DATE_FORMATS = {"day": "", "week": " on %A", "month": " on day %-d", "year": " on %-d %B"}


class ZonedSchedule(NamedTuple):
    schedule: Schedule
    zone: tzinfo

    def ticks(self, start: float, end: float) -> list[int]:
        """From `start`, and before `end`."""
        ticks = []
        tick = self.schedule.next_tick(start - 1, self.zone)
        while tick is not None and tick < end:
            ticks.append(tick)
            tick = self.schedule.next_tick(tick, self.zone)
        return ticks


class Mishap(NamedTuple):
    """A change that takes over between `after` and `before` gives that period a run too many, or too few."""

    doubles: bool
    unit: str
    after: datetime  # a tick: the old one that has run, or the new one that is passed over
    before: datetime

    @property
    def window(self) -> str:
        """Such as `06:00 on day 1 and 12:00 on day 1`."""
        clock = "%H:%M:%S" if self.after.second or self.before.second else "%H:%M"
        return " and ".join(moment.strftime(clock + DATE_FORMATS[self.unit]) for moment in (self.after, self.before))

    @property
    def effect(self) -> str:
        if self.doubles:
            return f"runs once more than usual that {self.unit}"
        return f"loses a run that {self.unit}"

    @property
    def effect_on_cronctl(self) -> str:
        if self.doubles:
            return f"skips its first new tick, since that {self.unit} has had its run"
        return self.effect


def next_mishap(old: ZonedSchedule, new: ZonedSchedule, now: float, skipped: float | None = None) -> Mishap | None:
    """The first that is not over yet. `skipped` is an old tick whose run came earlier, under the schedule before."""
    periods = (old.schedule.period, new.schedule.period)
    if min(periods) < SHORTEST_RARE_PERIOD or old.schedule.never_fires or new.schedule.never_fires:
        return None
    moment = datetime.fromtimestamp(now - DAY, old.zone)  # in the new zone it may still be yesterday
    for _ in range(3):
        unit, start, end = _calendar_period(max(periods), moment)
        old_ticks = old.ticks(start.timestamp(), end.timestamp())
        new_ticks = _counterparts(old_ticks, new, start, end)
        if skipped in old_ticks:
            old_ticks = [int(start.timestamp()), *(tick for tick in old_ticks if tick != skipped)]
        fewest, most = sorted((len(old_ticks), len(new_ticks)))
        for after, before in pairwise(sorted({*old_ticks, *new_ticks})):
            runs = sum(tick <= after for tick in old_ticks) + sum(tick > after for tick in new_ticks)
            if before <= now or fewest <= runs <= most:
                continue
            # From the 1st of each month to every Friday: a Friday that comes days later repeats nothing.
            if runs > most > fewest and min(tick for tick in new_ticks if tick > after) - after >= min(periods) / 2:
                continue
            times = datetime.fromtimestamp(after, old.zone), datetime.fromtimestamp(before, old.zone)
            return Mishap(runs > most, unit, *times)
        moment = end
    return None


def _counterparts(old_ticks: list[int], new: ZonedSchedule, start: datetime, end: datetime) -> list[int]:
    """The new ticks that stand for this period. A change of zone keeps either the local time or the instant, roughly.

    00:00 UTC to 00:00 in Berlin keeps the time, so dates pair up. 00:00 UTC to 19:00 in New York keeps the instant.
    """
    own_start, own_end = (bound.replace(tzinfo=new.zone).timestamp() for bound in (start, end))
    by_date, by_instant = new.ticks(own_start, own_end), new.ticks(start.timestamp(), end.timestamp())
    if old_ticks and by_date and by_instant:
        local_shift = (by_date[0] - own_start) - (old_ticks[0] - start.timestamp())
        if abs(by_instant[0] - old_ticks[0]) < abs(local_shift):
            return by_instant
    return by_date


def _calendar_period(seconds: float, moment: datetime) -> tuple[str, datetime, datetime]:
    """The shortest one that is at least that long, with its start and its end."""
    day = moment.replace(hour=0, minute=0, second=0, microsecond=0)
    if seconds <= DAY:
        return "day", day, day + timedelta(days=1)
    if seconds <= 7.1 * DAY:  # `period` is a mean over a year, which is no whole number of weeks
        monday = day - timedelta(days=day.weekday())
        return "week", monday, monday + timedelta(weeks=1)
    if seconds <= 31 * DAY:
        first = day.replace(day=1)
        return "month", first, (first + timedelta(days=31)).replace(day=1)
    new_year = day.replace(month=1, day=1)
    return "year", new_year, new_year.replace(year=new_year.year + 1)
