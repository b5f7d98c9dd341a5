"""What `cronctl exec` adds to a command, and what metrics and spans take from the scheduler's capacity.

Needs PostgreSQL's binaries and the `otel` extra. It takes under three minutes:

    python benchmarks/observe.py [exec|capacity]

For capacity, one process is offered more every-second jobs than it can start, and exports to a receiver on loopback.
A trial ends before the first export of metrics, which comes once a minute.
"""

import asyncio
import logging
import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from timing import CRONCTL, compare

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

JOBS, WARM_UP, SECONDS, ROUNDS = 12_000, 2, 5, 3


def upgraded(server):
    from cronctl.store.database import Database
    from cronctl.store.schema import upgrade

    with closing(Database(server.create_database())) as database:
        upgrade(database)
        return database.url


def time_exec(server):
    url = upgraded(server)
    commands = {
        "lease list": [CRONCTL, "lease", "list", "--db", url],
        "exec -- true": [CRONCTL, "exec", "nothing", "--db", url, "--", "true"],
        "true": ["true"],
    }
    for place, folder in (("with no source at hand", Path("/")), ("in this repository", ROOT)):
        listing, wrapped, bare = (each.seconds for each in compare(commands, folder).values())
        print(f"exec adds {(wrapped - bare) / listing:.2f}x the time of lease list, {place} (target: 1x)\n")


async def work(url):
    """Prints the runs a second, and the microseconds of CPU for each."""
    from cronctl import Scheduler, Scope, job

    runs = 0

    def declared(name):
        async def count():
            nonlocal runs
            runs += 1

        return job("* * * * * *", scope=Scope.WORKER, name=name)(count)

    logging.disable(logging.CRITICAL)
    async with Scheduler([declared(f"job_{number}") for number in range(JOBS)], database=url, config="/"):
        await asyncio.sleep(WARM_UP)
        runs, began, cpu = 0, time.monotonic(), time.process_time()
        await asyncio.sleep(SECONDS)
        print(runs / (time.monotonic() - began), (time.process_time() - cpu) / runs * 1e6, flush=True)
        os._exit(0)


def time_capacity(server):
    from tests.support.receivers import Receiver

    plain = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")} | {"CRON_ROLE": "all"}

    def trial(variables):
        command = [sys.executable, __file__, "work", url := upgraded(server)]
        output = subprocess.run(command, env=plain | variables, stdout=subprocess.PIPE, check=True).stdout
        server.drop_database(url)
        return [float(figure) for figure in output.split()]

    with Receiver() as receiver:
        both = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url}
        settings = {"nothing": {}, "metrics": both | {"OTEL_TRACES_EXPORTER": "none"}, "metrics and spans": both}
        rounds = [{name: trial(variables) for name, variables in settings.items()} for _ in range(ROUNDS)]
    for name in settings:
        rate, cpu = (median(each[name][column] for each in rounds) for column in (0, 1))
        cost = 1 - median(each[name][0] / each["nothing"][0] for each in rounds)
        print(f"Exporting {name:<20}{rate:8,.0f} runs a second {cpu:5.0f} us of CPU a run {cost:6.1%} of capacity")


def main(parts):
    from tests.support.postgres import PostgresServer

    with PostgresServer(fsync="on") as server:
        for part in parts or ["exec", "capacity"]:
            {"exec": time_exec, "capacity": time_capacity}[part](server)


if __name__ == "__main__":
    asyncio.run(work(sys.argv[2])) if sys.argv[1:2] == ["work"] else main(sys.argv[1:])
