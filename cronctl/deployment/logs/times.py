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


def find_stamp(text: str) -> re.Match[str] | None:
    """A time that carries its zone is preferred, wherever it stands."""
    without_zone = None
    for stamp in ISO.finditer(text):
        if stamp[2]:
            return stamp
        without_zone = without_zone or stamp
    return EPOCH.search(text) or without_zone or LOCAL.search(text)


def find_time(text: str, zone: tzinfo) -> LogTime | None:
    stamp = find_stamp(text)
    if not stamp:
        return None
    try:
        if stamp.re is LOCAL:
            return _local_time(stamp, zone)
        if stamp.re is EPOCH:
            return LogTime(datetime.fromtimestamp(int(stamp[1]), UTC))
        if stamp[2]:
            return LogTime(datetime.fromisoformat(stamp[1] + stamp[2].replace("UTC", "Z")))
        return LogTime(datetime.fromisoformat(stamp[1]).replace(tzinfo=zone), str(zone))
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
