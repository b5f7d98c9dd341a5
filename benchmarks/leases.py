"""What `db record-leases` adds to an application's own claim and release (target: at most 20%).

Needs PostgreSQL's binaries, from which it starts a throwaway server. Run it from the checkout:

    python benchmarks/leases.py
"""

import sys
from contextlib import closing
from pathlib import Path
from statistics import mean, median
from time import perf_counter

import psycopg

sys.path.insert(0, str(Path(__file__).parents[1]))

from cronctl.db import lease_record
from cronctl.db.database import Database, Timeouts
from tests.support.operating import CLAIM, RELEASE, create_application_tables
from tests.support.postgres import PostgresServer

JOBS, ROUNDS = 140, 50
FULL_RECORD = f"""
INSERT INTO cronctl_lease_record SELECT 'job' || job, 'owner', at, at, false
FROM generate_series({lease_record.RUNS_KEPT}, 1, -1) age, generate_series(0, {JOBS - 1}) job,
    LATERAL (SELECT now() - age * interval '1 min' AS at) time;
ANALYZE cronctl_lease_record
"""


def connect(server: PostgresServer, *, recorded: bool) -> psycopg.Connection:
    with closing(Database(server.create_database())) as database:
        create_application_tables(database)
        if recorded:
            with database.transaction(Timeouts(statement=0)) as connection:
                lease_record.install(connection)
                connection.exec_driver_sql(FULL_RECORD)
        return psycopg.connect(database.url, autocommit=True, prepare_threshold=None)


def compare(plain: psycopg.Connection, recorded: psycopg.Connection, title: str) -> None:
    """The two take turns, so that a busy moment costs both alike."""
    statements = [statement.replace(":name", "%s") for statement in (CLAIM, RELEASE)]
    times: dict[psycopg.Connection, list[float]] = {plain: [], recorded: []}
    for turn in range(JOBS * ROUNDS):
        for connection, taken in times.items():
            started = perf_counter()
            for statement in statements:
                connection.execute(statement, [f"job{turn % JOBS}"])
            taken.append((perf_counter() - started) * 1e6)
    for average in (median, mean):
        without, with_record = average(times[plain]), average(times[recorded])
        added = with_record / without - 1
        print(f"{title:<20}{average.__name__:<8}{without:7.0f} µs without, {with_record:7.0f} µs with: {added:+.0%}")


def main() -> None:
    for fsync in ("on", "off"):  # on is PostgreSQL's default; off leaves only the processor's share
        with PostgresServer(fsync=fsync) as server:
            plain, recorded = connect(server, recorded=False), connect(server, recorded=True)
            with plain, recorded:
                compare(plain, recorded, f"fsync {fsync}")


if __name__ == "__main__":
    main()
