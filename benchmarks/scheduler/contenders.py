"""One worker process of each scheduler, with jobs that are due every second and only note when they began.

python contenders.py NAME URL JOBS UNTIL FILE     runs until that epoch time, and writes the starts to FILE
python contenders.py NAME URL                     makes its tables
"""

import asyncio
import json
import logging
import os
import sys
import threading
import time
import uuid
from datetime import UTC, datetime

STARTS = []  # job, tick, time


def cronctl_tables(url):
    from cronctl.db.database import Database
    from cronctl.db.schema import upgrade

    upgrade(Database(url))


async def cronctl(url, names, sync=False):
    """At its default settings, with history on."""
    from cronctl import Scheduler, Scope, job

    def declared(name):
        def note(run):
            STARTS.append((name, run.tick.timestamp(), time.time()))

        async def note_async(run):
            note(run)

        return job("* * * * * *", scope=Scope.WORKER, name=name)(note if sync else note_async)

    os.environ["CRON_ROLE"] = "worker"
    async with Scheduler([declared(name) for name in names], database=url):
        await asyncio.Event().wait()


async def cronctl_sync(url, names):
    await cronctl(url, names, sync=True)


async def plain_lease(url, names):
    """A timer, an upsert that takes an expired row over, and a delete: what applications write for themselves."""
    from psycopg_pool import AsyncConnectionPool

    claim = """INSERT INTO cron_lease VALUES (%s, %s, now(), now() + interval '60 seconds') ON CONFLICT (name)
        DO UPDATE SET owner = excluded.owner, acquired = now(), expires = excluded.expires
        WHERE cron_lease.expires <= now()"""

    async def execute(statement, *parameters):
        async with pool.connection() as connection:
            return (await connection.execute(statement, parameters)).rowcount

    async def every_second(name):
        while True:
            tick, owner = int(time.time()) + 1, f"worker:{process}:{uuid.uuid4()}"
            while (early := tick - time.time()) > 0:
                await asyncio.sleep(early)
            if await execute(claim, name, owner):
                STARTS.append((name, tick, time.time()))
                await execute("DELETE FROM cron_lease WHERE name = %s AND owner = %s", name, owner)

    process = uuid.uuid4()
    async with AsyncConnectionPool(url, min_size=10, kwargs={"autocommit": True}, open=False) as pool:
        await asyncio.gather(*map(every_second, names))


def procrastinate_tables(url):
    from procrastinate import App, SyncPsycopgConnector

    with App(connector=SyncPsycopgConnector(conninfo=url)).open() as app:
        app.schema_manager.apply_schema()


async def procrastinate(url, names):
    from procrastinate import App, PsycopgConnector

    def declare(name):
        @app.periodic(cron="* * * * * *")
        @app.task(name=name)
        async def note(timestamp):
            STARTS.append((name, timestamp, time.time()))

    app = App(connector=PsycopgConnector(conninfo=url, min_size=10))
    for name in names:
        declare(name)
    async with app.open_async():
        await app.run_worker_async(concurrency=10, install_signal_handlers=False)


def apscheduler_store(url):
    from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore

    return SQLAlchemyJobStore(url.replace("postgresql://", "postgresql+psycopg://"))


def apscheduler_tables(url):
    apscheduler_store(url).start(None, "default")


async def now():
    return time.time()


async def apscheduler(url, names):
    """With its jobs in the database, which is the nearest that it comes to several processes."""
    from apscheduler.events import EVENT_JOB_EXECUTED
    from apscheduler.schedulers.asyncio import AsyncIOScheduler

    def note(event):
        STARTS.append((event.job_id, event.scheduled_run_time.timestamp(), event.retval))

    late_is_fine = {"misfire_grace_time": None}  # by default it drops a run that is a second late
    scheduler = AsyncIOScheduler(jobstores={"default": apscheduler_store(url)}, job_defaults=late_is_fine, timezone=UTC)
    scheduler.add_listener(note, EVENT_JOB_EXECUTED)
    first = datetime.fromtimestamp(int(time.time()) + 1, UTC)
    for name in names:
        scheduler.add_job(now, "cron", second="*", id=name, replace_existing=True, next_run_time=first)
    scheduler.start()
    await asyncio.Event().wait()


CONTENDERS = {
    "cronctl": (cronctl_tables, cronctl),
    "cronctl, sync jobs": (cronctl_tables, cronctl_sync),
    "plain lease": (cronctl_tables, plain_lease),
    "procrastinate": (procrastinate_tables, procrastinate),
    "APScheduler": (apscheduler_tables, apscheduler),
}


def report_at(until, file):
    time.sleep(max(until - time.time(), 0))
    with open(file, "w") as output:
        json.dump(STARTS.copy(), output)
    os._exit(0)


def main(name, url, jobs=None, until=None, file=None):
    logging.disable(logging.CRITICAL)
    make_tables, work = CONTENDERS[name]
    if jobs is None:
        return make_tables(url)
    threading.Thread(target=report_at, args=(float(until), file), daemon=True).start()
    return asyncio.run(work(url, [f"job_{number}" for number in range(int(jobs))]))


if __name__ == "__main__":
    main(*sys.argv[1:])
