"""Where a tenant is in its own calendar."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache

from cronctl.errors import CronctlError
from cronctl.schedule import load_zone

DAY = timedelta(days=1)


@dataclass(frozen=True)
class TenantPosition:
    zone: tzinfo
    today: date
    stamp: date | None

    @property
    def days_due(self) -> int:
        """Negative where the stamp is ahead. A tenant that was never stamped begins with today."""
        if self.stamp is None:
            return 1
        return (self.today - self.stamp).days

    @property
    def first_due(self) -> date:
        return self.today - (self.days_due - 1) * DAY

    def has_run(self, day: date) -> bool:
        return self.stamp is not None and day <= self.stamp

    def may_stamp(self, day: date) -> bool:
        """A stamp never moves backwards, and never over a day that did not run."""
        return self.stamp is None or day - self.stamp == DAY


@dataclass(frozen=True)
class InvalidTenant:
    """A tenant whose row does not say where it is."""

    reason: str


@lru_cache(maxsize=4096)
def locate(zone_name: str | None, stamp: str | None, now: datetime) -> TenantPosition | InvalidTenant:
    if not zone_name:
        return InvalidTenant("no zone")
    try:
        zone = load_zone(zone_name)
    except CronctlError:
        return InvalidTenant("unknown zone")
    day = parse_day(stamp or "")
    if stamp is not None and day is None:
        return InvalidTenant("unreadable stamp")
    return TenantPosition(zone, now.astimezone(zone).date(), day)


def parse_day(text: str) -> date | None:
    """YYYY-MM-DD and nothing else, so that a stamp can be compared and set as the text it was read as."""
    try:
        day = date.fromisoformat(text)
    except ValueError:
        return None
    if day.isoformat() != text:  # 20260302
        return None
    return day


def midnight(day: date, zone: tzinfo) -> datetime:
    """When the day begins, also where a clock change skips or repeats 00:00."""
    return datetime.combine(day, time(), zone).astimezone(UTC)


def days(first: date, last: date) -> Iterator[date]:
    return (first + offset * DAY for offset in range((last - first).days + 1))
