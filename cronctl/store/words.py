"""Times and lists, as operators type and read them."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from cronctl.errors import CronctlError

SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
PART = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([dhms]) ?")
LONGEST = timedelta(days=36_500)


def parse_duration(text: str, option: str) -> timedelta:
    seconds = sum(float(number) * SECONDS[unit] for number, unit in PART.findall(text))
    if PART.sub("", text) or not 0 < seconds <= LONGEST.total_seconds():
        raise CronctlError(f"{option} takes a length of time such as 90s, 30m, 2h, 1h30m or 7d, not '{text}'.")
    return timedelta(seconds=seconds)


def parse_moment(text: str | None, option: str) -> datetime | timedelta | None:
    """A time, local unless it has an offset, or how long before the database's present."""
    if text is None:
        return None
    try:
        return parse_duration(text, option) if PART.match(text) else datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise CronctlError(
            f"{option} takes an age such as 2h, or a time such as 2030-01-31T09:00Z, not '{text}'."
        ) from None


def span(length: timedelta | float) -> str:
    """In its two largest units: `250 ms`, `4 s`, `2 min 5 s`, `3 d 12 h`."""
    seconds = length.total_seconds() if isinstance(length, timedelta) else length
    if 0 < seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    whole = max(int(seconds), 0)
    for size, unit, smaller, smaller_unit in ((86_400, "d", 3_600, "h"), (3_600, "h", 60, "min"), (60, "min", 1, "s")):
        if whole >= size:
            rest = whole % size // smaller
            return f"{whole // size} {unit}" + (f" {rest} {smaller_unit}" if rest else "")
    return f"{whole} s"


def clock_time(moment: datetime) -> str:
    """ISO 8601 to the second, in the reader's own zone."""
    return moment.astimezone().isoformat(timespec="seconds")


def some(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
