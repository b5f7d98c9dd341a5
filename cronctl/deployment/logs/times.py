"""The time of a log line, and what had to be assumed to read it."""

import re
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple

ISO = re.compile(r"(\d\d\d\d-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?) ?(Z|UTC|[+-]\d\d:?\d\d\b)?")
EPOCH = re.compile(r"(?<!\S)@(\d{10})")  # the seconds of a count in any unit
# Nest prints its time in the process's locale, without a zone: `01/02/2027, 1:05:00 PM` or `02.01.2027, 13:05:00`.
LOCAL = re.compile(r"(\d\d?)([/.])(\d\d?)\2(\d{4}),? (\d\d?):(\d\d):(\d\d)(?:\s(?P<half>[AaPp])[Mm])?")


class LogTime(NamedTuple):
    time: datetime
    assumed: str | None = None


def find_time(text: str, zone: tzinfo) -> LogTime | None:
    """A time that carries its zone is preferred, wherever it stands."""
    try:
        stamps = ISO.findall(text)
        for stamp, offset in stamps:
            if offset:
                return LogTime(datetime.fromisoformat(stamp + offset.replace("UTC", "Z")))
        epoch = "@" in text and EPOCH.search(text)
        if epoch:
            return LogTime(datetime.fromtimestamp(int(epoch[1]), UTC))
        if stamps:
            stamp, _ = stamps[0]
            return LogTime(datetime.fromisoformat(stamp).replace(tzinfo=zone), str(zone))
        local = LOCAL.search(text)
        return local and _local_time(local, zone)
    except ValueError:
        return None


def _local_time(match: re.Match[str], zone: tzinfo) -> LogTime:
    first, second, year, hour, minute, seconds = map(int, match.group(1, 3, 4, 5, 6, 7))
    half = match["half"] or ""
    if half:
        hour %= 12
        if half in "Pp":
            hour += 12
    # 01/25 can only be month first. Where it could be either, a capital AM or PM points to the United States.
    if second > 12 or (first <= 12 and half.isupper()):
        return LogTime(datetime(year, first, second, hour, minute, seconds, 0, zone), f"{zone}, with the month first")
    return LogTime(datetime(year, second, first, hour, minute, seconds, 0, zone), f"{zone}, with the day first")
