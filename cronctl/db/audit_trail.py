"""Reading the audit records of one database, from its table and from this user's file."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, func, select

from cronctl.db.audit import audit_file
from cronctl.db.database import Database, existing_tables, readable_tables
from cronctl.db.tables import audit
from cronctl.db.time import read_now

COLUMNS = [column for column in audit.columns if column.name != "id"]


@dataclass(frozen=True)
class Record:
    at: datetime
    actor: str
    action: str
    subject: str
    before: str | None
    after: str | None
    reason: str | None
    kept_in: str = "database"  # or "file"


@dataclass
class Trail:
    records: list[Record] = field(default_factory=list)  # oldest first
    has_table: bool = False
    more: bool = False  # the limit left older ones out
    other_databases: set[str] = field(default_factory=set)  # that the file has records of
    damaged_lines: int = 0


def read_trail(database: Database, *, since: datetime | timedelta | None, subject: str | None, limit: int) -> Trail:
    """The latest `limit` records, or all for 0. `subject` is looked for anywhere in a record's, in any case."""
    trail = _read_file(database)
    with database.reading() as connection:
        start = read_now(connection) - since if isinstance(since, timedelta) else since
        trail.records = [
            record
            for record in trail.records
            if (start is None or record.at >= start) and (subject or "").lower() in record.subject.lower()
        ]
        trail.has_table = bool(existing_tables(connection, audit.name))
        if trail.has_table:
            query = select(*COLUMNS).order_by(audit.c.id.desc()).limit(limit + 1 if limit else None)
            query = query.where(audit.c.at >= start) if start else query
            query = query.where(audit.c.subject.icontains(subject, autoescape=True)) if subject else query
            trail.records += [Record(*row) for row in reversed(connection.execute(query).all())]
    trail.records.sort(key=lambda record: record.at)
    trail.more, trail.records = 0 < limit < len(trail.records), trail.records[-limit:]
    return trail


def latest_by_subject(database: Database, connection: Connection, *actions: str) -> dict[str, Record]:
    records = [record for record in _read_file(database).records if record.action in actions]
    if readable_tables(connection, audit.name):
        latest = select(func.max(audit.c.id)).where(audit.c.action.in_(actions)).group_by(audit.c.subject)
        records += [Record(*row) for row in connection.execute(select(*COLUMNS).where(audit.c.id.in_(latest)))]
    return {record.subject: record for record in sorted(records, key=lambda record: record.at)}


def _read_file(database: Database) -> Trail:
    trail = Trail()
    try:
        lines = audit_file().read_bytes().splitlines()
    except (FileNotFoundError, NotADirectoryError):
        return trail
    for line in filter(None, lines):
        try:
            written = json.loads(line)
            if written["database"] == database.name:
                values = {column.name: written[column.name] for column in COLUMNS}
                values["at"] = datetime.fromisoformat(written["at"]).astimezone(UTC)
                trail.records.append(Record(**values, kept_in="file"))
            else:
                trail.other_databases.add(written["database"])
        except (ValueError, KeyError, TypeError):
            trail.damaged_lines += 1
    return trail
