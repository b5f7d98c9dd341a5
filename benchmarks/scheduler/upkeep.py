"""What `cronctl run` costs over time: its statements in an idle minute, and its memory over 100,000 runs.

Needs PostgreSQL's binaries, and Linux.

    python benchmarks/scheduler/upkeep.py
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg
from contenders import cronctl_tables
from measure import counting_server, statements

IDLE = """
from cronctl import Scope, job
for number in range(140):
    job("0 0 29 2 *", scope=Scope.WORKER, name=f"rare_{number}")(lambda: None)
job("* * * * * *", scope=Scope.BOTH, flag="Cache", name="refresh")(lambda: None)
"""
BUSY = """
from cronctl import Scope, job
for number in range(1000):
    async def awaited(run): ...
    job("* * * * * *", scope=Scope.WORKER, name=f"async_{number}", timeout=30)(awaited)
    job("* * * * * *", scope=Scope.WORKER, name=f"sync_{number}")(lambda run: None)
"""


@contextmanager
def worker(server, source):
    url = server.create_database()
    cronctl_tables(url)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "jobs.py").write_text(source)
        command = [Path(sys.executable).with_name("cronctl"), "run", "jobs", "--db", url]
        environment = os.environ | {"CRON_ROLE": "worker"}
        with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True) as process:
            try:
                next(line for line in process.stderr if "heartbeat" in line)
                yield url, process.pid
            finally:
                process.terminate()


def megabytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def wait_for_runs(url, runs):
    with psycopg.connect(url, autocommit=True) as connection:
        while connection.execute("SELECT sum(fence) FROM cronctl_job").fetchone()[0] < runs:
            time.sleep(0.5)


with counting_server() as server:
    with worker(server, IDLE) as (url, _):
        time.sleep(1)
        before = statements(server, url)
        time.sleep(60)
        print(f"Idle, with 140 leased jobs and a `both` job: {statements(server, url) - before} statements a minute")
    with worker(server, BUSY) as (url, pid):
        for runs in range(10_000, 120_000, 25_000):
            wait_for_runs(url, runs)
            print(f"After {runs:>7,} runs: {megabytes(pid):.1f} MB", flush=True)
