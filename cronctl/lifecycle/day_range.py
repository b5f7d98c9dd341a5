"""The days that --from and --to name."""

import re
from dataclasses import dataclass
from datetime import date, timedelta

from cronctl.errors import CronctlError
from cronctl.lifecycle.position import TenantPosition, parse_day

WORDS = {"yesterday": "-1", "today": "+0", "tomorrow": "+1"}


@dataclass(frozen=True)
class DayRange:
    """Each end is a date, or a distance from the tenant's own today."""

    first: date | timedelta = timedelta()
    last: date | timedelta = timedelta()

    @classmethod
    def parse(cls, first: str | None, last: str | None) -> "DayRange":
        return cls(_end("--from", first), _end("--to", last))

    def within(self, position: TenantPosition) -> tuple[date, date]:
        first, last = (end if isinstance(end, date) else position.today + end for end in (self.first, self.last))
        return first, last


def _end(option: str, text: str | None) -> date | timedelta:
    text = "today" if text is None else text
    if distance := re.fullmatch(r"([+-][0-9]{1,4})d?", WORDS.get(text, text)):
        return timedelta(days=int(distance[1]))
    if day := parse_day(text):
        return day
    raise CronctlError(
        f"{option} {text} is not a day. Write YYYY-MM-DD, today, yesterday, or days from today: -7, +30."
    )
