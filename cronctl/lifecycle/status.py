"""How far behind its local day each tenant's stamp is."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import cache

from cronctl.config.lifecycle import Lifecycle
from cronctl.db.database import Database
from cronctl.lifecycle.position import Position, Unplaced, locate, midnight
from cronctl.lifecycle.selection import select_tenants
from cronctl.lifecycle.stamps import Stamp, table_of

TICKS_OF_GRACE = 2
FURTHEST_ZONE_MOVE = 2  # days: the world's zones are up to 26 hours apart


class State(StrEnum):
    CURRENT = "current"
    DUE = "due"  # behind, and its ticks are still to come
    AHEAD = "ahead"  # as after a move to a zone further west
    LATE = "late"
    INVALID = "invalid"


@dataclass(frozen=True, eq=False)
class Standing:
    """Tenants with the same zone and stamp share one."""

    timezone: str | None
    local_day: str | None
    stamped_day: str | None
    days_behind: int | None  # negative where it is ahead; None where it was never stamped, or is unknown
    state: State
    problem: str | None = None


@dataclass(frozen=True)
class Status:
    stamp: Stamp
    now: datetime
    counts: Counter[State]
    tenants: list[tuple[str, Standing]]

    @property
    def needs_a_person(self) -> bool:
        return bool(self.counts[State.LATE] or self.counts[State.INVALID])


def read_status(
    database: Database, lifecycle: Lifecycle, stamp: Stamp, ids: Sequence[str] = (), *, behind_only: bool = False
) -> Status:
    selection = select_tenants(database, table_of(lifecycle, stamp.column, database), ids)

    @cache
    def standing(zone: str | None, stamped: str | None) -> Standing:
        at = locate(zone, stamped, selection.now)
        if isinstance(at, Unplaced):
            return Standing(zone, None, stamped, None, State.INVALID, at.reason)
        if at.days_due < -FURTHEST_ZONE_MOVE:
            return Standing(zone, str(at.today), stamped, at.days_due, State.INVALID, "future stamp")
        return Standing(
            zone, str(at.today), stamped, at.days_due if stamped else None, _state(at, stamp, selection.now)
        )

    tenants = [(str(id), standing(zone, stamped)) for id, zone, stamped in selection.rows]
    counts = Counter(standing.state for _, standing in tenants)
    if behind_only:
        tenants = [tenant for tenant in tenants if tenant[1].state is not State.CURRENT]
    return Status(stamp, selection.now, counts, tenants)


def _state(at: Position, stamp: Stamp, now: datetime) -> State:
    if at.days_due <= 0:
        return State.AHEAD if at.days_due else State.CURRENT
    return State.LATE if now >= stamp.tick_after(midnight(at.first_due, at.zone), TICKS_OF_GRACE) else State.DUE
