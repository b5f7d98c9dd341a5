"""Time zones, and the moments at which their clocks change. Moments are seconds since 1970."""

import re
from bisect import bisect_left
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from typing import NamedTuple

from cronctl.errors import CronctlError, did_you_mean
from cronctl.schedule.fields import DAY

CACHE_BLOCK = 128 * DAY  # clock changes are looked for, and remembered, this much time at once
FIXED_OFFSET = re.compile(r"(?:UTC)?(?P<sign>[+-])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?", re.IGNORECASE)


class ClockChange(NamedTuple):
    at: int
    before: int  # the offset from UTC, in seconds
    after: int

    @property
    def goes_back(self) -> bool:
        return self.after < self.before

    @property
    def end(self) -> int:
        """Until then the clock is going over old ground, or a skipped time may yet be made up."""
        return self.at + abs(self.after - self.before)


@lru_cache(maxsize=1024)
def load_zone(name: str) -> tzinfo:
    """An IANA zone in any letter case, as JavaScript takes it, or a fixed offset such as UTC+2 or +05:30."""
    if name.upper() == "UTC":
        return UTC
    fixed = FIXED_OFFSET.fullmatch(name)
    if fixed:
        offset = timedelta(hours=int(fixed["hours"]), minutes=int(fixed["minutes"] or 0))
        return timezone(-offset if fixed["sign"] == "-" else offset)

    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        known = _zones_by_lower_case()
    if name.lower() in known:
        return ZoneInfo(known[name.lower()])
    hint = did_you_mean(name, known.values()) or " Give one such as UTC or Europe/Zurich."
    raise CronctlError(f"{name} is not a time zone.{hint}")


def zone_mistake(name: str | None) -> str | None:
    """Why no engine knows this zone. JavaScript knows some old names that are not IANA's, such as PST."""
    if name and "/" in name and not name.lower().startswith(("systemv/", "us/", "canada/")):
        try:
            load_zone(name)
        except CronctlError as error:
            return str(error)
    return None


@cache
def _zones_by_lower_case() -> dict[str, str]:
    from zoneinfo import available_timezones

    return {zone.lower(): zone for zone in available_timezones()}


def offset_at(moment: int, zone: tzinfo) -> int:
    if isinstance(zone, timezone):
        return int(zone.utcoffset(None).total_seconds())
    offset = datetime.fromtimestamp(moment, zone).utcoffset() or timedelta()
    return int(offset.total_seconds())


@lru_cache(maxsize=1024)
def steady_offset(zone: tzinfo, day: int) -> int | None:
    """The offset throughout this day since 1970, unless a clock change has a bearing on it."""
    if clock_changes(zone, day * DAY, (day + 1) * DAY):
        return None
    return offset_at(day * DAY, zone)


def clock_changes(zone: tzinfo, start: int, end: int) -> list[ClockChange]:
    """Those that have a bearing on some moment from `start` to `end`."""
    if isinstance(zone, timezone):
        return []
    blocks = range((start - DAY) // CACHE_BLOCK, end // CACHE_BLOCK + 1)
    return [
        change for block in blocks for change in _changes_in(zone, block) if change.end > start and change.at <= end
    ]


@lru_cache(maxsize=1024)
def _changes_in(zone: tzinfo, block: int) -> list[ClockChange]:
    found = []
    for day in range(block * CACHE_BLOCK, (block + 1) * CACHE_BLOCK, DAY):
        before, after = offset_at(day - 1, zone), offset_at(day + DAY - 1, zone)
        if before != after:
            found.append(ClockChange(_first_moment_with(after, range(day, day + DAY), zone), before, after))
    return found


def _first_moment_with(offset: int, moments: range, zone: tzinfo) -> int:
    return moments[bisect_left(moments, True, key=lambda moment: offset_at(moment, zone) == offset)]
