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
from cronctl.lifecycle.position import Position, Unplaced, locate

WIDEST_NUMBER = 20  # padded to this, numeric ids sort as numbers
UUID = re.compile(r"[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}")


@dataclass(frozen=True)
class Selection:
    now: datetime
    rows: list[TenantRow]

    @cached_property
    def placed(self) -> list[tuple[TenantRow, Position]]:
        return [(row, at) for row in self.rows if isinstance(at := locate(row.zone, row.stamp, self.now), Position)]

    @cached_property
    def unplaced(self) -> list[tuple[TenantRow, Unplaced]]:
        return [(row, at) for row in self.rows if isinstance(at := locate(row.zone, row.stamp, self.now), Unplaced)]


def select_tenants(database: Database, table: TenantTable, ids: Sequence[str] = ()) -> Selection:
    """Every tenant, or those with these ids. An id that matches none is an error."""
    with database.reading() as connection:
        selection = Selection(read_now(connection), table.rows(connection, [*ids, *map(_as_printed, ids)]))
    selection.rows.sort(key=lambda row: str(row.id).rjust(WIDEST_NUMBER))
    found = {str(row.id) for row in selection.rows} if ids else set()
    if missing := {id for id in ids if not found & {id, _as_printed(id)}}:
        raise CronctlError(f"{table.name} in {database.name} has no row with the id {', '.join(sorted(missing))}.")
    return selection


def _as_printed(id: str) -> str:
    """PostgreSQL prints a uuid in lower case, and some tools show it in upper case."""
    return id.lower() if UUID.fullmatch(id) else id
