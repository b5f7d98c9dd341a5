"""The time of a log line, and what had to be assumed to read it."""

import re
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple

ISO = re.compile(r"(\d\d\d\d-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?) ?(Z|UTC|[+-]\d\d:?\d\d\b)?")
EPOCH = re.compile(r"(?<!\S)@(\d{10})")  # the seconds of a count in any unit
# Nest prints its time in the process's locale, without a zone.
LOCAL = re.compile(r"(\d\d?)([/.])(\d\d?)\2(\d{4}),? (\d\d?):(\d\d):(\d\d)(?:\s([AaPp])[Mm])?")


class Logged(NamedTuple):
    time: datetime
    assumed: str | None = None


def time_in(text: str, zone: tzinfo) -> Logged | None:
    """A time that carries its zone is preferred, wherever it stands."""
    try:
        unzoned = None
        for stamp in ISO.finditer(text):
            if stamp[2]:
                return Logged(datetime.fromisoformat(stamp[1] + stamp[2].replace("UTC", "Z")))
            unzoned = unzoned or stamp[1]
        if "@" in text and (epoch := EPOCH.search(text)):
            return Logged(datetime.fromtimestamp(int(epoch[1]), UTC))
        if unzoned:
            return Logged(datetime.fromisoformat(unzoned).replace(tzinfo=zone), str(zone))
        return (local := LOCAL.search(text)) and _local(local, zone)
    except ValueError:
        return None


def _local(match: re.Match[str], zone: tzinfo) -> Logged:
    first, second, year, hour, minute, seconds = map(int, match.group(1, 3, 4, 5, 6, 7))
    half = match[8] or ""
    month_first = second > 12 or (first <= 12 and half.isupper())
    month, day = (first, second) if month_first else (second, first)
    hour = hour % 12 + 12 * (half in "Pp") if half else hour
    order = "month" if month_first else "day"
    return Logged(datetime(year, month, day, hour, minute, seconds, 0, zone), f"{zone}, with the {order} first")
