"""A worker of an earlier release runs through `db upgrade`, then beside one of this release, which then runs alone.

It exits 1 if a tick ran twice or not at all. Needs PostgreSQL's binaries.

    python benchmarks/scheduler/upgrade.py --old PATH/TO/bin/cronctl
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.support.cli import COMMAND
from tests.support.postgres import PostgresServer

JOBS = """
import os
from cronctl import Scope, job

def note(run):
    with open("journal", "a") as journal:
        journal.write(f"{run.name} {run.tick.timestamp():.0f} {os.environ['RELEASE']}\\n")

for number in range(40):
    job("*/2 * * * * *", scope=Scope.WORKER, name=f"job_{number}")(note)
"""


@contextmanager
def worker(command, release, url, folder):
    environment = os.environ | {"CRON_ROLE": "worker", "RELEASE": release}
    arguments = [*command, "run", "jobs.py", "--db", url]
    with subprocess.Popen(arguments, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            next(line for line in process.stderr if "heartbeat" in line)
            yield process
        finally:
            process.terminate()


def rehearse(old, url, folder):
    def cronctl(command, *arguments):
        subprocess.run([*command, *arguments, "--db", url], cwd=folder, check=True, stdout=subprocess.DEVNULL)

    (folder / "jobs.py").write_text(JOBS)
    cronctl(old, "db", "upgrade", "--yes")
    with worker(old, "old", url, folder) as old_worker:
        time.sleep(3)
        cronctl(COMMAND, "status")
        cronctl(COMMAND, "db", "upgrade", "--yes")
        time.sleep(3)
        with worker(COMMAND, "new", url, folder):
            time.sleep(8)
            cronctl(old, "status"), cronctl(old, "history"), cronctl(COMMAND, "status", "--strict")
            old_worker.terminate()
            time.sleep(5)

    starts = [line.split() for line in (folder / "journal").read_text().splitlines()]
    counts = Counter((name, int(tick)) for name, tick, _ in starts)
    ticks = sorted({tick for _, tick in counts})
    due = [(f"job_{number}", tick) for number in range(40) for tick in range(ticks[0], ticks[-1], 2)]
    wrong = sum(counts[tick] != 1 for tick in due)
    releases = dict(Counter(release for _, _, release in starts))
    print(f"{url.partition(':')[0]}: {len(due)} ticks, {wrong} repeated or missed. Runs by release: {releases}")
    return wrong


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--old", required=True, help="the earlier release's `cronctl`")
old_command = [os.path.abspath(parser.parse_args().old)]
with PostgresServer() as server, tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
    on_postgresql = rehearse(old_command, server.create_database(), Path(first))
    on_sqlite = rehearse(old_command, f"sqlite:///{second}/cronctl.db", Path(second))
sys.exit(bool(on_postgresql or on_sqlite))
