"""The Scheduler inside an application, with its own threads and the real clock."""

import asyncio
import signal
import threading
from datetime import UTC, datetime

import pytest

from cronctl import Scheduler, Scope, Skipped, job
from cronctl.config import Config
from cronctl.errors import CronctlError
from tests.support.databases import sql
from tests.support.rig import NOON, until

NEVER_SOON = "0 0 29 2 *"


def scheduler_of(database, tmp_path, *jobs, settings=None, **options):
    config = Config(tmp_path, tmp_path / "cronctl.yaml", settings or {})
    return Scheduler(jobs, database=database.url, config=config, **options)


def declared(name, scope=Scope.WORKER, **options):
    return job(NEVER_SOON, scope=scope, name=name, **options)(lambda: None)


def start_and_stop(scheduler):
    async def main():
        async with scheduler.lifespan(None):
            pass

    asyncio.run(main())


@pytest.mark.parametrize(
    ("role", "serve", "line", "jobs"),
    [
        ("all", None, "registered 4 of 4 jobs (worker: 2, api: 1, both: 1)", "a b c d"),
        ("worker", None, "registered 3 of 4 jobs (worker: 2, api: 0, both: 1)", "a b d"),
        ("api", None, "registered 2 of 4 jobs (worker: 0, api: 1, both: 1)", "c d"),
        ("worker", ["billing"], "registered 1 of 4 jobs (worker: 1, api: 0, both: 0)", "b"),
    ],
)
def test_the_role_and_the_lanes_decide_what_registers(sqlite, tmp_path, monkeypatch, caplog, role, serve, line, jobs):
    monkeypatch.setenv("CRON_ROLE", role)
    every = declared("a"), declared("b", lane="billing"), declared("c", Scope.API), declared("d", Scope.BOTH)
    start_and_stop(scheduler_of(sqlite, tmp_path, *every, lanes={"billing": 1}, serve=serve))
    heartbeat = f"CronRole {role}: heartbeat, {len(jobs.split())} jobs registered, lease ok"
    assert caplog.messages == [f"CronRole {role}: {line}", heartbeat]
    assert [name for (name,) in sql(sqlite, "SELECT name FROM cronctl_job ORDER BY name")] == jobs.split()
    assert sql(sqlite, "SELECT role, json_array_length(other_jobs), stopped > '' FROM cronctl_process") == [
        (role, 4 - len(jobs.split()), True)
    ]


@pytest.mark.parametrize("role", [None, "", "Worker", "both"])
def test_a_missing_empty_or_unknown_role_aborts_the_boot(sqlite, tmp_path, monkeypatch, role):
    if role is not None:
        monkeypatch.setenv("CRON_ROLE", role)
    with pytest.raises(CronctlError, match="Set it to api, worker or all"):
        start_and_stop(scheduler_of(sqlite, tmp_path, declared("a")))


def test_with_the_gate_off_nothing_is_registered_or_touched(sqlite, tmp_path, monkeypatch):
    scheduler = scheduler_of(sqlite, tmp_path, declared("a"), settings={"roles": {"gate": "CRONS_ENABLED"}})
    monkeypatch.delenv("CRONS_ENABLED", raising=False)
    start_and_stop(scheduler)
    assert sql(sqlite, "SELECT id FROM cronctl_process UNION SELECT name FROM cronctl_job") == []
    monkeypatch.setenv("CRONS_ENABLED", "true")
    start_and_stop(scheduler)
    assert sql(sqlite, "SELECT role FROM cronctl_process") == [("all",)]


def test_a_misspelt_entry_of_disabled_processes_is_reported(sqlite, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("CRON_ROLE", "all")
    monkeypatch.setenv("DISABLED_PROCESSES", "PAY_IN, PayOut")
    start_and_stop(scheduler_of(sqlite, tmp_path, declared("a", flag="PayIn"), declared("b", flag="PayOut")))
    assert any("names 'PAY_IN', which is no job's flag. Did you mean PayIn" in line for line in caplog.messages)
    assert sql(sqlite, "SELECT disabled_jobs FROM cronctl_process") == [('["b"]',)]


def test_a_job_that_blocks_the_event_loop_does_not_stop_renewals_and_signals_are_left_alone(
    postgres, tmp_path, monkeypatch
):
    renewed = []

    @job("* * * * * *", scope=Scope.WORKER)
    async def blocking():
        renewed.append(until(lambda: sql(postgres, "SELECT FROM cron_lease WHERE expires > acquired + '60.3 s'")))

    async def main():
        handlers = signal.getsignal(signal.SIGTERM), signal.getsignal(signal.SIGINT)
        async with scheduler_of(postgres, tmp_path, blocking, settings={"lease": {"renew": 0.1}}):
            await asyncio.to_thread(until, lambda: renewed)
            assert (signal.getsignal(signal.SIGTERM), signal.getsignal(signal.SIGINT)) == handlers

    monkeypatch.setenv("CRON_ROLE", "worker")
    before = set(threading.enumerate())
    asyncio.run(main())
    assert sql(postgres, "SELECT DISTINCT outcome FROM cronctl_run") == [("succeeded",)]
    until(lambda: set(threading.enumerate()) <= before)


def test_a_run_by_hand_takes_the_lease_and_leaves_the_ticks_alone(database, tmp_path):
    @job(NEVER_SOON, scope=Scope.WORKER, name="payout", flag="Payout")
    async def payout(run):
        assert abs(run.tick - datetime.now(UTC)).total_seconds() < 60
        with pytest.raises(Skipped, match="its lease is held"):
            await scheduler_of(database, tmp_path, payout).run_once("payout")

    scheduler = scheduler_of(database, tmp_path, payout)
    assert asyncio.run(scheduler.run_once("payout")).outcome == "succeeded"
    assert sql(database, "SELECT last_tick, fence FROM cronctl_job") == [(None, 1)]
    assert sql(database, "SELECT * FROM cron_lease") == []


@pytest.mark.parametrize("scope", [Scope.WORKER, Scope.BOTH])
def test_a_run_by_hand_obeys_the_switches(sqlite, tmp_path, monkeypatch, scope):
    scheduler = scheduler_of(sqlite, tmp_path, declared("payout", scope, flag="Payout"))
    assert asyncio.run(scheduler.run_once("payout")).outcome == "succeeded"
    columns = "kind, name, disabled_at, disabled_by"
    sql(sqlite, f"INSERT INTO cronctl_switch ({columns}) VALUES ('flag', 'Payout', '2026-01-01 00:00:00', 'test')")
    with pytest.raises(Skipped, match="switched off"):
        asyncio.run(scheduler.run_once("payout"))
    monkeypatch.setenv("DISABLED_PROCESSES", "Payout")
    with pytest.raises(Skipped, match="DISABLED_PROCESSES"):
        asyncio.run(scheduler.run_once("payout"))


def test_a_given_tick_runs_once_and_one_in_the_future_is_refused(sqlite, tmp_path):
    scheduler = scheduler_of(sqlite, tmp_path, declared("payout"))
    assert asyncio.run(scheduler.run_once("payout", NOON)).outcome == "succeeded"
    with pytest.raises(Skipped, match="started or skipped already"):
        asyncio.run(scheduler.run_once("payout", NOON))
    with pytest.raises(CronctlError, match="has not come yet"):
        asyncio.run(scheduler.run_once("payout", NOON.replace(year=3000)))


def test_a_run_by_hand_from_another_checkout_does_not_change_the_declared_schedule(sqlite, tmp_path, monkeypatch):
    monkeypatch.setenv("CRON_ROLE", "worker")
    start_and_stop(scheduler_of(sqlite, tmp_path, declared("payout")))
    other = job("* * * * *", scope=Scope.WORKER, name="payout")(lambda: None)
    asyncio.run(scheduler_of(sqlite, tmp_path, other).run_once("payout"))
    assert sql(sqlite, "SELECT schedule FROM cronctl_job") == [(NEVER_SOON,)]
