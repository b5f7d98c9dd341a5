"""An application's own table of organisations, and a small daily pass to run on it."""

import asyncio
from datetime import UTC, datetime

from sqlalchemy import text

from tests.support.databases import sql

NOON = datetime(2027, 3, 10, 12, tzinfo=UTC)
CONFIG = """
lifecycle:
  tenants: {table: orgs, id: id, timezone: zone, day: stamp}
"""


def make_orgs(database, *rows, id_type="integer", stamp_type="date"):
    """Each row is (id, zone, stamp)."""
    sql(database, f"CREATE TABLE orgs (id {id_type} PRIMARY KEY, zone text, stamp {stamp_type})")
    for id, zone, stamp in rows:
        sql(database, "INSERT INTO orgs VALUES (:id, :zone, :stamp)", id=id, zone=zone, stamp=stamp)


def stamps_in(database):
    return {str(id): stamp for id, stamp in sql(database, "SELECT id, CAST(stamp AS text) FROM orgs")}


def make_marks(database):
    """What the passes of the tests write."""
    sql(database, "CREATE TABLE marks (org text, day text, item text, PRIMARY KEY (org, day, item))")


def mark(tenant, day, item="done"):
    """A guarded write: it counts only the first time."""
    insert = text("INSERT INTO marks VALUES (:org, :day, :item) ON CONFLICT DO NOTHING")
    tenant.count(item, tenant.db.execute(insert, {"org": str(tenant.id), "day": str(day), "item": item}).rowcount)


def marks_in(database):
    return [" ".join(row) for row in sql(database, "SELECT * FROM marks ORDER BY 1, 2, 3")]


def tick(database, function, at, config):
    """One tick of a declared job, as the scheduler runs it."""
    from cronctl import Scheduler

    scheduler = Scheduler([function], database=database.url, config=config)
    return asyncio.run(scheduler.run_once(scheduler.jobs()[0].name, at))
