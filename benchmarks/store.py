"""Times the commands that use a database, against the bare imports that any such command needs.

Needs PostgreSQL's binaries, from which it starts a throwaway server. Run it from the checkout:

    python benchmarks/store.py
"""

import json
import sys
import tempfile
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.timing import CRONCTL, compare
from cronctl.store.database import Database, Timeouts
from cronctl.store.schema import upgrade
from tests.support.postgres import PostgresServer

IMPORTS = [sys.executable, "-c", "import typer, sqlalchemy, psycopg, rich.table"]
RUNS = 7

LEASES = """
INSERT INTO cron_lease
SELECT 'Service' || i || '::run', 'worker:' || gen_random_uuid() || ':' || gen_random_uuid(), now(), now() + '1 hour'
FROM generate_series(1, {count}) i
"""
SETTING = """
CREATE TABLE setting (id serial PRIMARY KEY, updated timestamp, created timestamp, key varchar UNIQUE, value text)
"""
SCHEDULER = """
INSERT INTO cronctl_job (name, kind, scope, flag, lane, schedule, timezone, spread, timeout, disabled_by_environment,
    since, last_tick, fence, last_outcome, last_finished, failures)
SELECT 'job' || i, 'scheduler', 'worker', 'Flag' || i % 100, 'default', i % 60 || ' */' || 1 + i % 12 || ' * * *',
    'Europe/Zurich', 0, 600, false, now() - interval '30 days', now(), 1000, 'succeeded', now(), (i % 100 = 0)::int
FROM generate_series(1, 1000) i;
INSERT INTO cronctl_run (job, fence, tick, process, started, lag, duration, outcome)
SELECT 'job' || i, fence, started, 'p', started, random() / 50, random() * 9,
    CASE WHEN random() < 0.01 THEN 'failed' ELSE 'succeeded' END
FROM generate_series(1, 1000) fence, generate_series(1, 1000) i,
    LATERAL (SELECT now() - (1000 - fence) * interval '1 min' AS started) time;
INSERT INTO cronctl_process
SELECT 'p' || i, 'scheduler', 'worker', 'host', i, '1', '["default"]', (SELECT json_agg(name) FROM cronctl_job),
    '[]', '[]', 3600, now(), now()
FROM generate_series(1, 3) i;
ANALYZE
"""


def filled(server: PostgresServer, *scripts: str) -> str:
    with closing(Database(server.create_database())) as database:
        upgrade(database)
        with database.transaction(Timeouts(statement=0)) as connection:
            for script in scripts:
                connection.exec_driver_sql(script.replace("%", "%%"))
        return database.url


def cronctl(url: str, arguments: str) -> list[str]:
    return [CRONCTL, *arguments.split(), "--db", url]


def main() -> None:
    with PostgresServer() as server, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        few, many = (filled(server, LEASES.format(count=count), SETTING) for count in (10, 10_000))
        busy = filled(server, LEASES.format(count=10), SCHEDULER)
        job = {"name": "a", "file": "a.ts", "line": 1, "via": "Cron", "flag": "PayIn"}
        (folder / "jobs.json").write_text(json.dumps({"jobs": [job]}))
        (folder / "app").mkdir()
        (folder / "app/cronctl.yaml").write_text("switches: {setting: {table: setting, key: disabledProcess}}")
        write = "--reason benchmark --yes"
        listed = "--source app --inventory jobs.json"

        print("Each command that reads no source, against its imports alone (target: 1.25x)")
        commands = {
            "lease list": cronctl(few, "lease list"),
            "lease release --expired": cronctl(few, f"lease release --expired {write}"),
            "switch list": cronctl(few, "switch list"),
            "switch disable, with cronctl.yaml and --inventory": cronctl(few, f"switch disable PayIn {listed} {write}"),
            "audit": cronctl(few, "audit"),
            "db status": cronctl(few, "db status"),
            "db upgrade, with nothing to do": cronctl(few, "db upgrade --yes"),
            "db sql": [CRONCTL, "db", "sql"],
        }
        compare({"import typer, sqlalchemy, psycopg, rich.table": IMPORTS} | commands, folder, RUNS)

        print("\nMany leases (target for JSON: 2x)")
        commands = {
            "10 as JSON": cronctl(few, "lease list --format json"),
            "10,000 as JSON": cronctl(many, "lease list --format json"),
            "10,000 as a table": cronctl(many, "lease list"),
        }
        compare(commands, folder, RUNS)

        print("\nA million runs of 1,000 jobs (target for status and history JOB: 2x)")
        names = ("lease list", "status", "history job500", "role check --live", "history", "history --since 30d")
        compare({name: cronctl(busy, name) for name in names}, folder, RUNS)


if __name__ == "__main__":
    main()
