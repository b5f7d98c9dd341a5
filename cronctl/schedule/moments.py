"""Times as people type them on a command line."""

import re
from datetime import UTC, datetime, time, timedelta, tzinfo

from cronctl.errors import CronctlError
from cronctl.schedule.fields import DAY, HOUR, MINUTE

UNITS = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY, "y": 365 * DAY}
YEARS = range(1971, 3000)


def read_moment(text: str, zone: tzinfo, base: datetime) -> datetime:
    """ISO 8601, `now`, an offset from `base` such as `+30m`, or the next `HH:MM` from `base`."""
    try:
        moment = _read(text.strip(), zone, base.astimezone(zone)).astimezone(UTC).astimezone(zone)
    except (ValueError, OverflowError):
        raise CronctlError(f"`{text}` is not a time. Give one such as 2030-01-15T14:00, 14:00, +30m or now.") from None
    if moment.year not in YEARS:
        raise CronctlError(f"`{text}` is outside the years {YEARS[0]} to {YEARS[-1]}.")
    return moment.replace(microsecond=0)


def _read(text: str, zone: tzinfo, base: datetime) -> datetime:
    if text == "now":
        return datetime.now(UTC)
    if relative := re.fullmatch(r"([+-]\d+)([smhdwy])", text):
        return base.astimezone(UTC) + timedelta(seconds=int(relative[1]) * UNITS[relative[2]])
    if re.fullmatch(r"\d?\d:\d\d(:\d\d)?", text):
        today = datetime.combine(base.date(), time.fromisoformat(text if text[2] == ":" else f"0{text}"), zone)
        return today if today >= base else today + timedelta(days=1)
    written = datetime.fromisoformat(text)
    return written if written.tzinfo else written.replace(tzinfo=zone)
