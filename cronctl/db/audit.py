"""The audit table, and the transaction that cannot commit without its record."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache

from sqlalchemy import JSON, Connection, Insert, Text, bindparam, cast, column, func, select

from cronctl.audit import Audit, AuditRecord, Change
from cronctl.db.database import Timeouts, Transactions, existing_tables
from cronctl.db.tables import audit as audit_table
from cronctl.db.time import now, read_now

RECORD_COLUMNS = [column for column in audit_table.columns if column.name != "id"]


@dataclass
class AuditedTransaction:
    connection: Connection
    changes: list[Change] = field(default_factory=list)

    def record(self, changes: Iterable[Change]) -> None:
        self.changes.extend(changes)


@contextmanager
def audited(
    database: Transactions,
    audit: Audit,
    timeouts: Timeouts | None = None,
    *,
    translate: bool = True,
    tables: Collection[str] = (),
) -> Iterator[AuditedTransaction]:
    """The record commits with the write. Without the audit table, it goes to the user's file after the commit.

    `tables` are known to exist, which spares a series of writes the look-up.
    """
    file_record_time = None
    with database.transaction(timeouts, translate=translate) as connection:
        transaction = AuditedTransaction(connection)
        yield transaction
        if not transaction.changes:
            return
        if audit_table.name in tables or existing_tables(connection, audit_table.name):
            _insert(connection, audit, transaction.changes)
        else:
            file_record_time = read_now(connection)
            audit.check_file()
    if file_record_time:
        audit.record_in_file(transaction.changes, file_record_time)
    else:
        audit.committed += transaction.changes


def _insert(connection: Connection, audit: Audit, changes: Sequence[Change]) -> None:
    """One statement, however many changes there are: they travel as one JSON array, which the database unpacks."""
    array = json.dumps([(change.subject, change.before, change.after) for change in changes])
    values = {"changes": array, "who": audit.actor, "what": audit.action, "why": audit.reason}
    connection.execute(_insert_statement(connection.dialect.name), values)


@cache
def _insert_statement(dialect: str) -> Insert:
    array = bindparam("changes", type_=Text)
    if dialect == "sqlite":
        elements = func.json_each(array)
    else:
        elements = func.json_array_elements(cast(array, JSON))
    change = elements.table_valued(column("value", JSON)).c.value
    values = {
        "at": now(),
        "actor": bindparam("who", type_=Text),
        "action": bindparam("what", type_=Text),
        "reason": bindparam("why", type_=Text),
        "subject": change[0].as_string(),
        "before": change[1].as_string(),
        "after": change[2].as_string(),
    }
    return audit_table.insert().from_select(list(values), select(*values.values()))


def read_records(
    connection: Connection, *, since: datetime | None, subject: str | None, limit: int
) -> list[AuditRecord]:
    """The latest `limit`, or all for 0, oldest first."""
    query = select(*RECORD_COLUMNS).order_by(audit_table.c.id.desc()).limit(limit or None)
    if since:
        query = query.where(audit_table.c.at >= since)
    if subject:
        query = query.where(audit_table.c.subject.icontains(subject, autoescape=True))
    return [AuditRecord(*row) for row in reversed(connection.execute(query).all())]


def read_latest_of_each_subject(connection: Connection, actions: Sequence[str]) -> list[AuditRecord]:
    latest = select(func.max(audit_table.c.id)).where(audit_table.c.action.in_(actions)).group_by(audit_table.c.subject)
    rows = connection.execute(select(*RECORD_COLUMNS).where(audit_table.c.id.in_(latest)))
    return [AuditRecord(*row) for row in rows]
