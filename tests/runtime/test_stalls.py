"""Stalled connections, threads that outlive their run, and a SQLite file that is replaced or frozen."""

import asyncio
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import wraps
from logging.handlers import QueueListener
from queue import SimpleQueue
from urllib.parse import urlsplit

import anyio.to_thread
import pytest
from asgiref.sync import sync_to_async
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import text

from cronctl import Scheduler, Scope, job
from cronctl.config import Config
from cronctl.db.database import Database, Timeouts
from cronctl.db.failures import Busy
from cronctl.db.schema import upgrade
from tests.support.databases import sql
from tests.support.proxy import Proxy
from tests.support.rig import Probe, until

QUICK = {"lease": {"ttl": 31, "renew": 30}}  # a stall is cut off after half a second


def run_once(url, folder, function, settings=QUICK, **options):
    declared = job("* * * * *", scope=Scope.WORKER, name="payout", **options)(function)
    scheduler = Scheduler([declared], database=url, config=Config(folder, folder / "cronctl.yaml", settings))
    return asyncio.run(asyncio.wait_for(scheduler.run_once("payout"), 60))


@pytest.fixture
def proxy(postgres_server):
    with closing(Proxy(postgres_server.port)) as proxy:
        yield proxy


def stall_only(proxy, run):
    """The job's connection. The scheduler's own are made again."""
    proxy.stall()
    run.database.close()


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("stalls_at", ["a statement", "the commit"])
def test_a_stalled_transaction_fails_and_gives_its_lease_back(postgres, pgbouncer, tmp_path, stalls_at, pooled):
    def payout(run):
        with run.transaction() as db:
            stall_only(proxy, run)
            if stalls_at == "a statement":
                db.execute(text("SELECT 1"))

    url = pgbouncer(postgres.url) if pooled else postgres.url
    with closing(Proxy(urlsplit(url).port)) as proxy:
        result = run_once(proxy.url(url), tmp_path, payout)
    assert (result.outcome, sql(postgres, "SELECT name FROM cron_lease")) == ("failed", [])


def test_an_async_job_on_a_stalled_connection_ends_after_its_timeout(postgres, proxy, tmp_path):
    async def payout(run):
        async with run.transaction() as db:
            stall_only(proxy, run)
            await db.execute(text("SELECT 1"))

    result = run_once(proxy.url(postgres.url), tmp_path, payout, timeout=0.3)
    assert (result.outcome.is_failure, sql(postgres, "SELECT name FROM cron_lease")) == (True, [])


def test_a_transaction_ends_when_the_database_stays_out_of_reach(postgres, proxy, tmp_path):
    def payout(run):
        with run.transaction() as db:
            proxy.down = True
            stall_only(proxy, run)
            db.execute(text("SELECT 1"))

    assert run_once(proxy.url(postgres.url), tmp_path, payout, {"lease": {"ttl": 2, "renew": 1}}).outcome == "lost"


@pytest.mark.parametrize("pooled", [False, True])
def test_a_slow_statement_and_many_quick_ones_are_left_alone(postgres, pgbouncer, tmp_path, pooled):
    def payout(run):
        with run.transaction() as db:
            db.execute(text("SELECT pg_sleep(1.2)"))
            ends = time.monotonic() + 0.8
            while time.monotonic() < ends:
                db.execute(text("SELECT pg_sleep(0.002)"))

    url = pgbouncer(postgres.url) if pooled else postgres.url
    assert run_once(url, tmp_path, payout).outcome == "succeeded"


@pytest.mark.parametrize("outcome", ["timed_out", "failed"])
def test_a_lease_is_held_until_the_threads_of_a_run_have_ended(rig, ops, outcome):
    paying, paid = threading.Event(), threading.Event()

    def pay():
        paying.set()
        paid.wait(60)

    async def body(run):
        if outcome == "failed":
            await asyncio.gather(asyncio.to_thread(pay), asyncio.to_thread(lambda: paying.wait() / 0))
        await asyncio.to_thread(pay)

    payout = Probe(awaits=True, timeout=30, body=body)
    payout.is_at_rest = lambda run: paying.is_set() and not paid.is_set()
    rig.worker(payout)
    rig.at(0, 20, 30)
    until(lambda: payout.runs[0].lost)
    rig.at(40, 60, 80, 100)
    assert (list(rig.leases()), ops.findings()) == (["payout"], ["job-hung"])
    paid.set()
    rig.at(101)
    assert (rig.leases(), ops.history()) == ({}, [(0, outcome), (60, "skipped", 1, "held")])


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
@pytest.mark.parametrize("way", ["starlette", "anyio", "asgiref", "own pool", "bare thread", "traced thread"])
def test_a_lease_outlasts_a_call_on_any_pool_and_not_an_idle_worker_or_a_librarys_thread(rig, ops, way, monkeypatch):
    paying, paid = threading.Event(), threading.Event()
    pool = ThreadPoolExecutor(1)
    listener = QueueListener(SimpleQueue())

    async def on_bare_thread(call):
        threading.Thread(target=call, daemon=True).start()
        await asyncio.sleep(60)

    async def on_traced_thread(call):
        """As when a tracing library wraps Thread.start after the scheduler has."""
        library = {"__name__": "tracing", "wraps": wraps, "inner": threading.Thread.start}
        exec("start = wraps(inner)(lambda thread: inner(thread))", library)
        monkeypatch.setattr(threading.Thread, "start", library["start"])
        await on_bare_thread(call)

    hand_over = {
        "bare thread": on_bare_thread,
        "traced thread": on_traced_thread,
        "starlette": run_in_threadpool,
        "anyio": lambda call: anyio.to_thread.run_sync(call, abandon_on_cancel=True),
        "asgiref": lambda call: sync_to_async(call)(),
        "own pool": lambda call: asyncio.wrap_future(pool.submit(call)),
    }

    def pay():
        paying.set()
        paid.wait(60)

    async def body(run):
        listener.start()
        await hand_over[way](pay)

    payout = Probe(awaits=True, timeout=30, body=body)
    payout.is_at_rest = lambda run: paying.is_set() and not paid.is_set()
    rig.worker(payout)
    rig.at(0, 20, 30, 40)
    time.sleep(0.1)  # for the cancel to arrive
    rig.at(60, 80)
    assert list(rig.leases()) == ["payout"]
    paid.set()
    rig.at(81)
    assert (rig.leases(), ops.history()) == ({}, [(0, "timed_out"), (60, "skipped", 1, "held")])
    listener.stop()


def test_a_sync_run_past_its_timeout_keeps_its_lease_for_what_it_left_on_a_pool(sqlite, tmp_path):
    held = []

    def pay(run):
        until(lambda: run.lost)
        time.sleep(0.2)
        held.extend(sql(sqlite, "SELECT name FROM cron_lease"))

    def payout(run):
        pool.submit(pay, run)
        until(lambda: run.overrun)

    with ThreadPoolExecutor(1) as pool:
        assert run_once(sqlite.url, tmp_path, payout, timeout=0.05).outcome == "overrun"
    assert (held, sql(sqlite, "SELECT name FROM cron_lease")) == ([("payout",)], [])


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_scheduler_follows_a_sqlite_file_that_was_made_again(rig, ops, caplog):
    rig.worker(payout := Probe(flag="PayOut"))
    rig.at(0)
    for path in rig.database.file.parent.iterdir():
        path.unlink()
    rig.at(20)
    with closing(Database(rig.database.url, create=True)) as new:
        upgrade(new)
        columns = "kind, name, disabled_at, disabled_by"
        sql(new, f"INSERT INTO cronctl_switch ({columns}) VALUES ('flag', 'PayOut', '2026-01-01 00:00:00', 'ops')")
        rig.at(40, 60)
        assert (payout.ticks, len(sql(new, "SELECT id FROM cronctl_process"))) == ([0], 1)
        sql(new, "DELETE FROM cronctl_switch")
    rig.at(120)
    assert (payout.ticks, caplog.text.count("was deleted or replaced")) == ([0, 120], 1)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_frozen_writer_on_sqlite_stops_all_writes_and_status_says_so(rig, ops):
    rig.worker(Probe())
    rig.at(0)
    with closing(sqlite3.connect(rig.database.file)) as frozen:
        frozen.execute("BEGIN IMMEDIATE")
        with closing(Database(rig.database.url, timeouts=Timeouts(lock=0.01))) as other, pytest.raises(Busy):
            sql(other, "DELETE FROM cronctl_switch")
        rig.set(120)
        assert ops.findings() == ["job-overdue"]
