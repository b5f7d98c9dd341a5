"""How long a trigger and a cancel take to reach a worker: the slowest of six, from the request's row to the job.

Needs PostgreSQL's binaries and PgBouncer.

    python benchmarks/scheduler/reach.py
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from sqlalchemy import select

sys.path.insert(0, str(Path(__file__).parents[2]))
from cronctl.db.database import Database
from cronctl.db.schema import upgrade
from cronctl.db.tables import request
from tests.support.cli import COMMAND
from tests.support.postgres import PgBouncer, PostgresServer

JOBS = """
import asyncio, time
from cronctl import Scope, job

@job("0 0 29 2 *", scope=Scope.WORKER)
async def slow():
    print(time.time(), flush=True)
    try:
        await asyncio.sleep(600)
    finally:
        print(time.time(), flush=True)
"""


def measure(label, url, folder):
    command = [*COMMAND, "run", "jobs.py", "--db", url]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with closing(Database(url, create=True)) as database:
        upgrade(database)
        with subprocess.Popen(command, cwd=folder, env=os.environ | {"CRON_ROLE": "worker"}, **pipes) as worker:
            try:
                next(line for line in worker.stderr if "heartbeat" in line)
                reached = []
                for verb in ("trigger", "cancel") * 3:
                    write = [*COMMAND, verb, "slow", "--reason", "to time it", "--yes", "--db", url]
                    subprocess.run(write, cwd=folder, check=True, stdout=subprocess.DEVNULL)
                    reached.append(float(worker.stdout.readline()))
                    time.sleep(0.1)
            finally:
                worker.terminate()
        with database.reading() as connection:
            asked = connection.scalars(select(request.c.requested).order_by(request.c.id)).all()
    print(f"{label:<12}{max(end - start.timestamp() for start, end in zip(asked, reached, strict=True)):.2f} s")


with PostgresServer(fsync="on") as server, tempfile.TemporaryDirectory() as folder:
    Path(folder, "jobs.py").write_text(JOBS)
    measure("PostgreSQL", server.create_database(), folder)
    with PgBouncer(server.create_database()) as pooler:
        measure("PgBouncer", pooler.url(), folder)
    measure("SQLite", f"sqlite:///{folder}/cronctl.db", folder)
