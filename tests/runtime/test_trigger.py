"""`trigger`, `cancel`, and the runs by hand."""

import asyncio
import subprocess
from datetime import timedelta

import pytest

from cronctl import Scheduler, Scope
from cronctl.db.registry import prune
from cronctl.runtime.once import Skipped
from tests.support.cli import COMMAND
from tests.support.databases import sql
from tests.support.operating import GO, eventually
from tests.support.records import add_job, add_process
from tests.support.rig import AT_NOON, NOON, Probe

DAY = 86_400


def test_a_trigger_runs_once_on_one_worker_and_leaves_the_ticks_alone(rig, ops):
    payout = Probe(AT_NOON)
    rig.worker(payout), rig.worker(payout)
    assert [ops("trigger", "payout", *options).code for options in ([], ["--dry-run"], GO, GO)] == [2, 0, 0, 1]
    rig.at(-25, -20, 0)
    assert (payout.ticks, ops.history()) == ([-30, 0], [(None, "succeeded"), (0, "succeeded")])
    assert "by ops@bastion" in ops("history").out
    assert rig.sql("SELECT action, subject FROM cronctl_audit") == [("trigger", "job payout")]


def test_a_tick_that_is_made_up_leaves_its_stretch_and_cannot_be_made_up_again(rig, ops):
    rig.worker(payout := Probe("0 13 * * *", timezone="Europe/Zurich", catch_up=0)).stop()
    rig.set(2 * DAY + 60)
    rig.worker(payout)
    assert ops.write("trigger", "payout", "--tick", "2026-03-03T13:00").code == 0
    rig.at(2 * DAY + 65)
    assert ops.history() == [(0, "missed", 1, "missed"), (2 * DAY, "missed", 1, "missed"), (DAY, "succeeded")]
    assert ops.findings() == ["job-missed"]  # the latest tick is still lost
    assert ops.write("trigger", "payout", "--tick", "2026-03-03T13:00").code == 1
    assert ops.write("trigger", "payout", "--tick", "13:00").code == 0
    rig.at(2 * DAY + 70)
    assert (payout.ticks, ops.findings()) == ([DAY, 2 * DAY], [])


def test_a_trigger_does_not_repeat_a_tick_that_a_retry_has_started_since(rig, ops):
    rig.worker(payout := Probe(AT_NOON, body=lambda run: 1 / 0, retries=1, retry_delay=2))
    rig.at(0, 1)
    ops.write("trigger", "payout", "--tick", "12:00")
    rig.at(2, 3, 10)
    assert len(payout.runs) == 2
    assert "started" in rig.sql("SELECT refusal FROM cronctl_request")[0][0]


def test_a_trigger_that_could_not_work_is_refused_with_the_reason(rig, ops):
    rig.worker(Probe(name="gone")).stop()
    rig.worker(Probe(blocks=True), Probe(name="off"), Probe(AT_NOON, "noon"), Probe(name="cache", scope=Scope.BOTH))
    rig.disable("off", "job")
    rig.at(0)
    for arguments, code, words in (
        (["gone"], 1, "no live worker serves it"),
        (["payout"], 1, "running now"),
        (["off"], 1, "switched off"),
        (["cache"], 1, "scope both"),
        (["payuot"], 1, "Did you mean payout?"),
        (["noon", "--tick", "11:00"], 2, "The one before that is 2026-03-01T12:00:00"),
        (["noon", "--tick", "2026-03-03T12:00"], 2, "has not come yet"),
    ):
        result = ops.write("trigger", *arguments)
        assert (result.code, words in " ".join(result.err.split())) == (code, True), result.err
    assert rig.sql("SELECT * FROM cronctl_request") == []


def test_a_trigger_that_no_worker_took_in_time_never_fires(rig, ops):
    worker = rig.worker(payout := Probe("0 3 * * *"))
    ops.write("trigger", "payout")
    worker.kill()
    rig.set(300)
    rig.worker(payout)
    rig.at(310)
    assert (payout.runs, ops.findings()) == ([], ["job-not-triggered"])
    ops.write("dismiss", "payout")
    assert ops.findings() == []


def test_a_trigger_that_a_worker_heard_of_before_an_outage_does_not_fire_after_it(rig, ops):
    worker = rig.worker(payout := Probe("0 3 * * *"))
    ops.write("trigger", "payout")
    worker.engine.requests.run()
    rig.set(3600)
    worker.engine.health.error = "the database was down"
    worker.engine.database_loop.tasks.reverse()  # its claim is the first statement to get through
    rig.at(3600, 3610)
    assert (payout.runs, ops.findings()) == ([], ["job-not-triggered"])
    ops.write("trigger", "payout")
    rig.at(3640)
    assert (len(payout.runs), ops.findings()) == (1, [])


def test_a_cancelled_sync_job_keeps_its_lease_until_it_has_ended_and_is_not_retried(rig, ops):
    rig.worker(payout := Probe(blocks=True, retries=3))
    assert ops.write("cancel", "payout").code == 1
    rig.at(0)
    assert ops.write("cancel", "payout").code == 0
    rig.at(5, 25, 45, 65, 85)
    assert (payout.runs[0].lost, list(rig.leases())) == (True, ["payout"])
    payout.released.set()
    rig.at(90, 120, 170)
    assert ops.history() == [(0, "cancelled"), (60, "skipped", 1, "held"), (120, "succeeded")]


def test_a_cancel_is_for_the_run_that_was_previewed(rig, ops):
    rig.worker(payout := Probe(blocks=True))
    rig.at(0)

    def next_run_starts():
        payout.released.set()
        rig.at(1)
        payout.released.clear()
        rig.at(60)

    assert ops("cancel", "payout", "--reason", "stuck", typed=[next_run_starts, "y"]).code == 1
    rig.at(65)
    assert not payout.runs[1].lost


def test_run_once_makes_up_an_older_tick_unless_its_records_are_gone(rig):
    payout = Probe(AT_NOON)
    scheduler = Scheduler([payout.job.function], config=rig.folder)
    scheduler.database = rig.database

    def run_once(days_ago):
        return asyncio.run(scheduler.run_once("payout", NOON - timedelta(days=days_ago)))

    run_once(1), run_once(2)
    with pytest.raises(Skipped, match="already"):
        run_once(1)
    rig.set(40 * DAY)
    prune(rig.database, 30, 10_000)
    with pytest.raises(Skipped, match="deleted"):
        run_once(1)
    assert payout.ticks == [-DAY, -2 * DAY]


def test_a_tick_is_not_caught_up_after_a_run_by_hand_that_named_no_tick(rig, ops):
    """Which is how 0.1.0 made a tick up."""
    rig.worker(payout := Probe(AT_NOON)).stop()
    rig.set(3600)
    scheduler = Scheduler([payout.job.function], config=rig.folder)
    scheduler.database = rig.database
    asyncio.run(scheduler.run_once("payout"))
    rig.set(7200)
    rig.worker(payout)
    assert (len(payout.runs), ops.history()) == (1, [(0, "missed", 1, "missed"), (None, "succeeded")])


JOBS = """
    import asyncio
    from cronctl import Scope, job

    @job("0 12 * * *", scope=Scope.WORKER)
    def payout(run):
        print("paid for", run.tick.isoformat())

    @job("0 12 * * *", scope=Scope.WORKER)
    def broken():
        raise RuntimeError("the bank is down")

    @job("0 12 * * *", scope=Scope.WORKER)
    async def slow():
        await asyncio.sleep(600)
"""


def test_run_once_makes_up_the_missed_tick_names_the_database_and_is_audited(postgres_rig, cronctl, write):
    rig = postgres_rig
    write({"jobs.py": JOBS})
    rig.worker(payout := Probe(AT_NOON)).stop()
    rig.set(120)
    once = ("run", "jobs.py", "--once", "payout", "--db", rig.database.url)
    result = cronctl(*once, "--reason", "the worker is down")
    assert ("paid for 2026-03-02T12:00:00" in result.out, rig.database.name in result.err) == (True, True)
    rig.set(180)
    rig.worker(payout)
    assert payout.ticks == []
    assert "paid for 2026-03-01T12:00:00" in cronctl(*once, "--tick", "2026-03-01T12:00").out
    assert cronctl(*once, "--tick", "12:00").code == 1
    assert rig.sql("SELECT action, subject, reason FROM cronctl_audit ORDER BY id") == [
        ("run --once", "job payout, tick 2026-03-02T12:00:00+00:00", "the worker is down"),
        ("run --once", "job payout, tick 2026-03-01T12:00:00+00:00", None),
    ]


def test_a_real_worker_is_triggered_waited_for_and_cancelled(postgres, operate, write, environment):
    folder = write({"application/jobs.py": JOBS.replace("0 12 * * *", "0 0 29 2 *")}) / "application"
    command = [*COMMAND, "run", "jobs.py", "--db", postgres.url]
    with subprocess.Popen(command, cwd=folder, env=environment | {"CRON_ROLE": "worker"}) as worker:
        try:
            eventually(lambda: sql(postgres, "SELECT FROM pg_stat_activity WHERE query = 'LISTEN cronctl'"))
            assert operate(postgres, "trigger", "payout", "--wait", *GO).code == 0
            failed = operate(postgres, "trigger", "broken", "--wait", *GO)
            assert (failed.code, "the bank is down" in failed.out) == (1, True)
            operate(postgres, "trigger", "slow", *GO)
            eventually(lambda: sql(postgres, "SELECT FROM cron_lease"))
            cancelled = operate(postgres, "cancel", "slow", "--wait", "--format", "json", *GO)
            assert (cancelled.code, cancelled.json["run"]["outcome"]) == (0, "cancelled")
            assert sql(postgres, "SELECT FROM cron_lease") == []
        finally:
            worker.terminate()


def test_a_command_under_exec_is_cancelled(postgres, operate, environment, tmp_path):
    command = [*COMMAND, "exec", "backup", "--db", postgres.url, "--", "sleep", "600"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as running:
        try:
            eventually(lambda: sql(postgres, "SELECT FROM cron_lease"))
            assert operate(postgres, "cancel", "backup", *GO).code == 0
            assert running.wait(60) == 125
        finally:
            running.terminate()
    assert sql(postgres, "SELECT outcome FROM cronctl_run") == [("cancelled",)]


def test_exec_cannot_redefine_a_schedulers_job_and_a_call_by_hand_takes_nothing_away(sqlite, cronctl):
    def execute(*arguments):
        return cronctl("exec", *arguments, "--db", sqlite.url, "--", "true").code

    add_job(sqlite, "payout", flag="PayOut", timeout=600)
    add_process(sqlite, 1, jobs=["payout"], stopped=5)
    assert execute("payout", "--schedule", "* * * * * *") == 2
    assert (execute("backup", "--flag", "Backups", "--timeout", "2h"), execute("backup")) == (0, 0)
    assert sql(sqlite, "SELECT kind, flag, timeout FROM cronctl_job ORDER BY name") == [
        ("exec", "Backups", 7200),
        ("scheduler", "PayOut", 600),
    ]
