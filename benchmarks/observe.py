"""What `cronctl exec` adds to a command, and what metrics and spans take from the scheduler's capacity.

Needs PostgreSQL's binaries and the `otel` extra. It takes under three minutes:

    python benchmarks/observe.py [exec|capacity]

For capacity, each setting has a scheduler with a database of its own, and more every-second jobs than it can start.
They take short turns, frozen in between, so that a busy moment or a checkpoint costs each alike. No scheduler works
for the minute between two exports of metrics, so one export is timed at the end, and counted as a standstill.
"""

import asyncio
import logging
import os
import random
import select
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import mean, stdev
from subprocess import PIPE

from timing import CRONCTL, compare

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

JOBS, WARM_UP_ROUNDS = 10_000, 3
SECONDS, TURN_SECONDS, PATIENCE_SECONDS = 80, 0.3, 30


def upgraded(server):
    from cronctl.db.database import Database
    from cronctl.db.schema import upgrade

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
    """Answers each line of its input with the runs and the CPU seconds so far, and its end with those of an export."""
    from cronctl import Scheduler, Scope, job
    from cronctl.runtime.telemetry.providers import meter_provider

    runs = 0

    def declared(name):
        async def count():
            nonlocal runs
            runs += 1

        return job("* * * * * *", scope=Scope.WORKER, name=name)(count)

    def answer():
        for _ in sys.stdin:
            print(runs, time.process_time(), flush=True)
        began = time.thread_time()
        meter_provider("all").force_flush()
        print(time.thread_time() - began, flush=True)

    logging.disable(logging.CRITICAL)
    async with Scheduler([declared(f"job_{number}") for number in range(JOBS)], database=url, config="/"):
        await asyncio.to_thread(answer)
        os._exit(0)


class Worker(subprocess.Popen):
    """A scheduler that is frozen outside its turns."""

    runs = cpu = 0

    def __init__(self, url, variables):
        plain = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
        environment = plain | variables | {"CRON_ROLE": "all"}
        super().__init__([sys.executable, __file__, "work", url], env=environment, stdin=PIPE, stdout=PIPE, bufsize=0)

    def take_turn(self):
        """Returns the runs, the seconds of CPU and the seconds of this turn."""
        began, runs_before, cpu_before = time.monotonic(), self.runs, self.cpu
        self.send_signal(signal.SIGCONT)
        time.sleep(TURN_SECONDS)
        self.stdin.write(b"\n")
        self.runs, self.cpu = self.answer()
        self.send_signal(signal.SIGSTOP)
        return self.runs - runs_before, self.cpu - cpu_before, time.monotonic() - began

    def time_export(self):
        self.send_signal(signal.SIGCONT)
        self.stdin.close()
        return self.answer()[0]

    def answer(self):
        if not select.select([self.stdout], [], [], PATIENCE_SECONDS)[0] or not (line := self.stdout.readline()):
            sys.exit("A scheduler did not answer.")
        return [float(figure) for figure in line.split()]


def time_capacity(server):
    from tests.support.receivers import Receiver

    with Receiver() as receiver, ExitStack() as stack:
        both = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "OTEL_METRIC_EXPORT_INTERVAL": "3600000"}
        settings = {"nothing": {}, "metrics": both | {"OTEL_TRACES_EXPORTER": "none"}, "metrics and spans": both}
        workers = {}
        for name, variables in settings.items():
            workers[name] = stack.enter_context(Worker(upgraded(server), variables))
            stack.callback(workers[name].kill)
            workers[name].take_turn()
        rounds, ends = [], time.monotonic() + SECONDS
        while time.monotonic() < ends:
            rounds.append({name: workers[name].take_turn() for name in random.sample(list(workers), len(workers))})
        export = workers["metrics"].time_export()
        if "/v1/metrics" not in receiver.paths:
            sys.exit("No metrics were exported.")
    losses = {name: report(name, rounds[WARM_UP_ROUNDS:]) for name in settings}
    print(f"An export for {JOBS:,} jobs takes {export:.2f} s of CPU, which is {export / 60:.1%} of a minute")
    print(f"Metrics cost {losses['metrics'] + export / 60:.1%} of capacity in all (target: under 10%)")


def report(name, rounds):
    """Returns the share of capacity that is lost. Its margin is two standard errors, taken round by round."""
    plain, rates = ([each[key][0] / each[key][2] for each in rounds] for key in ("nothing", name))
    losses = [(base - rate) / mean(plain) for base, rate in zip(plain, rates, strict=True)]
    cpu = sum(each[name][1] for each in rounds) / sum(each[name][0] for each in rounds)
    print(
        f"Exporting {name:<18}{mean(rates):7,.0f} runs a second {cpu * 1e6:5.0f} us of CPU a run"
        f"{mean(losses):8.1%} of capacity, give or take {2 * stdev(losses) / len(losses) ** 0.5:.1%}"
    )
    return mean(losses)


def main(parts):
    from tests.support.postgres import PostgresServer

    with PostgresServer(fsync="on") as server:
        for part in parts or ["exec", "capacity"]:
            {"exec": time_exec, "capacity": time_capacity}[part](server)


if __name__ == "__main__":
    asyncio.run(work(sys.argv[2])) if sys.argv[1:2] == ["work"] else main(sys.argv[1:])
