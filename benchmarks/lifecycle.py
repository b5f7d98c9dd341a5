"""`lifecycle status`, an idle tick and replays, on the reference application, on PostgreSQL and SQLite.

Run from the repository's root: python -m benchmarks.lifecycle. It needs PostgreSQL's server binaries.
"""

import asyncio
import logging
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime
from statistics import median
from zoneinfo import ZoneInfo, available_timezones

from sqlalchemy import Engine, delete, event, insert

from benchmarks.timing import CRONCTL, compare
from cronctl import Database, Scheduler
from cronctl.db.schema import upgrade
from inventory import sample, subscriptions, tables
from tests.support.postgres import PostgresServer

PASS = "subscription_lifecycle"
ZONES = sorted(available_timezones())


def fill(database: Database, count: int) -> None:
    """Organisations in every zone, all stamped today."""
    today = {zone: datetime.now(ZoneInfo(zone)).date() for zone in ZONES}
    zones = (ZONES[id % len(ZONES)] for id in range(count))
    with database.transaction() as db:
        db.execute(delete(tables.organizations))
        db.execute(insert(tables.organizations), [{"timezone": z, "billing_lifecycle_day": today[z]} for z in zones])


def statements_and_seconds(work: Callable[[], object]) -> tuple[int, float]:
    statements, times = [], []
    event.listen(Engine, "before_cursor_execute", counter := lambda *_: statements.append(1))
    for _ in range(5):
        statements.clear()
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    event.remove(Engine, "before_cursor_execute", counter)
    return len(statements), median(times)


def status_and_idle_tick(database: Database) -> None:
    status = [CRONCTL, "lifecycle", "status", PASS, "--db", database.url]
    scheduler, times = Scheduler([subscriptions], database=database.url), {}
    for count in (10, 100_000):
        fill(database, count)
        forms = {"table": status, "--format json": [*status, "--format", "json"], "--behind": [*status, "--behind"]}
        times[count] = compare({f"status, {count:,} organisations, {form}": forms[form] for form in forms}, runs=3)
        statements, seconds = statements_and_seconds(lambda: asyncio.run(scheduler.run_once(PASS)))
        print(f"idle tick, {count:,} organisations: {seconds * 1000:.0f} ms, {statements} statements with its lease")
    beyond = [large.seconds - small.seconds for small, large in zip(*(t.values() for t in times.values()), strict=True)]
    print(f"status beyond start-up: at worst {max(beyond):.2f} s (target: under 1 s)")


def replays(database: Database) -> None:
    with database.transaction() as db:
        db.execute(delete(tables.organizations))
        for number in range(40):
            sample.add_organization(db, f"Gym {number}", ZONES[number * 13], datetime(2024, 1, 1, tzinfo=UTC))
        ids = db.scalars(tables.organizations.select()).all()
    start_up = None
    for count, days in ((1, 1), (10, 15), (40, 15), (10, 60)):
        orgs = [argument for id in ids[:count] for argument in ("--org", str(id))]
        replay = [CRONCTL, "lifecycle", "replay", PASS, *orgs, "--from", f"{1 - days:+}", "--db", database.url]
        started = time.perf_counter()
        subprocess.run([*replay, "--reason", "benchmark", "--yes"], check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - started
        if start_up is None:
            start_up = seconds
        else:
            each = (seconds - start_up) / (count * days) * 1000
            print(f"replay, {count} organisations x {days} days: {seconds:.2f} s, {each:.1f} ms an organisation-day")


def main() -> None:
    os.environ.pop("HEARTBEAT_URL_LIFECYCLE", None)
    logging.disable(logging.WARNING)  # each tick would say that it has no monitor
    with PostgresServer() as server, tempfile.TemporaryDirectory() as folder:
        for engine, url in {"PostgreSQL": server.create_database(), "SQLite": f"sqlite:///{folder}/app.db"}.items():
            print(f"\n{engine}")
            with closing(Database(url, create=True)) as database:
                upgrade(database)
                with database.transaction() as db:
                    sample.create_tables(db)
                status_and_idle_tick(database)
                replays(database)


if __name__ == "__main__":
    main()
