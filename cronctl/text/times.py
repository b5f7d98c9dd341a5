"""Times and lengths of time, as people type them. Every option reads them here, so that all take the same forms."""

import re
from datetime import UTC, datetime, time, timedelta, tzinfo

from cronctl.errors import CronctlError
from cronctl.text.units import SECONDS_BY_LETTER

PART = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([smhdwy]) ?")  # 90s, 1.5 h
OFFSET = re.compile(rf"([+-]?)((?:{PART.pattern})+)")  # 2h, -1h30m
CLOCK_TIME = re.compile(r"(?P<hour>\d?\d)(?P<rest>:\d\d(:\d\d)?)")  # 9:30, 14:00:05
LONGEST = timedelta(days=36_500)
YEARS = range(1971, 3000)


def parse_duration(text: str, option: str) -> timedelta:
    seconds = _seconds(text)
    if PART.sub("", text) or not 0 < seconds <= LONGEST.total_seconds():
        raise CronctlError(f"{option} takes a length of time such as 90s, 30m, 2h, 1h30m or 7d, not '{text}'.")
    return timedelta(seconds=seconds)


def parse_timeout(text: str | None) -> float | None:
    """The seconds of `exec --timeout`, where a bare number is seconds too."""
    if text is None:
        return None
    if text.replace(".", "", 1).isdecimal():  # 90, or 1.5
        text += "s"
    return parse_duration(text, "--timeout").total_seconds()


def parse_time(text: str, option: str, zone: tzinfo | None, base: datetime, *, past: bool = False) -> datetime:
    """ISO 8601, `now`, `HH:MM`, or an offset from `base`. No `zone` means this machine's.

    `HH:MM` and an offset without a sign lie after `base`, or before it for an option that looks at the `past`.
    """
    direction = -1 if past else 1
    try:
        moment = _read(text.strip(), zone, base, direction).astimezone(UTC).astimezone(zone)
    except (ValueError, OverflowError):
        raise CronctlError(f"{option} takes a time such as 2030-01-15T14:00, 14:00, 2h or now, not '{text}'.") from None
    if moment.year not in YEARS:
        raise CronctlError(f"{option} {text} is outside the years {YEARS[0]} to {YEARS[-1]}.")
    return moment


def parse_past_time(text: str | None, option: str, now: datetime) -> datetime | timedelta | None:
    """An offset stays an age, so that the database can count it from its own clock."""
    if text is None:
        return None
    moment = parse_time(text, option, None, now, past=True)
    if OFFSET.fullmatch(text.strip()):
        return now - moment
    return moment


def _seconds(text: str) -> float:
    return sum(float(number) * SECONDS_BY_LETTER[unit] for number, unit in PART.findall(text))


def _read(text: str, zone: tzinfo | None, base: datetime, direction: int) -> datetime:
    if text == "now":
        return datetime.now(UTC)
    offset = OFFSET.fullmatch(text)
    if offset:
        sign = {"+": 1, "-": -1, "": direction}[offset[1]]
        return base.astimezone(UTC) + timedelta(seconds=sign * _seconds(offset[2]))
    clock = CLOCK_TIME.fullmatch(text)
    if clock:
        time_of_day = time.fromisoformat(clock["hour"].zfill(2) + clock["rest"])
        today = datetime.combine(base.astimezone(zone).date(), time_of_day, zone)
        if (today.timestamp() - base.timestamp()) * direction >= 0:
            return today
        return today + timedelta(days=direction)
    written = datetime.fromisoformat(text)
    return written.replace(tzinfo=written.tzinfo or zone)
