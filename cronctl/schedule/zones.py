"""Time zones, and the moments at which their clocks change. Moments are seconds since 1970."""

import re
from bisect import bisect_left
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from typing import NamedTuple

from cronctl.errors import CronctlError, did_you_mean
from cronctl.schedule.fields import DAY

BLOCK = 128 * DAY


class Change(NamedTuple):
    at: int
    before: int  # the offset from UTC, in seconds
    after: int

    @property
    def end(self) -> int:
        """Until then the clock is going over old ground, or a skipped time may yet be made up."""
        return self.at + abs(self.after - self.before)


@lru_cache(maxsize=1024)
def load_zone(name: str) -> tzinfo:
    """An IANA zone in any letter case, as JavaScript takes it, or a fixed offset such as UTC+2 or +05:30."""
    if name.upper() == "UTC":
        return UTC
    if fixed := re.fullmatch(r"(?:UTC)?([+-])([01]?\d)(?::?([0-5]\d))?", name, re.IGNORECASE):
        return timezone(timedelta(hours=int(fixed[2]), minutes=int(fixed[3] or 0)) * int(f"{fixed[1]}1"))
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
    offset = zone.utcoffset(None) if isinstance(zone, timezone) else datetime.fromtimestamp(moment, zone).utcoffset()
    return int(offset.total_seconds()) if offset else 0


@lru_cache(maxsize=1024)
def steady_offset(zone: tzinfo, day: int) -> int | None:
    """The offset throughout this day since 1970, unless a clock change has a bearing on it."""
    return None if changes(zone, day * DAY, (day + 1) * DAY) else offset_at(day * DAY, zone)


def changes(zone: tzinfo, start: int, end: int) -> list[Change]:
    """Those that have a bearing on some moment from `start` to `end`."""
    if isinstance(zone, timezone):
        return []
    blocks = range((start - DAY) // BLOCK, end // BLOCK + 1)
    return [
        change for block in blocks for change in _changes_in(zone, block) if change.end > start and change.at <= end
    ]


@lru_cache(maxsize=1024)
def _changes_in(zone: tzinfo, block: int) -> list[Change]:
    found = []
    for day in range(block * BLOCK, (block + 1) * BLOCK, DAY):
        before, after = offset_at(day - 1, zone), offset_at(day + DAY - 1, zone)
        if before != after:
            found.append(Change(_first_with(after, range(day, day + DAY), zone), before, after))
    return found


def _first_with(offset: int, moments: range, zone: tzinfo) -> int:
    return moments[bisect_left(moments, True, key=lambda moment: offset_at(moment, zone) == offset)]
