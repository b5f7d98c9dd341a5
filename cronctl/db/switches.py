"""The switches that are off, wherever they are kept: in cronctl's table, or in the application's own list."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from sqlalchemy import Connection, select, tuple_

from cronctl.config.store import Setting
from cronctl.db.audit_trail import Record, latest_by_subject
from cronctl.db.database import Database, existing_tables, readable_tables, take_turn
from cronctl.db.failures import DatabaseError
from cronctl.db.registry import mark_resumed
from cronctl.db.scheduler_tables import job
from cronctl.db.setting_list import SettingList
from cronctl.db.tables import switch as table

DISABLE, ENABLE = "switch disable", "switch enable"
ON, OFF, REVIEW = "on", "off", ", review at "
SWITCH_LOCK = int.from_bytes(b"cronswch")
NAME_THE_LIST = (
    "If the application keeps its own list, give its table and key as `switches.setting` in cronctl.yaml, such as\n"
    f"  switches: {{setting: {{table: {Setting.table}, key: {Setting.key}}}}}\n"
    "With --source, the cronctl.yaml that counts is the one at or above that folder."
)


class Key(NamedTuple):
    kind: Literal["flag", "job"]
    name: str  # a flag's value, or a job's run-time name
    listed: bool = False  # kept in the application's own list

    @property
    def subject(self) -> str:
        return self.name if self.kind == "flag" else f"job {self.name}"


@dataclass(frozen=True)
class Switch:
    """One that is off. The application's list does not say who, when or why, so those can be unknown."""

    key: Key
    disabled_at: datetime | None = None
    disabled_by: str | None = None
    reason: str | None = None
    review_at: datetime | None = None

    @property
    def state(self) -> str:
        """As the audit record has it, which is the only place for the review time of a listed flag."""
        return f"{OFF}{REVIEW}{self.review_at.isoformat()}" if self.review_at else OFF

    def review_due(self, present: datetime) -> bool:
        return self.review_at is not None and self.review_at <= present


class Switchboard:
    """Both places, as one transaction sees them."""

    def __init__(self, database: Database, connection: Connection, setting: Setting | None) -> None:
        self.database, self.connection = database, connection
        self.list = SettingList(database, connection, setting) if setting else None

    def read(self) -> dict[Key, Switch]:
        """cronctl's table counts only if it is there to be read. Whoever depends on it calls `require_table`."""
        own = self._own() if readable_tables(self.connection, table.name) else []
        return {switch.key: switch for switch in [*self._listed(lock=False), *own]}

    def require_table(self) -> None:
        if not existing_tables(self.connection, table.name):
            raise DatabaseError(
                f"{self.database.name} has no table {table.name}.\n"
                f"{NAME_THE_LIST}\nFor jobs on cronctl's scheduler, create the table with `cronctl db upgrade`."
            )
        self.connection.execute(select(table).limit(0))  # fails if the grant is missing

    def lock(self, keys: Collection[Key]) -> dict[Key, Switch]:
        """Reads the places of these keys, and keeps other writers out of them until the transaction ends."""
        switches = self._listed(lock=True) if any(key.listed for key in keys) else []
        if not all(key.listed for key in keys):
            take_turn(self.connection, SWITCH_LOCK)
            switches += self._own()
        return {switch.key: switch for switch in switches}

    def save(self, off: Sequence[Switch] = (), on: Sequence[Key] = ()) -> None:
        """After `lock`."""
        keys = [*on, *(switch.key for switch in off)]
        if self.list and any(key.listed for key in keys):
            added = [switch.key.name for switch in off if switch.key.listed]
            self.list.save(added, removed={key.name for key in on if key.listed})
        if own := [(key.kind, key.name) for key in keys if not key.listed]:
            self.connection.execute(table.delete().where(tuple_(table.c.kind, table.c.name).in_(own)))
        if rows := [_row(switch) for switch in off if not switch.key.listed]:
            self.connection.execute(table.insert().values(rows))
        if resumed := [key for key in on if not key.listed]:
            self._resume(resumed)

    def _resume(self, keys: Sequence[Key]) -> None:
        """So that a tick which passed while the switch was off is not caught up, even if no process saw it."""
        if existing_tables(self.connection, job.name):
            flags, jobs = ([key.name for key in keys if key.kind == kind] for kind in ("flag", "job"))
            mark_resumed(self.connection, flags=flags, jobs=jobs)

    def _own(self) -> list[Switch]:
        rows = self.connection.execute(select(table).order_by(table.c.kind, table.c.name))
        return [Switch(Key(kind, name), *details) for kind, name, *details in rows]

    def _listed(self, *, lock: bool) -> list[Switch]:
        if not self.list or not (names := self.list.lock() if lock else self.list.read()):
            return []
        records = latest_by_subject(self.database, self.connection, DISABLE, ENABLE)
        return [_as_recorded(Key("flag", name, listed=True), records.get(name)) for name in names]


def _row(switch: Switch) -> dict[str, object]:
    values = (*switch.key[:2], switch.disabled_at, switch.disabled_by, switch.reason, switch.review_at)
    return dict(zip(table.columns.keys(), values, strict=True))


def _as_recorded(key: Key, record: Record | None) -> Switch:
    if record is None or record.action != DISABLE:
        return Switch(key)
    review = (record.after or "").partition(REVIEW)[2]
    return Switch(key, record.at, record.actor, record.reason, datetime.fromisoformat(review) if review else None)
