"""The tenants and the days that a command is about."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import TypeVar

from cronctl.db.database import Database
from cronctl.db.tenants import TenantRow, TenantTable
from cronctl.db.time import read_now
from cronctl.errors import CronctlError
from cronctl.lifecycle.position import InvalidTenant, TenantPosition, locate, parse_day

T = TypeVar("T")
MAX_ID_DIGITS = 20  # padded to this, numeric ids sort as numbers
UUID = re.compile(r"[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}")
RELATIVE_DAY = re.compile(r"([+-][0-9]{1,4})d?")  # -7, +30d
NAMED_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}


@dataclass(frozen=True)
class TenantSelection:
    now: datetime
    rows: list[TenantRow]

    @cached_property
    def valid(self) -> list[tuple[TenantRow, TenantPosition]]:
        return self._located_as(TenantPosition)

    @cached_property
    def invalid(self) -> list[tuple[TenantRow, InvalidTenant]]:
        return self._located_as(InvalidTenant)

    def _located_as(self, kind: type[T]) -> list[tuple[TenantRow, T]]:
        located = ((row, locate(row.zone, row.stamp, self.now)) for row in self.rows)
        return [(row, position) for row, position in located if isinstance(position, kind)]


def select_tenants(database: Database, table: TenantTable, ids: Sequence[str] = ()) -> TenantSelection:
    """Every tenant, or those with these ids. An id that matches none is an error."""
    with database.reading() as connection:
        now = read_now(connection)
        rows = table.rows(connection, [*ids, *map(_as_printed, ids)])
    rows.sort(key=lambda row: str(row.id).rjust(MAX_ID_DIGITS))
    if ids:
        found = {str(row.id) for row in rows}
        missing = {id for id in ids if id not in found and _as_printed(id) not in found}
        if missing:
            raise CronctlError(f"{table.name} in {database.name} has no row with the id {', '.join(sorted(missing))}.")
    return TenantSelection(now, rows)


def _as_printed(id: str) -> str:
    """PostgreSQL prints a uuid in lower case, and some tools show it in upper case."""
    if UUID.fullmatch(id):
        return id.lower()
    return id


@dataclass(frozen=True)
class DayRange:
    """--from and --to. Each is a date, or a distance from the tenant's own today."""

    first: date | timedelta | None = timedelta()  # None: the first day that is due
    last: date | timedelta = timedelta()

    @classmethod
    def parse(cls, first: str | None, last: str | None) -> "DayRange":
        if first == "due":
            return cls(None, _parse_end("--to", last))
        return cls(_parse_end("--from", first), _parse_end("--to", last))

    def dates_for(self, position: TenantPosition) -> tuple[date, date]:
        first = position.first_due if self.first is None else _date_of(self.first, position.today)
        return first, _date_of(self.last, position.today)


def _date_of(end: date | timedelta, today: date) -> date:
    if isinstance(end, timedelta):
        return today + end
    return end


def _parse_end(option: str, text: str | None) -> date | timedelta:
    if text is None:
        return timedelta()
    if text in NAMED_DAYS:
        return timedelta(days=NAMED_DAYS[text])
    relative = RELATIVE_DAY.fullmatch(text)
    if relative:
        return timedelta(days=int(relative[1]))
    day = parse_day(text)
    if day is None:
        raise CronctlError(
            f"{option} {text} is not a day. Write YYYY-MM-DD, today, yesterday, or days from today: -7, +30."
        )
    return day
