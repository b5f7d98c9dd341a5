"""An application's own table of organisations, and a small daily pass to run on it."""

from datetime import UTC, datetime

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
