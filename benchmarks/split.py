"""HTTP latency of the reference application beside a CPU-heavy job: in one process, and split into api and worker.

Run from the repository's root: python -m benchmarks.split.
It needs uvicorn, PostgreSQL's server binaries and two cores.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from random import Random
from statistics import quantiles

from sqlalchemy import text

from benchmarks.timing import CRONCTL
from cronctl import Database, Scheduler, Scope, job
from cronctl.db.schema import upgrade
from inventory import balance, billing, cards, heartbeat, monitoring, payments, subscriptions, waitlist
from inventory.app import App
from tests.support.postgres import PostgresServer, free_port

ROUNDS, SECONDS, REQUESTS_A_SECOND = 3, 6, 50
BUSY_SECONDS = 0.8  # of every second


def burn() -> None:
    until = time.monotonic() + BUSY_SECONDS
    while time.monotonic() < until:
        sum(range(1000))


def heavy_job(kind: str) -> object:
    """As a coroutine it blocks the event loop. As a plain function it runs on a thread, and contends for the GIL."""

    async def on_the_loop() -> None:
        burn()

    return job("* * * * * *", scope=Scope.WORKER, name="heavy")(on_the_loop if kind == "async" else burn)


HEAVY = [heavy_job(kind)] if (kind := os.environ.get("HEAVY_JOB")) else []
scheduler = Scheduler([balance, billing, cards, heartbeat, monitoring, payments, subscriptions, waitlist, *HEAVY])
app = App(scheduler)


@contextmanager
def process(command: list[str], **variables: str) -> Iterator[None]:
    unmonitored = {name: value for name, value in os.environ.items() if not name.startswith("HEARTBEAT_")}
    with subprocess.Popen(command, env=unmonitored | variables, stderr=subprocess.DEVNULL) as running:
        try:
            yield
        finally:
            running.terminate()


def get(port: int) -> None:
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("GET", "/version")
        assert connection.getresponse().read() == b'{"version": 1}'


def latencies(port: int) -> list[float]:
    """Requests arrive at random whatever became of the last, so a stall counts against each one that it delays."""

    def timed(sent: float) -> float:
        get(port)
        return time.perf_counter() - sent

    random, answers = Random(1), []
    with ThreadPoolExecutor(64) as clients:
        for _ in range(SECONDS * REQUESTS_A_SECOND):
            time.sleep(random.expovariate(REQUESTS_A_SECOND))
            answers.append(clients.submit(timed, time.perf_counter()))
    return [answer.result() for answer in answers]


def heavy_runs(database: Database) -> int:
    with database.reading() as db:
        return db.scalar(text("SELECT count(*) FROM cronctl_run WHERE job = 'heavy'"))


def measure(database: Database, role: str, heavy: str) -> list[float]:
    port, before = free_port(), heavy_runs(database)
    serve = [sys.executable, "-m", "uvicorn", "benchmarks.split:app", "--port", str(port), "--no-access-log"]
    with ExitStack() as running:
        running.enter_context(process(serve, CRON_ROLE=role, HEAVY_JOB=heavy))
        if role == "api" and heavy:
            running.enter_context(process([CRONCTL, "run", "benchmarks.split"], CRON_ROLE="worker", HEAVY_JOB=heavy))
        for _ in range(300):
            time.sleep(0.1)
            try:
                get(port)
            except ConnectionError:
                continue
            if not heavy or heavy_runs(database) > before:
                return latencies(port)
    sys.exit(f"The processes for {role} did not start.")


def main() -> None:
    cases = {
        "idle server": ("api", ""),
        "api + worker": ("api", "async"),
        "all, job on a thread": ("all", "sync"),
        "all, job on the event loop": ("all", "async"),
    }
    with PostgresServer() as server, closing(Database(server.create_database())) as database:
        upgrade(database)
        os.environ["CRONCTL_DATABASE_URL"] = database.url
        subprocess.run([sys.executable, "-m", "inventory.sample"], check=True)
        with database.transaction() as db:
            db.execute(text("DELETE FROM obligations"))  # a backlog that only the first worker would meet
        rounds = [{name: measure(database, *case) for name, case in cases.items()} for _ in range(ROUNDS)]
    percentiles = {name: quantiles([took for one in rounds for took in one[name]], n=100) for name in cases}
    for name, at in percentiles.items():
        ratio = at[94] / percentiles["idle server"][94]
        print(f"{name:<28}p50 {at[49] * 1000:7.1f} ms   p95 {at[94] * 1000:7.1f} ms {ratio:7.1f}x idle")
    print("target: api + worker within 2x of idle at p95")


if __name__ == "__main__":
    main()
