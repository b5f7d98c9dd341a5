"""The tenants that a command is about, as they are now."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from cronctl.db.database import Database
from cronctl.db.tenants import TenantRow, TenantTable
from cronctl.db.time import read_now
from cronctl.errors import CronctlError
from cronctl.lifecycle.position import InvalidTenant, TenantPosition, locate

MAX_ID_DIGITS = 20  # padded to this, numeric ids sort as numbers
UUID = re.compile(r"[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}")


@dataclass(frozen=True)
class TenantSelection:
    now: datetime
    rows: list[TenantRow]

    @cached_property
    def valid(self) -> list[tuple[TenantRow, TenantPosition]]:
        return [
            (row, position)
            for row in self.rows
            if isinstance(position := locate(row.zone, row.stamp, self.now), TenantPosition)
        ]

    @cached_property
    def invalid(self) -> list[tuple[TenantRow, InvalidTenant]]:
        return [
            (row, position)
            for row in self.rows
            if isinstance(position := locate(row.zone, row.stamp, self.now), InvalidTenant)
        ]


def select_tenants(database: Database, table: TenantTable, ids: Sequence[str] = ()) -> TenantSelection:
    """Every tenant, or those with these ids. An id that matches none is an error."""
    with database.reading() as connection:
        selection = TenantSelection(read_now(connection), table.rows(connection, [*ids, *map(_as_printed, ids)]))
    selection.rows.sort(key=lambda row: str(row.id).rjust(MAX_ID_DIGITS))
    found = {str(row.id) for row in selection.rows} if ids else set()
    if missing := {id for id in ids if not found & {id, _as_printed(id)}}:
        raise CronctlError(f"{table.name} in {database.name} has no row with the id {', '.join(sorted(missing))}.")
    return selection


def _as_printed(id: str) -> str:
    """PostgreSQL prints a uuid in lower case, and some tools show it in upper case."""
    return id.lower() if UUID.fullmatch(id) else id
