"""Times the commands that use a database, against the bare imports that any such command needs.

Needs PostgreSQL's binaries, from which it starts a throwaway server. Run it from the checkout:

    python benchmarks/store.py [commands] [leases] [history]
"""

import json
import sys
import tempfile
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.timing import CRONCTL, compare
from cronctl.db.database import Database, Timeouts
from cronctl.db.schema import upgrade
from tests.support.postgres import PostgresServer

IMPORTS = [sys.executable, "-c", "import typer, sqlalchemy, psycopg, rich.table"]
RUNS = 5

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
    'Europe/Zurich', 0, 600, false, now() - interval '30 days', now(), {runs}, 'succeeded', now(), (i % 100 = 0)::int
FROM generate_series(1, {jobs}) i;
INSERT INTO cronctl_run (job, fence, tick, process, started, lag, duration, outcome)
SELECT 'job' || i, fence, started, 'p', started, random() / 50, random() * 9,
    CASE WHEN random() < 0.01 THEN 'failed' ELSE 'succeeded' END
FROM generate_series(1, {runs}) fence, generate_series(1, {jobs}) i,
    LATERAL (SELECT now() - ({runs} - fence) * interval '1 min' AS started) time;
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


def commands(server: PostgresServer, folder: Path) -> None:
    url = filled(server, LEASES.format(count=10), SETTING)
    job = {"name": "a", "file": "a.ts", "line": 1, "via": "Cron", "flag": "PayIn"}
    (folder / "jobs.json").write_text(json.dumps({"jobs": [job]}))
    (folder / "app").mkdir()
    (folder / "app/cronctl.yaml").write_text("switches: {setting: {table: setting, key: disabledProcess}}")
    write = "--reason benchmark --yes"
    timed = {
        "import typer, sqlalchemy, psycopg, rich.table": IMPORTS,
        **{name: cronctl(url, name) for name in ("lease list", "switch list", "audit", "db status", "db upgrade")},
        "lease release --expired": cronctl(url, f"lease release --expired {write}"),
        "switch disable, with cronctl.yaml and --inventory": cronctl(
            url, f"switch disable PayIn --create-row --review-in 1h --source app --inventory jobs.json {write}"
        ),
        "db sql": [CRONCTL, "db", "sql"],
    }
    print("Each command that reads no source, against its imports alone (target: 1.25x)")
    compare(timed, folder, RUNS)


def leases(server: PostgresServer, folder: Path) -> None:
    few, many = (filled(server, LEASES.format(count=count)) for count in (10, 10_000))
    timed = {
        "10 as JSON": cronctl(few, "lease list --format json"),
        "10,000 as JSON": cronctl(many, "lease list --format json"),
        "10,000 as a table": cronctl(many, "lease list"),
    }
    print("Many leases (target for JSON: 2x)")
    compare(timed, folder, RUNS)


def history(server: PostgresServer, folder: Path) -> None:
    url = filled(server, LEASES.format(count=10), SCHEDULER.format(jobs=1000, runs=1000))
    names = ("lease list", "status", "history job500", "role check --live", "history", "history --since 30d")
    print("A million runs of 1,000 jobs (target for status and history JOB: 2x)")
    compare({name: cronctl(url, name) for name in names}, folder, RUNS)


def main() -> None:
    with PostgresServer() as server, tempfile.TemporaryDirectory() as folder:
        for part in (commands, leases, history):
            if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
                part(server, Path(folder))
                print()


if __name__ == "__main__":
    main()
