"""The grants with which an operator can step in, and which of them a user lacks. PostgreSQL only."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, text

from cronctl.config.lifecycle import Lifecycle, table_parts

WRITE = ("SELECT", "INSERT", "UPDATE")


class Grant(NamedTuple):
    table: str  # as SQL names it
    privileges: Sequence[str]  # "SELECT", or "UPDATE (since)" for one column
    purpose: str

    def statement(self, role: str) -> str:
        return f"GRANT {', '.join(self.privileges)} ON {self.table} TO {role};"


ON_OWN_TABLES = (
    Grant("cron_lease", ("SELECT", "DELETE"), "list and release leases"),
    Grant("cronctl_audit", ("SELECT", "INSERT"), "make any write"),
    Grant("cronctl_switch", ("SELECT", "INSERT", "DELETE"), "switch"),
    Grant("cronctl_job", ("SELECT", "UPDATE (since)"), "switch"),
    Grant("cronctl_gap", ("SELECT", "INSERT"), "switch"),
    Grant("cronctl_effect", (*WRITE, "DELETE"), "replay days"),
    Grant("cronctl_process", ("SELECT",), "see the status"),
    Grant("cronctl_version", ("SELECT",), "see the status"),
    Grant("cronctl_run", ("SELECT", "UPDATE (retry_delay)"), "trigger, cancel and dismiss"),
    Grant("cronctl_request", ("SELECT", "INSERT", "UPDATE (refusal)"), "trigger, cancel and dismiss"),
    Grant("cronctl_job", ("UPDATE (failures)", "UPDATE (owner)", "UPDATE (dismissed)"), "trigger, cancel and dismiss"),
    Grant("cronctl_job", ("UPDATE (last_tick)", "UPDATE (last_finished)"), "trigger, cancel and dismiss"),
    Grant("cronctl_gap", ("UPDATE (ends)", "DELETE"), "trigger, cancel and dismiss"),
)
TO_HOLD_LEASES = Grant("cron_lease", ("INSERT", "UPDATE"), "hold a job")
ON_OTHER_TABLES = (
    Grant("cronctl_lease_record", ("SELECT",), "see the history"),
    Grant("django_celery_beat_periodictask", WRITE, "pause and trigger"),
    Grant("django_celery_beat_periodictasks", WRITE, "pause and trigger"),
    Grant("django_celery_beat_clockedschedule", ("SELECT", "INSERT"), "pause and trigger"),
    Grant("django_celery_beat_intervalschedule", ("SELECT",), "see the status"),
    Grant("django_celery_beat_crontabschedule", ("SELECT",), "see the status"),
    Grant("apscheduler_jobs", ("SELECT",), "see the status"),
    Grant("procrastinate_jobs", WRITE, "release, trigger and cancel"),
    Grant("procrastinate_events", ("SELECT", "INSERT"), "release, trigger and cancel"),
    Grant("procrastinate_periodic_defers", ("SELECT",), "see the status"),
    Grant("procrastinate_workers", ("SELECT",), "see the status"),
)

# Each gives no row for a table or column that is not there.
HAS_ON_TABLE = "SELECT has_table_privilege(oid, :privilege) FROM pg_class WHERE oid = to_regclass(:table)"
HAS_ON_COLUMN = """
SELECT has_column_privilege(attrelid, attnum, :privilege) FROM pg_attribute
WHERE attrelid = to_regclass(:table) AND attname = (parse_ident(:column))[1]
"""
# Those of `serial` columns. An identity column needs no grant.
UNUSABLE_SEQUENCES = """
SELECT CAST(CAST(sequence.oid AS regclass) AS text) FROM pg_depend JOIN pg_class AS sequence ON sequence.oid = objid
WHERE refobjid = to_regclass(:table) AND classid = to_regclass('pg_class') AND deptype = 'a'
    AND CASE relkind WHEN 'S' THEN NOT has_sequence_privilege(sequence.oid, 'USAGE') END
"""
UNUSABLE_SCHEMAS = """
SELECT DISTINCT CAST(CAST(relnamespace AS regnamespace) AS text) FROM pg_class
WHERE relname = ANY(:tables) AND NOT has_schema_privilege(relnamespace, 'USAGE')
"""


def on_setting_table(connection: Connection, name: str) -> Grant:
    quote = connection.dialect.identifier_preparer.quote
    return Grant(".".join(map(quote, name.split("."))), WRITE, "switch flags")


def on_lifecycle_tables(connection: Connection, lifecycle: Lifecycle) -> list[Grant]:
    quote = connection.dialect.identifier_preparer.quote

    def on_columns(table: str, read: Sequence[str], written: str, purpose: str) -> Grant:
        privileges = [f"SELECT ({quote(column)})" for column in dict.fromkeys((*read, written))]
        return Grant(".".join(map(quote, table_parts(table))), [*privileges, f"UPDATE ({quote(written)})"], purpose)

    tenants, notices = lifecycle.tenants, lifecycle.notices
    grants = []
    if tenants:
        read = (tenants.id, tenants.timezone, *lifecycle.passes.values())
        grants.append(on_columns(tenants.table, read, tenants.day, "replay days"))
    if notices:
        grants.append(on_columns(notices.table, [notices.id], notices.column, "resend notices"))
    return grants


def missing_grants(connection: Connection, wanted: Iterable[Grant]) -> list[Grant]:
    """Of the tables that exist."""
    missing = []
    for grant in wanted:
        lacking = [privilege for privilege in grant.privileges if _lacks(connection, grant.table, privilege)]
        if lacking:
            missing.append(grant._replace(privileges=lacking))
        if "INSERT" in grant.privileges:
            sequences = connection.scalars(text(UNUSABLE_SEQUENCES), {"table": grant.table})
            missing += [Grant(f"SEQUENCE {name}", ("USAGE",), grant.purpose) for name in sequences]
    return missing


def _lacks(connection: Connection, table: str, privilege: str) -> bool:
    action, _, column = privilege.removesuffix(")").partition(" (")
    query = HAS_ON_COLUMN if column else HAS_ON_TABLE
    return connection.scalar(text(query), {"table": table, "privilege": action, "column": column}) is False


def missing_schema_grants(connection: Connection) -> list[Grant]:
    """Without one, a schema's tables seem not to exist."""
    tables = [grant.table for grant in (*ON_OWN_TABLES, *ON_OTHER_TABLES)]
    schemas = connection.scalars(text(UNUSABLE_SCHEMAS), {"tables": tables})
    return [Grant(f"SCHEMA {name}", ("USAGE",), "find its tables") for name in schemas]


class Login(NamedTuple):
    role: str  # as SQL names it
    is_read_only: bool


def read_login(connection: Connection) -> Login:
    is_read_only = "pg_is_in_recovery() OR current_setting('default_transaction_read_only') = 'on'"
    query = f"SELECT quote_ident(current_user), {is_read_only}"
    return Login(*connection.exec_driver_sql(query).one())
