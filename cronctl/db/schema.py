"""Creating and upgrading cronctl's tables."""

import ast
import io
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from sqlalchemy import Connection, String, column, inspect, select, table

from cronctl.audit import Audit, Change
from cronctl.db.audit import audited
from cronctl.db.database import Database, Timeouts, advisory_lock, existing_tables
from cronctl.db.tables import lease
from cronctl.errors import CronctlError, Refused

MIGRATIONS = "cronctl.migrations"
VERSION_TABLE = "cronctl_version"
UPGRADE_LOCK = int.from_bytes(b"cronctl")
# Building an index can take long. Waiting for a lock may not, since the application's statements queue behind it.
UPGRADE_TIMEOUTS = Timeouts(lock=10, statement=0)


@dataclass(frozen=True)
class Revision:
    id: str
    summary: str


@dataclass(frozen=True)
class Schema:
    revision: str | None
    pending: tuple[Revision, ...]
    adopts_leases: bool  # the application made cron_lease

    @property
    def changes(self) -> list[Change]:
        if not self.pending:
            return []
        before = f"revision {self.revision}" if self.revision else None
        return [Change("cronctl's tables", before, f"revision {self.pending[-1].id}")]


@cache
def revisions() -> tuple[Revision, ...]:
    """Oldest first. Each file's name starts with its id, so Alembic, which is slow to import, is not needed here."""
    scripts = [file for file in files(f"{MIGRATIONS}.versions").iterdir() if file.name[0].isdigit()]
    return tuple(
        Revision(script.name.partition("_")[0], ast.get_docstring(ast.parse(script.read_bytes())) or "")
        for script in sorted(scripts, key=lambda script: script.name)
    )


def find_schema(database: Database) -> Schema:
    """Before an upgrade. A SQLite file that is yet to be made counts as empty, and is not made by looking."""
    if database.file and not database.file.exists():
        return Schema(None, revisions(), adopts_leases=False)
    with database.reading() as connection:
        return read_schema(connection)


def read_schema(connection: Connection) -> Schema:
    tables = existing_tables(connection, VERSION_TABLE, lease.name)
    revision = None
    if VERSION_TABLE in tables:
        revision = connection.scalar(select(column("version_num", String)).select_from(table(VERSION_TABLE)))
    if lease.name in tables:
        _check_lease_shape(connection)
    return Schema(revision, _revisions_after(revision), adopts_leases=revision is None and lease.name in tables)


def _apply_revisions(connection: Connection) -> Schema:
    """Upgrades within the caller's transaction, one upgrader at a time. Returns the schema as it was found."""
    advisory_lock(connection, UPGRADE_LOCK)
    found = read_schema(connection)
    if found.pending:
        _run_alembic("head", connection=connection)
    return found


def upgrade(database: Database) -> None:
    with database.transaction(UPGRADE_TIMEOUTS) as connection:
        _apply_revisions(connection)


def upgrade_with_record(database: Database, audit: Audit) -> None:
    with audited(database, audit, UPGRADE_TIMEOUTS) as transaction:
        transaction.record(_apply_revisions(transaction.connection).changes)


def ddl(dialect: str, after: str | None) -> str:
    """The statements that `upgrade` would run on a database at that revision."""
    if not _revisions_after(after):
        return ""
    output = io.StringIO()
    offline = {"dialect_name": dialect, "literal_binds": True, "output_buffer": output, "transactional_ddl": False}
    _run_alembic(f"{after}:head" if after else "head", **offline)
    return output.getvalue()


def _revisions_after(revision: str | None) -> tuple[Revision, ...]:
    if revision is None:
        return revisions()
    known = [known.id for known in revisions()]
    if revision not in known:
        raise CronctlError(
            f"Revision {revision} is not one of this cronctl's ({', '.join(known)}). If it is newer, upgrade cronctl."
        )
    return revisions()[known.index(revision) + 1 :]


def _check_lease_shape(connection: Connection) -> None:
    def shape(type: Any, nullable: bool | None) -> str:
        return f"{type.compile(connection.dialect)}{'' if nullable else ' NOT NULL'}".lower()

    inspector = inspect(connection)
    found = {column["name"]: shape(column["type"], column["nullable"]) for column in inspector.get_columns(lease.name)}
    found["the primary key"] = ", ".join(inspector.get_pk_constraint(lease.name)["constrained_columns"]) or "missing"
    wanted = {column.name: shape(column.type, column.nullable) for column in lease.columns}
    wanted["the primary key"] = "name"
    differences = [
        f"{name} is {found.get(name, 'missing')}, expected {wanted.get(name, 'no such column')}"
        for name in wanted | found
        if found.get(name) != wanted.get(name)
    ]
    if differences:
        raise Refused(
            f"The existing cron_lease has another shape: {'; '.join(differences)}.\n"
            "cronctl never alters it. Bring it to the shape that `cronctl db sql` prints, or use another schema."
        )


def _run_alembic(target: str, **context: object) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"version_table": VERSION_TABLE, **context})
    config.set_main_option("script_location", f"{MIGRATIONS}:")
    command.upgrade(config, target, sql="connection" not in context)
