"""The memory of `cronctl run` over 100,000 runs.

Needs PostgreSQL's binaries, and Linux.

    python benchmarks/scheduler/memory.py
"""

import os
import time
from pathlib import Path

import psycopg
from measure import counting_server, worker

BUSY = """
from cronctl import Scope, job
for number in range(1000):
    async def awaited(run): ...
    job("* * * * * *", scope=Scope.WORKER, name=f"async_{number}", timeout=30)(awaited)
    job("* * * * * *", scope=Scope.WORKER, name=f"sync_{number}")(lambda run: None)
"""


def megabytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def wait_for_runs(url, runs):
    with psycopg.connect(url, autocommit=True) as connection:
        while connection.execute("SELECT sum(fence) FROM cronctl_job").fetchone()[0] < runs:
            time.sleep(0.5)


with counting_server() as server, worker(server, BUSY) as (url, pid):
    for runs in range(10_000, 120_000, 25_000):
        wait_for_runs(url, runs)
        print(f"After {runs:>7,} runs: {megabytes(pid):.1f} MB", flush=True)
