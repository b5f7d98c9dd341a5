"""The application's own tables of tenants and notices, whose column types only the database knows."""

import time
from collections.abc import Sequence
from datetime import date
from hashlib import blake2b
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.sql import quoted_name
from sqlalchemy.types import NullType

from cronctl.config.lifecycle import Notices, Tenants, table_parts

IDS_PER_STATEMENT = 30_000  # SQLite takes 32,766 parameters
LOCK_SECONDS = 10
LOCK_TIMEOUT = "55P03"  # PostgreSQL's SQLSTATE
LOCK = sa.text("SELECT set_config('lock_timeout', :timeout, true), pg_advisory_xact_lock(CAST(:lock AS bigint))")
SQLITE_PAUSE_EVERY = 1.0  # seconds
SQLITE_PAUSE = 0.11  # a waiting writer looks at the lock every 0.1 s


class TenantRow(NamedTuple):
    id: Any
    zone: str | None
    stamp: str | None


class TenantTable:
    def __init__(self, tenants: Tenants, stamp_column: str, *, is_sqlite: bool) -> None:
        self.name, self.stamp_column, self._is_sqlite = tenants.table, stamp_column, is_sqlite
        self._last_pause = time.monotonic()
        self._table = _table(tenants.table, tenants.id, tenants.timezone, stamp_column)
        self._id, zone, self._stamp = self._table.c
        # PostgreSQL takes text for an id of any type, and text is far cheaper to read than a UUID.
        self._key = self._id if is_sqlite else _text(self._id)
        self._all = sa.select(self._key, _text(zone), _text(self._stamp))
        self._one = sa.select(self._id, _text(zone), _text(self._stamp)).where(self._id == sa.bindparam("tenant"))
        # Built once: that takes longer than the database takes to run them.
        listed = self._id.in_(sa.bindparam("_tenants", expanding=True, type_=NullType()))
        stamping = sa.update(self._table).where(listed).values({self._stamp: sa.bindparam("_day", type_=NullType())})
        self._stamp_first = stamping.where(self._stamp.is_(None)).returning(self._key)
        self._stamp_next = stamping.where(self._stamp == sa.bindparam("_seen", type_=NullType())).returning(self._key)

    def rows(self, connection: sa.Connection, ids: Sequence[str] = ()) -> list[TenantRow]:
        """Every tenant, or those with these ids, in one statement."""
        query = self._all
        if ids:
            query = query.where(_text(self._id).in_(ids))
        return list(map(TenantRow._make, connection.execute(query).all()))

    def zones_and_stamps(self, connection: sa.Connection) -> Sequence[sa.Row[Any, Any]]:
        """Each pair once: a few hundred rows, however many tenants there are."""
        return connection.execute(sa.select(*self._all.selected_columns[1:]).distinct()).all()

    def row(self, connection: sa.Connection, id: Any) -> TenantRow | None:
        """With the id in its own type: an int, a UUID or a str."""
        found = connection.execute(self._one, {"tenant": id}).one_or_none()
        if found is None:
            return None
        return TenantRow._make(found)

    def lock(self, connection: sa.Connection, id: Any) -> bool:
        """Whether it got the tenant's lock in time. It ends with the transaction, which on SQLite is the lock.

        The lock is advisory, so the application's own writes to the tenant's row never wait for a pass.
        From here on no lock is waited for without limit, or one locked row would hold up every later tenant.
        """
        if self._is_sqlite:
            return True
        digest = blake2b(f"cronctl:lifecycle:{self._table.name}:{id}".encode(), digest_size=8).digest()
        try:
            connection.execute(LOCK, {"timeout": f"{LOCK_SECONDS}s", "lock": int.from_bytes(digest, signed=True)})
        except sa.exc.OperationalError as error:
            if getattr(error.orig, "sqlstate", None) == LOCK_TIMEOUT:
                return False
            raise
        return True

    def yield_to_writers(self) -> None:
        """For between transactions. SQLite has no queue, so an unbroken series would shut out the scheduler."""
        if self._is_sqlite and time.monotonic() - self._last_pause > SQLITE_PAUSE_EVERY:
            time.sleep(SQLITE_PAUSE)
            self._last_pause = time.monotonic()

    def set_stamp(self, connection: sa.Connection, ids: Sequence[Any], seen: str | None, day: date) -> list[Any]:
        """Compares and sets. Returns the ids whose stamp was still `seen`."""
        update, values = self._stamp_first, {"_day": day.isoformat()}
        if seen is not None:
            update, values = self._stamp_next, values | {"_seen": seen}
        batches = (ids[start : start + IDS_PER_STATEMENT] for start in range(0, len(ids), IDS_PER_STATEMENT))
        return [id for batch in batches for id in connection.scalars(update, values | {"_tenants": batch})]

    def undo_sql(self, id: str, now: str, before: str) -> str:
        return _update_sql(self._table, self._id, self._stamp, id, now, before)


class NoticeTable:
    def __init__(self, notices: Notices) -> None:
        self._table = _table(notices.table, notices.id, notices.column)
        self._id, self._stage = self._table.c

    def stages(self, connection: sa.Connection, id: str) -> Sequence[sa.Row[Any, Any]]:
        """The id and the stage of each row with this id, as text: of two rows at most."""
        try:
            with connection.begin_nested():
                return connection.execute(
                    sa.select(_text(self._id), _text(self._stage)).where(_equals(self._id, id)).limit(2)
                ).all()
        except sa.exc.DataError:  # not a value of the id column's type
            return []

    def set_stage(self, connection: sa.Connection, id: str, seen: str | None, stage: str | None) -> bool:
        """Compares and sets."""
        update = sa.update(self._table).where(_equals(self._id, id), _equals(self._stage, seen))
        return connection.execute(update.values({self._stage: _untyped(stage)})).rowcount > 0

    def undo_sql(self, id: str, now: str | None, before: str | None) -> str:
        return _update_sql(self._table, self._id, self._stage, id, now, before)


def _table(name: str, *columns: str) -> sa.TableClause:
    *schema, table = (quoted_name(part, quote=True) for part in table_parts(name))
    named: list[sa.ColumnClause[Any]] = [sa.column(quoted_name(column, quote=True)) for column in columns]
    return sa.table(table, *named, schema=next(iter(schema), None))


def _text(column: sa.ColumnElement[Any]) -> sa.ColumnElement[str]:
    return sa.cast(column, sa.Text)


def _untyped(value: object) -> sa.BindParameter[Any]:
    """Sent with no cast, so the database reads it as the column's own type: a date, a uuid, an enum."""
    return sa.bindparam(None, value, type_=NullType())


def _equals(column: sa.ColumnElement[Any], value: str | None) -> sa.ColumnElement[bool]:
    if value is None:
        return column.is_(None)
    return column == _untyped(value)


def _update_sql(
    table: sa.TableClause,
    key: sa.ColumnElement[Any],
    column: sa.ColumnElement[Any],
    id: str,
    seen: str | None,
    value: str | None,
) -> str:
    """A compare-and-set for a person to run, valid on both databases."""
    update = sa.update(table).where(key == id, column == seen).values({column: sa.literal(value)})
    return f"{update.compile(compile_kwargs={'literal_binds': True})};"
