"""The trigger that records the leases of an application's own scheduler, and its table. PostgreSQL only."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import Boolean, Connection, Text, column, func, select, table, text

from cronctl.db.outcomes import Outcome
from cronctl.db.tables import HOLD_PREFIX, LEASE_RECORD
from cronctl.db.time import Timestamp, finite, sql_moment
from cronctl.history import PastRun, Recording, RunFilter

RUNS_KEPT, DAYS_KEPT = 1000, 400
START_MARK = ""  # the name of the row that says when recording began

record = table(
    LEASE_RECORD,
    column("name", Text),
    column("owner", Text),
    column("acquired", Timestamp),
    column("ended", Timestamp),
    column("expired", Boolean),
)

# It runs inside the application's statement. So:
# - a lease is recorded once, when it ends, and a claim of a free lease pays nothing;
# - the table has no key that two writers could wait on, any error is swallowed, and a lock is given up at once;
# - it stays out of a serializable transaction, whose commit its trimming could fail;
# - it has its owner's rights, so the application needs no grant;
# - the trigger names no column, which would make the application's migrations fail.
INSTALL = """
CREATE TABLE IF NOT EXISTS {schema}.cronctl_lease_record (
    name text NOT NULL, owner text NOT NULL, acquired timestamptz NOT NULL, ended timestamptz NOT NULL,
    expired boolean NOT NULL
);
ALTER TABLE {schema}.cronctl_lease_record REPLICA IDENTITY FULL;
CREATE INDEX IF NOT EXISTS cronctl_lease_record_name ON {schema}.cronctl_lease_record (name, ended);
CREATE INDEX IF NOT EXISTS cronctl_lease_record_ended ON {schema}.cronctl_lease_record (ended);
INSERT INTO {schema}.cronctl_lease_record VALUES ('', '', now(), now(), false);

CREATE OR REPLACE FUNCTION {schema}.cronctl_record_lease() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = '10ms' AS $function$
BEGIN
    IF current_setting('transaction_isolation') = 'serializable' THEN
        RETURN NULL;
    END IF;
    IF TG_OP = 'UPDATE' THEN
        IF NEW.owner = OLD.owner AND (NEW.acquired = OLD.acquired OR OLD.expires > now()) THEN
            RETURN NULL;  -- a renewal
        END IF;
    END IF;
    INSERT INTO {schema}.cronctl_lease_record
    VALUES (OLD.name, OLD.owner, OLD.acquired, least(OLD.expires, clock_timestamp()), OLD.expires <= now());
    IF random() < 0.01 AND pg_try_advisory_xact_lock({trim_lock}) THEN
        DELETE FROM {schema}.cronctl_lease_record WHERE ctid = ANY(
            ARRAY(
                SELECT ctid FROM {schema}.cronctl_lease_record WHERE name = OLD.name
                ORDER BY ended DESC OFFSET {runs_kept} LIMIT 1000
            ) || ARRAY(
                SELECT ctid FROM {schema}.cronctl_lease_record WHERE ended < now() - interval '{days_kept} days'
                ORDER BY ended LIMIT 1000
            )
        );
    END IF;
    RETURN NULL;
EXCEPTION WHEN OTHERS THEN
    RETURN NULL;
END $function$;
REVOKE ALL ON FUNCTION {schema}.cronctl_record_lease() FROM PUBLIC;

CREATE TRIGGER cronctl_record_lease AFTER UPDATE OR DELETE ON {schema}.cron_lease
FOR EACH ROW EXECUTE FUNCTION {schema}.cronctl_record_lease()
"""
DROP_FUNCTION = "DROP FUNCTION IF EXISTS {schema}.cronctl_record_lease() CASCADE"  # and so the trigger
DROP_TABLE = "DROP TABLE IF EXISTS {schema}.cronctl_lease_record"
SCHEMA = "SELECT CAST(CAST(relnamespace AS regnamespace) AS text) FROM pg_class WHERE oid = to_regclass('cron_lease')"
READERS = """
SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE CAST(CAST(grantee AS regrole) AS text) END
FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
WHERE oid = to_regclass('cron_lease') AND privilege_type = 'SELECT'
"""
IS_RECORDING = """
SELECT EXISTS (
    SELECT FROM pg_trigger
    WHERE tgrelid = to_regclass('cron_lease') AND tgname = 'cronctl_record_lease' AND tgenabled IN ('O', 'A')
)
"""


def install(connection: Connection) -> None:
    """Whoever may read the leases may read their record."""
    schema = connection.scalar(text(SCHEMA))
    script = INSTALL.format(
        schema=schema, runs_kept=RUNS_KEPT, days_kept=DAYS_KEPT, trim_lock=int.from_bytes(b"crontrim")
    )
    grants = [f"GRANT SELECT ON {schema}.{LEASE_RECORD} TO {role}" for role in connection.scalars(text(READERS))]
    _run(connection, DROP_FUNCTION.format(schema=schema), script, *grants)


def remove(connection: Connection) -> None:
    schema = connection.scalar(text(SCHEMA))
    _run(connection, DROP_FUNCTION.format(schema=schema), DROP_TABLE.format(schema=schema))


def _run(connection: Connection, *statements: str) -> None:
    """In one round trip, since the application's statements wait from the first lock on cron_lease to the commit."""
    connection.exec_driver_sql(";\n".join(statements).replace("%", "%%"))


def is_recording(connection: Connection) -> bool:
    return bool(connection.scalar(text(IS_RECORDING)))


def read_recording(connection: Connection) -> Recording:
    has_run = func.bool_or(~record.c.owner.startswith(HOLD_PREFIX))
    query = select(record.c.name, finite(func.max(record.c.ended)), has_run).group_by(record.c.name)
    rows = connection.execute(query).all()
    last_ended = {name: ended for name, ended, _ in rows}
    since = last_ended.pop(START_MARK, None) or min(last_ended.values(), default=None)  # the mark is trimmed too
    runs = {name for name, _, is_run in rows if is_run} - {START_MARK}
    return Recording(is_recording(connection), since, last_ended, runs)


def read_runs(connection: Connection, names: Collection[str], wanted: RunFilter) -> list[PastRun]:
    """Oldest first."""
    age = func.row_number().over(partition_by=record.c.name, order_by=record.c.ended.desc())
    inner = select(record, age.label("age")).where(record.c.name.in_(names), ~record.c.owner.startswith(HOLD_PREFIX))
    if wanted.since:
        inner = inner.where(record.c.acquired >= sql_moment(wanted.since))
    rows = inner.subquery().c
    query = select(rows.name, rows.owner, finite(rows.acquired), finite(rows.ended), rows.expired)
    if wanted.limit and wanted.figures_cover_latest:
        query = query.where(rows.age <= max(wanted.limit + 1, wanted.figures_cover_latest))

    runs = []
    for name, owner, acquired, ended, expired in connection.execute(query.order_by(rows.acquired)):
        if expired:
            runs.append(lease_run(name, owner, acquired, Outcome.ENDED, is_expired=True))
        else:
            runs.append(lease_run(name, owner, acquired, Outcome.ENDED, (ended - acquired).total_seconds()))
    return runs


def lease_run(
    name: str,
    owner: str,
    acquired: datetime,
    outcome: Outcome,
    duration: float | None = None,
    *,
    is_expired: bool = False,
) -> PastRun:
    return PastRun(
        job=name,
        fence=None,
        tick=None,
        process=owner,
        started=acquired,
        lag_seconds=None,
        duration_seconds=duration,
        outcome=outcome.value,
        error="its lease expired without being released" if is_expired else None,
        failed_rows=None,
        attempt=None,
    )
