"""How far behind its local day each tenant's stamp is."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import cache

from cronctl.config.lifecycle import Lifecycle
from cronctl.db.database import Database, find_tables
from cronctl.db.effects import read_owed_effects
from cronctl.db.tables import effect
from cronctl.history import OwedEffects
from cronctl.lifecycle.position import InvalidTenant, TenantPosition, locate, midnight
from cronctl.lifecycle.selection import select_tenants
from cronctl.lifecycle.stamps import StampColumn, table_of

TICKS_OF_GRACE = 2
MAX_DAYS_AHEAD = 2  # the world's zones are up to 26 hours apart


class StampState(StrEnum):
    CURRENT = "current"
    DUE = "due"  # behind, and its ticks are still to come
    AHEAD = "ahead"  # as after a move to a zone further west
    LATE = "late"
    INVALID = "invalid"


@dataclass(frozen=True, eq=False)
class TenantStatus:
    """Tenants with the same zone and stamp share one."""

    timezone: str | None
    local_day: str | None
    stamped_day: str | None
    days_behind: int | None  # negative where it is ahead; None where it was never stamped, or is unknown
    state: StampState
    problem: str | None = None


@dataclass(frozen=True)
class PassStatus:
    stamp: StampColumn
    now: datetime
    counts: Counter[StampState]
    tenants: list[tuple[str, TenantStatus]]

    @property
    def has_errors(self) -> bool:
        return bool(self.counts[StampState.LATE] or self.counts[StampState.INVALID])


def read_status(
    database: Database, lifecycle: Lifecycle, stamp: StampColumn, ids: Sequence[str] = (), *, behind_only: bool = False
) -> PassStatus:
    selection = select_tenants(database, table_of(lifecycle, stamp.column, database), ids)

    @cache
    def status_of(zone: str | None, stamped: str | None) -> TenantStatus:
        return _tenant_status(zone, stamped, stamp, selection.now)

    tenants = [(str(id), status_of(zone, stamped)) for id, zone, stamped in selection.rows]
    counts = Counter(status.state for _, status in tenants)
    if behind_only:
        tenants = [(id, status) for id, status in tenants if status.state is not StampState.CURRENT]
    return PassStatus(stamp, selection.now, counts, tenants)


def read_lost_effects(database: Database, name: str | None, ids: Sequence[str]) -> list[OwedEffects]:
    """Of this pass and these tenants, or else of all. Reading stamps needs no grant on cronctl's tables."""
    with database.reading() as connection:
        if not find_tables(connection, [effect.name]).get(effect.name):
            return []
        lost = [owed for owed in read_owed_effects(connection) if not owed.is_under_way]
    return [owed for owed in lost if name in (None, owed.job) and (not ids or owed.tenant in ids)]


def _tenant_status(zone: str | None, stamped: str | None, stamp: StampColumn, now: datetime) -> TenantStatus:
    position = locate(zone, stamped, now)
    if isinstance(position, InvalidTenant):
        return TenantStatus(zone, None, stamped, None, StampState.INVALID, position.reason)
    today = str(position.today)
    if position.days_due < -MAX_DAYS_AHEAD:
        return TenantStatus(zone, today, stamped, position.days_due, StampState.INVALID, "future stamp")
    days_behind = position.days_due if stamped else None
    return TenantStatus(zone, today, stamped, days_behind, _state(position, stamp, now))


def _state(position: TenantPosition, stamp: StampColumn, now: datetime) -> StampState:
    if position.days_due < 0:
        return StampState.AHEAD
    if position.days_due == 0:
        return StampState.CURRENT
    due_since = midnight(position.first_due, position.zone)
    if now >= stamp.tick_after(due_since, TICKS_OF_GRACE):
        return StampState.LATE
    return StampState.DUE
