"""How long `cronctl status` takes to turn red after each of four faults, with real processes at default settings.

Needs PostgreSQL's binaries, from which it starts a throwaway server. It takes about 90 seconds:

    python benchmarks/status.py
"""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from cronctl.db.database import Database
from cronctl.db.schema import upgrade
from tests.support.incidents import INCIDENTS, Site
from tests.support.postgres import PostgresServer

TARGET = 60
HEALTHY_FOR = 22  # just past a renewal, where a kill takes longest to show


def measure(database: Database, name: str) -> str:
    cause, rule = INCIDENTS[name]
    with tempfile.TemporaryDirectory() as folder, closing(database), Site(database, Path(folder), 10) as site:
        site.start("worker")
        calm_until = time.monotonic() + HEALTHY_FOR
        while time.monotonic() < calm_until:
            if found := site.errors():
                sys.exit(f"red before the fault: {found}")
            time.sleep(0.5)
        began = time.monotonic()
        cause(site)
        while rule not in (found := site.errors()) and time.monotonic() - began < TARGET * 1.5:
            time.sleep(0.5)
        return f"{name:<28}{time.monotonic() - began:5.0f} s  {rule}: {found.get(rule, 'NEVER REPORTED')}"


def main() -> None:
    with PostgresServer() as server, ThreadPoolExecutor(len(INCIDENTS)) as pool:
        databases = [Database(server.create_database()) for _ in INCIDENTS]
        for database in databases:
            upgrade(database)
        print(f"From the fault to the line that names it (target: {TARGET} s)")
        print(*pool.map(measure, databases, INCIDENTS), sep="\n")


if __name__ == "__main__":
    main()
