"""What Django adds to a run and to a replayed day, on PostgreSQL.

Run from the repository's root: python -m benchmarks.orm. It needs PostgreSQL's server binaries.
"""

import os
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.timing import CRONCTL
from cronctl import Database
from cronctl.db.schema import upgrade
from tests.support.databases import sql
from tests.support.postgres import PostgresServer

CONFIG = "scheduler: {lanes: {default: 1}}\nlifecycle: {tenants: {table: orgs, day: stamp}}"
SETTINGS = """
import os
from urllib.parse import urlsplit
url = urlsplit(os.environ["CRONCTL_DATABASE_URL"])
DATABASES = {"default": {
    "ENGINE": "django.db.backends.postgresql", "NAME": url.path[1:], "HOST": url.hostname, "PORT": url.port,
    "USER": url.username, "PASSWORD": url.password, "CONN_MAX_AGE": int(os.environ["MAX_AGE"]),
}}
"""
JOBS = """
import time
from sqlalchemy import text
from cronctl import Scope, daily_pass, job

WRITE = text("INSERT INTO ledger VALUES (clock_timestamp())")

def empty(run): pass
async def empty_async(run): pass
def write(run):
    with run.transaction() as db:
        db.execute(WRITE)

for body in (empty, empty_async, write):
    for number in range(10):
        job("* * * * * *", scope=Scope.WORKER, name=f"{body.__name__}-{number}")(body)

@daily_pass("0 0 1 1 *", scope=Scope.WORKER)
def bill(tenant, day):
    with tenant.row(1):
        tenant.db.execute(WRITE)
"""
RUNS = """
    SELECT split_part(job, '-', 1), percentile_cont(0.5) WITHIN GROUP (ORDER BY duration) * 1000
    FROM cronctl_run WHERE outcome = 'succeeded' GROUP BY 1 ORDER BY 1
"""
DAYS = """
    SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY extract(epoch FROM gap)) * 1000
    FROM (SELECT at - lag(at) OVER (ORDER BY at) AS gap FROM ledger) gaps
"""
DJANGO = {"DJANGO_SETTINGS_MODULE": "settings"}
VARIANTS = {
    "no Django": {},
    "Django, CONN_MAX_AGE=60": DJANGO | {"MAX_AGE": "60"},
    "Django, CONN_MAX_AGE=0": DJANGO | {"MAX_AGE": "0"},
}


def measure(database: Database, folder: str, variables: dict[str, str]) -> dict[str, float]:
    """Median milliseconds, from the runs' own records and from the times of the days' writes."""
    upgrade(database)
    sql(database, "CREATE TABLE ledger (at timestamptz)")
    sql(database, "CREATE TABLE orgs AS SELECT 1 AS id, 'UTC' AS timezone, NULL::date AS stamp")
    environment = os.environ | variables | {"CRONCTL_DATABASE_URL": database.url, "CRON_ROLE": "worker"}
    replay = [CRONCTL, "lifecycle", "replay", "bill", "--all", "--from", "-499", "--reason", "timing", "--yes"]
    subprocess.run(replay, cwd=folder, env=environment, check=True, capture_output=True)
    day = sql(database, DAYS)[0][0]
    with subprocess.Popen([CRONCTL, "run", "jobs"], cwd=folder, env=environment, stderr=subprocess.DEVNULL) as worker:
        time.sleep(8)
        worker.terminate()
    return dict(sql(database, RUNS)) | {"replayed day": day}


def main() -> None:
    with PostgresServer() as server, tempfile.TemporaryDirectory() as folder:
        for name, content in {"cronctl.yaml": CONFIG, "settings.py": SETTINGS, "jobs.py": JOBS}.items():
            Path(folder, name).write_text(content)
        for label, variables in VARIANTS.items():
            with closing(Database(server.create_database())) as database:
                times = measure(database, folder, variables)
            print(f"{label:<26}", ", ".join(f"{name} {ms:.2f} ms" for name, ms in times.items()))


if __name__ == "__main__":
    main()
