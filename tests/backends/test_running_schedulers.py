"""Each command against the real scheduler while it runs. benchmarks/backends.py waits at the default settings."""

import shlex
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest
import redis

from tests.support import bullmq
from tests.support import other_schedulers as real
from tests.support.databases import set_clock, sql
from tests.support.operating import GO, eventually

JSON = ("--format", "json")
TASKS = "django_celery_beat_periodictask"


def found(result):
    return sorted((finding["rule"], finding["subject"]) for finding in result.json["findings"])


def jobs(result):
    return {job["name"]: job for scheduler in result.json["schedulers"] for job in scheduler["jobs"]}


def later(database, seconds):
    set_clock(database, datetime.now(UTC) + timedelta(seconds=seconds))


def assert_stopped(application, seconds=0.7):
    """It would run more than once in that time. The first wait is for a run that was under way."""
    time.sleep(0.5)
    before = application.runs()
    time.sleep(seconds)
    assert application.runs() == before


def undo(operate, result):
    return operate(None, *shlex.split(result.json["undo"])[1:], "--yes")


@pytest.fixture
def socket():
    with bullmq.redis_server() as path:
        yield path


def test_django_celery_beat(request, operate, tmp_path, monkeypatch):
    monkeypatch.setattr("cronctl.backends.django_celery_beat.READ_BACK_SECONDS", 1.5)
    with real.beat_database(request, "postgres") as database, real.django_celery_beat(tmp_path, database.url) as beat:
        beat.wait_for_runs(2)
        status = operate(database, "status", "--strict", *JSON)
        assert (status.code, found(status)) == (0, [])
        assert jobs(status)["payout"]["runs"] > 0
        eventually(lambda: "polled" in operate(database, "status", *JSON).json["schedulers"][0]["processes"])
        assert datetime.fromisoformat(jobs(status)["nightly"]["next_run"]).hour in (0, 1)  # 02:00 in Zurich
        assert [run["outcome"] for run in operate(database, "history", "payout", *JSON).json["runs"]] == ["sent"]

        # Beat has read the row, and writes it back only after the pause has committed.
        def let_beat_overwrite():
            eventually(lambda: sql(database, f"SELECT 1 FROM {TASKS} WHERE name = 'payout' AND NOT enabled"))
            (tmp_path / "hold").unlink()

        (tmp_path / "hold").touch()
        eventually((tmp_path / "holding").exists)
        racer = threading.Thread(target=let_beat_overwrite)
        racer.start()
        paused = operate(database, "switch", "disable", "--job", "payout", *GO)
        racer.join()
        assert (paused.code, "written again" in paused.out) == (0, True)
        assert_stopped(beat, 2.2)
        status = operate(database, "status", *JSON)
        assert (found(status), jobs(status)["payout"]["state"]) == ([], "paused")
        assert status.json["switches"][0]["disabled_by"] == "ops@bastion"
        assert operate(database, "trigger", "payout", *GO).code == 1

        assert operate(database, "trigger", "nightly", *GO).code == 0
        eventually(lambda: beat.runs("nightly eu"))
        assert operate(database, "switch", "enable", "payout", *GO).code == 0
        beat.wait_for_runs(2)
        assert (beat.runs("nightly eu"), found(operate(database, "status", *JSON))) == (1, [])

        beat.kill()
        later(database, 190)
        assert operate(database, "status").code == 0
        later(database, 215)
        assert found(operate(database, "status", *JSON)) == [
            ("job-overdue", "payout"),
            ("scheduler-silent", "django-celery-beat"),
        ]


def test_redbeat(socket, operate, tmp_path, write):
    write({"cronctl.yaml": f"queues: {{redis: 'unix://{socket}', grace: 2, redbeat_loop: 2}}"})
    with real.redbeat(tmp_path, socket) as beat:
        beat.wait_for_runs(3)
        status = operate(None, "status", "--strict", *JSON)
        assert (status.code, found(status)) == (0, [])
        assert (jobs(status)["nightly"]["last_run"], jobs(status)["payout"]["last_outcome"]) == (None, "sent")
        assert datetime.fromisoformat(jobs(status)["nightly"]["next_run"]).hour in (0, 1)

        refused = operate(None, "lease", "release", "redbeat::lock", *GO)
        assert (refused.code, "a beat is alive" in refused.err) == (1, True)

        for _ in range(5):  # beside beat's own write of each send
            assert operate(None, "switch", "disable", "payout", *GO).code == 0
            assert operate(None, "switch", "enable", "payout", *GO).code == 0
        beat.wait_for_runs()
        paused = operate(None, "switch", "disable", "--job", "payout", *GO, *JSON)
        assert "A restart UNDOES this" in paused.json["notes"][1]
        assert_stopped(beat)
        assert jobs(operate(None, "status", *JSON))["payout"]["runs"] == beat.runs()
        assert undo(operate, paused).code == 0
        beat.wait_for_runs()

        beat.kill()
        dead = [("job-overdue", "payout"), ("lock-dead", "redbeat::lock"), ("scheduler-silent", "RedBeat")]
        eventually(lambda: found(operate(None, "status", *JSON)) == dead)
        assert operate(None, "lease", "release", "redbeat::lock", *GO).code == 0
        assert "no beat holds its lock" in operate(None, "status").out
        beat.start()
        beat.wait_for_runs()  # and not after the lock's 25 minutes
        assert found(operate(None, "status", *JSON)) == []  # though a restart stores too low a score for `nightly`
        actions = [record["action"] for record in operate(None, "audit", *JSON).json["records"]]
        assert actions[-2:] == ["switch enable", "lease release"]

        assert operate(None, "switch", "disable", "nightly", *GO).code == 0
        beat.start()  # a standby
        eventually(lambda: found(operate(None, "status", *JSON)) == [("switch-undone", "nightly")], 20)


def test_apscheduler(empty_postgres, operate, tmp_path):
    database = empty_postgres
    with real.apscheduler(tmp_path, database.url) as scheduler:
        scheduler.wait_for_runs()
        status = operate(database, "status", "--strict", *JSON)
        assert (status.code, found(status)) == (0, [])
        assert [jobs(status)["nightly"][key] for key in ("cron", "timezone")] == ["0 2 * * 0-4", "Europe/Zurich"]
        refused = operate(database, "switch", "disable", "--job", "payout", *GO)
        assert (refused.code, "pause_job('payout')" in refused.err) == (1, True)
    later(database, 32)
    assert found(operate(database, "status", *JSON)) == [("job-overdue", "payout"), ("scheduler-silent", "APScheduler")]


def test_procrastinate(empty_postgres, operate, tmp_path):
    database = real.create_procrastinate_tables(empty_postgres)

    def is_running():
        return sql(database, "SELECT id FROM procrastinate_jobs WHERE status = 'doing' AND lock = 'money'")

    def hang():
        (tmp_path / "hang").touch()
        time.sleep(0.5)  # for a payout that began before that to end
        waiting = "SELECT 1 FROM procrastinate_jobs WHERE status = 'todo' AND lock = 'money'"
        eventually(lambda: is_running() and sql(database, waiting))
        time.sleep(0.2)

    with real.procrastinate(tmp_path, database.url) as worker:
        worker.wait_for_runs(2)
        status = operate(database, "status", "--strict", *JSON)
        assert (status.code, found(status), jobs(status)["tasks.report"]["last_outcome"]) == (0, [], "succeeded")
        assert any("nightly is deployed" in line for line in status.json["unknown"])

        (tmp_path / "fail").touch()
        assert operate(database, "trigger", "tasks.report", "--wait", *GO).code == 1
        assert found(operate(database, "status", *JSON)) == [("job-failing", "tasks.report")]
        (tmp_path / "fail").unlink()
        assert operate(database, "trigger", "tasks.report", "--tick", "2020-01-01T00:00Z", "--wait", *GO).code == 0
        assert worker.runs("report 1577836800") == 1
        outcomes = {run["outcome"] for run in operate(database, "history", "report", *JSON).json["runs"]}
        assert outcomes >= {"failed", "succeeded"}

        hang()
        assert operate(database, "lease", "release", "money", *GO).code == 1
        assert "waits already" in operate(database, "trigger", "tasks.payout", *GO).err  # the worker's own next tick
        cancelled = operate(database, "cancel", "tasks.payout", "--wait", *GO, *JSON)
        assert cancelled.json["run"]["outcome"] == "cancelled"

        hang()
        worker.kill()
        (tmp_path / "hang").unlink()
        sql(database, "UPDATE procrastinate_workers SET last_heartbeat = now() - interval '31 s'")
        assert found(operate(database, "status", *JSON)) == [
            ("lock-dead", "tasks.payout"),
            ("scheduler-silent", "procrastinate"),
        ]
        reports = worker.runs()
        worker.start()
        eventually(
            lambda: sql(database, "SELECT 1 FROM procrastinate_jobs WHERE status = 'doing' AND worker_id IS NULL")
        )
        assert worker.runs() == reports
        refused = operate(database, "lease", "release", "tasks.payout", *GO)
        assert refused.code == 1
        assert operate(database, *shlex.split(refused.err.partition("gone: cronctl")[2]), *GO).code == 0
        worker.wait_for_runs(2)
        assert found(operate(database, "status", *JSON)) == []


def test_a_procrastinate_worker_that_finishes_its_job_before_it_stops_keeps_its_lock(empty_postgres, operate, tmp_path):
    database = real.create_procrastinate_tables(empty_postgres)

    def lock_states():
        return [
            lock["state"] for lock in operate(database, "lease", "list", *JSON).json["locks"] if "pay" in lock["job"]
        ]

    (tmp_path / "hang").touch()
    with real.procrastinate(tmp_path, database.url) as worker:
        eventually(worker.runs)
        worker.processes[0].terminate()
        eventually(lambda: "Waiting for job to finish" in (tmp_path / "scheduler.log").read_text())
        later(database, 40)
        assert lock_states() == ["unknown"]
        refused = operate(database, "lease", "release", "money", *GO)
        assert (refused.code, "may still be going" in refused.err) == (1, True)
        assert ("lock-dead", "tasks.payout") not in found(operate(database, "status", *JSON))
    database.engine.dispose()  # this test's own connections fell silent at the same time
    eventually(lambda: lock_states() == ["stale"])


@pytest.mark.parametrize("package", ["bullmq5", "bullmq6"])
def test_bullmq(package, socket, operate, tmp_path, write):
    write({"cronctl.yaml": f"queues: {{redis: 'unix://{socket}', names: [served], prefix: {package}, grace: 2}}"})
    with real.bullmq_worker(tmp_path, socket, package) as worker, redis.Redis.from_url(f"unix://{socket}") as client:
        worker.wait_for_runs(name="broken")
        failing = [("failed-jobs", "served"), ("job-failing", "broken")]
        eventually(lambda: found(operate(None, "status", *JSON)) == failing)
        runs = operate(None, "history", "broken", *JSON).json["runs"]
        assert {(run["outcome"], run["error"]) for run in runs} == {("failed", "the bank is down")}
        assert "--queue served" in operate(None, "switch", "disable", "--job", "payout", *GO).err

        # The pauses fall while the worker takes jobs from a long list, and none of them may be lost.
        add = "queue.addBulk(Array(600).fill({name: 'single'}))"
        adder = threading.Thread(target=bullmq.fill, args=(socket, package, "evaluate", "served", add))
        adder.start()
        eventually(lambda: worker.runs("single"))
        for _ in range(3):
            assert operate(None, "switch", "disable", "--queue", "served", *GO).code == 0
            assert operate(None, "switch", "enable", "--queue", "served", *GO).code == 0
        paused = operate(None, "switch", "disable", "--queue", "served", *GO, *JSON)
        adder.join()
        assert_stopped(worker)
        assert jobs(operate(None, "status", *JSON))["payout"]["state"] == "paused"
        if package == "bullmq5":  # its own resume() is the one that can lose jobs
            bullmq.fill(socket, package, "evaluate", "served", "queue.resume()")
        else:
            assert undo(operate, paused).code == 0
        worker.wait_for_runs(2)
        eventually(lambda: not client.llen(f"{package}:served:wait"))
        eventually(lambda: worker.runs("single") == 600, 20)

        worker.kill()
        eventually(lambda: ("job-overdue", "payout") in found(operate(None, "status", *JSON)))
