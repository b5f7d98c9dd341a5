"""Stopping one job of an application's own scheduler by taking its lease, as any of its processes would."""

import json
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from functools import cached_property, partial
from time import sleep
from typing import Self

from sqlalchemy import Connection, select

from cronctl.audit import Audit
from cronctl.backends.protocol import AnyJob, Plan, SwitchTraits
from cronctl.backends.snapshot import Part, Snapshot, Switch, SwitchKey
from cronctl.backends.switching import SwitchRequest
from cronctl.backends.target import Target, require_grants
from cronctl.db.database import advisory_lock
from cronctl.db.session import SqlSession
from cronctl.db.tables import HOLD_PREFIX, IS_HOLD
from cronctl.db.tables import lease as table
from cronctl.db.time import finite, now
from cronctl.errors import Refused
from cronctl.schedulers import CRONCTL
from cronctl.text.words import join_truncated

FOREVER = datetime(9999, 1, 1, tzinfo=UTC)
HOLD_LOCK = int.from_bytes(b"cronhold")
MAX_OWNER = 256
RETRY_SECONDS = 0.1


class LeaseHolds:
    """Who, why and the review time are in the row's owner, so that colleagues see them without an audit table."""

    name = "lease"
    tables = (table.name,)
    traits = SwitchTraits(
        title=table.name,
        kinds=("job",),
        read_inline=False,
        why_unread="runs on cronctl's scheduler, which has switches of its own",
        if_unread="Run `cronctl db upgrade`.",
        takes_hold=0,
        can_end=True,
        by_lease=True,
    )

    def __init__(self, session: SqlSession) -> None:
        self.session = session

    @classmethod
    def find(cls, target: Target) -> Self | None:
        if target.sql is None or not target.sql.has_table(table.name):
            return None
        return cls(target.sql)

    @property
    def is_set_up(self) -> bool:
        """A lease table is a place for switches only while it has one."""
        return self.session.can_read(table.name) and bool(self._holds)

    def owns(self, job: AnyJob) -> bool:
        return job.scheduler != CRONCTL.name

    def snapshot(self, parts: Part = Part.ALL) -> Snapshot:
        if Part.SWITCHES not in parts or not self.session.can_read(table.name):
            return Snapshot(self.session.now)
        return Snapshot(self.session.now, switches=self._holds)

    @cached_property
    def _holds(self) -> list[Switch]:
        return self._read_holds(self.session.connection)

    def _read_holds(self, connection: Connection) -> list[Switch]:
        query = select(table.c.name, table.c.owner, finite(table.c.acquired), finite(table.c.expires))
        rows = connection.execute(query.where(IS_HOLD, table.c.expires > now()))
        holds = []
        for name, owner, acquired, expires in sorted(rows):
            ends_at = expires if expires < FOREVER else None
            holds.append(Switch(SwitchKey("job", name, self.name), acquired, *_decode_owner(owner), ends_at))
        return holds

    def check_switches(self, flags: Collection[str], *, may_create: bool = False) -> None:
        require_grants(self.session, table.name)

    def plan_switch(self, request: SwitchRequest) -> Plan:
        changes = request.changes(self._holds)
        notes = []
        if changes and request.off:
            notes.append(f"A job is held by taking its row in {table.name}. That stops only code that takes the lease.")
            is_running = table.c.name.in_([key.name for key in changes]) & ~IS_HOLD & (table.c.expires > now())
            running = self.session.connection.scalars(select(table.c.name).where(is_running)).all()
            if running and not request.wait:
                raise _still_running(running)
            if running:
                notes.append(f"Running now, and held once that run ends: {join_truncated(running)}.")
        return Plan(list(changes.values()), partial(self._switch, request, self._holds), notes)

    def _switch(self, request: SwitchRequest, previewed: list[Switch], audit: Audit) -> list[str]:
        while True:
            running = self._switch_those_free(request, previewed, audit)
            if not running:
                return []
            request = request._replace(keys=running)
            sleep(RETRY_SECONDS)

    def _switch_those_free(self, request: SwitchRequest, previewed: list[Switch], audit: Audit) -> list[SwitchKey]:
        """Returns the others."""
        with self.session.writing(audit) as transaction:
            connection = transaction.connection
            advisory_lock(connection, HOLD_LOCK)
            running = []
            for key, change in sorted(request.changes_since(previewed, self._read_holds(connection)).items()):
                if not request.off:
                    connection.execute(table.delete().where(table.c.name == key.name, IS_HOLD))
                elif not self._take(connection, key.name, request, audit):
                    running.append(key)
                    continue
                transaction.record([change])
            if running and not request.wait:
                raise _still_running([key.name for key in running])
        return running

    def _take(self, connection: Connection, name: str, request: SwitchRequest, audit: Audit) -> bool:
        owner = _encode_owner(audit, request.review_at)
        values = {"owner": owner, "acquired": now(), "expires": request.ends_at or FOREVER}
        insert = self.session.database.insert(table).values(name=name, **values)
        is_free = IS_HOLD | (table.c.expires <= now())
        upsert = insert.on_conflict_do_update(index_elements=["name"], set_=values, where=is_free)
        return connection.execute(upsert.returning(table.c.name)).first() is not None


def _still_running(names: Sequence[str]) -> Refused:
    return Refused(
        f"The lease of {join_truncated(names)} is in use by a run, so nothing was changed.\n"
        "Repeat with --wait, which takes it as soon as that run ends."
    )


def _encode_owner(audit: Audit, review_at: datetime | None) -> str:
    """A long reason is cut to fit. The audit record has all of it."""
    actor, reason = audit.actor[:MAX_OWNER], (audit.reason or "")[:MAX_OWNER]
    review = review_at.isoformat() if review_at else None
    while True:
        owner = HOLD_PREFIX + json.dumps([actor, reason, review], ensure_ascii=False)
        if len(owner) <= MAX_OWNER:
            return owner
        if reason:
            reason = reason[:-1]
        else:
            actor = actor[:-1]


def _decode_owner(owner: str) -> tuple[str | None, str | None, datetime | None]:
    try:
        actor, reason, review = json.loads(owner.removeprefix(HOLD_PREFIX))
        return str(actor), str(reason), datetime.fromisoformat(review).astimezone(UTC) if review else None
    except (ValueError, TypeError):  # edited by hand
        return None, None, None
