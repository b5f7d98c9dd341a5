"""Runs a contender's processes on a throwaway PostgreSQL that syncs its commits, and counts what they did."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Thread

import psycopg
from contenders import cronctl_tables

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.support.postgres import PostgresServer

CONTENDERS = str(Path(__file__).with_name("contenders.py"))
PEERS = ["plain lease", "procrastinate", "APScheduler"]
TICKS = 20


@dataclass(frozen=True)
class Result:
    due: int
    once: int
    repeated: int
    missed: int
    p50: float
    p99: float
    statements: float  # a run, with each BEGIN and COMMIT
    cpu: float  # the workers' seconds a run, which the machine's load hardly changes


def options(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--peers", metavar="PYTHON", help="an interpreter that has the peers; without it, cronctl alone"
    )
    return parser


@contextmanager
def counting_server():
    with PostgresServer(fsync="on", shared_preload_libraries="pg_stat_statements") as server:
        server.execute("CREATE EXTENSION pg_stat_statements")
        yield server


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
                Thread(target=process.stderr.read, daemon=True).start()  # a full pipe would stop the worker
                yield url, process.pid
            finally:
                process.terminate()


def statements(server, url):
    """So far, with each BEGIN, COMMIT and SET."""
    query = "SELECT sum(calls) FROM pg_stat_statements JOIN pg_database ON oid = dbid WHERE datname = %s"
    with psycopg.connect(server.url()) as connection:
        return int(connection.execute(query, [url.rpartition("/")[2]]).fetchone()[0])


def cpu_seconds(workers):
    stats = [Path(f"/proc/{worker.pid}/stat").read_text().rpartition(")")[2].split() for worker in workers]
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")


def sleep_until(moment):
    time.sleep(max(moment - time.time(), 0))


def measure(server, name, peers, *, processes, jobs, warm_up=6, wait=3):
    """A tick that has not begun `wait` seconds after the last one was due counts as missed."""
    python, url = peers if name in PEERS else sys.executable, server.create_database()
    subprocess.run([sys.executable if name == "plain lease" else python, CONTENDERS, name, url], check=True)
    first = int(time.time()) + warm_up
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, str(number)) for number in range(processes)]
        command = [python, CONTENDERS, name, url, str(jobs), str(first + TICKS - 1 + wait)]
        workers = [subprocess.Popen([*command, file]) for file in files]
        sleep_until(first - 0.3)
        before, cpu_before = statements(server, url), cpu_seconds(workers)
        sleep_until(first + TICKS - 0.3)
        used, cpu = statements(server, url) - before, cpu_seconds(workers) - cpu_before
        if {worker.wait() for worker in workers} != {0}:
            sys.exit(f"{name} failed")
        starts = [start for file in files for start in json.loads(file.read_text())]
    server.drop_database(url)
    return summary([start for start in starts if first <= start[1] < first + TICKS], jobs * TICKS, used, cpu)


def summary(starts, due, used, cpu):
    counts = Counter((job, tick) for job, tick, _ in starts)
    lags = sorted(began - tick for _, tick, began in starts) or [float("inf")]
    once = sum(count == 1 for count in counts.values())
    p50, p99 = lags[len(lags) // 2], lags[int(len(lags) * 0.99)]
    runs = max(len(starts), 1)
    return Result(due, once, len(counts) - once, due - len(counts), p50, p99, used / runs, cpu / runs)


HEADER = (
    f"{'':<30}{'ticks':>8}{'once':>8}{'repeated':>10}{'missed':>8}{'lag p50':>11}{'lag p99':>11}"
    f"{'CPU a run':>12}  statements a run"
)


def row(label, result):
    counts = f"{result.due:>8}{result.once:>8}{result.repeated:>10}{result.missed:>8}"
    times = f"{result.p50 * 1000:>8.0f} ms{result.p99 * 1000:>8.0f} ms{result.cpu * 1000:>9.2f} ms"
    return f"{label:<30}{counts}{times}  {result.statements:.3f}"
