"""Schedulers with no threads of their own, on a clock that the test sets, against a real database."""

import asyncio
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from cronctl.config import Config
from cronctl.db.outcomes import ProcessKind
from cronctl.jobs import Scope
from cronctl.runtime.boot import boot
from cronctl.runtime.clock import Clock
from cronctl.runtime.declaration import declarations_on, job
from cronctl.runtime.engine import RunEngine
from cronctl.runtime.loaded_job import LoadedJob
from cronctl.runtime.observer import Observer, Observers
from cronctl.runtime.process import SchedulerProcess
from cronctl.runtime.task_loop import NEVER
from tests.support.databases import set_clock, sql

NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)
MINUTELY, AT_NOON = "* * * * *", "0 12 * * *"


def until(condition):
    """For what another thread or process is about to do. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)
    return result


class Probe:
    """A job that notes its runs. One that `blocks` stays running until it is released, or cancelled."""

    def __init__(self, schedule=MINUTELY, name="payout", *, blocks=False, awaits=False, body=None, **options):
        self.runs, self.blocked, self.released = [], set(), threading.Event()
        if not blocks:
            self.released.set()

        def call(run):
            self.runs.append(run)
            if body:
                body(run)
            self.blocked.add(run)
            self.released.wait()

        async def await_call(run):
            self.runs.append(run)
            if body:
                await body(run)
            self.blocked.add(run)
            while not self.released.is_set():
                await asyncio.sleep(0.002)

        options = {"scope": Scope.WORKER, "spread": False, "name": name} | options
        function = job(schedule, **options)(await_call if awaits else call)
        self.job = LoadedJob.load(declarations_on(function)[0], function)

    @property
    def ticks(self):
        """In seconds from noon."""
        return [(run.tick - NOON).total_seconds() for run in self.runs]

    def is_at_rest(self, run):
        cancelled = self.job.is_async and (run.lost or run.overrun)
        return run in self.blocked and not self.released.is_set() and not cancelled


class Events(Observer):
    def __init__(self):
        self.seen = []

    def finished(self, run, result):
        self.seen.append(("finished", run.name, result.outcome))

    def skipped(self, job, verdict):
        self.seen.append(("skipped", job.name, verdict))

    def lease_failed(self, error):
        self.seen.append(("lease_failed",))

    def lease_lost(self, run):
        self.seen.append(("lease_lost", run.name))


class Worker:
    def __init__(self, rig, probes, database, settings, observers):
        self.rig, self.probes, self.events = rig, {probe.job: probe for probe in probes}, Events()
        self.drift = 0  # how far its monotonic clock has run ahead
        config = Config(rig.folder, rig.folder / "cronctl.yaml", settings)
        self.process = SchedulerProcess(
            kind=ProcessKind.SCHEDULER,
            role="all",
            config=config,
            database=database,
            jobs=list(self.probes),
            capacities=config.scheduler.capacities,
            clock=Clock(lambda: 100_000 + rig.seconds + self.drift),
        )
        self.engine = RunEngine(self.process, Observers([*observers, self.events]), rig.loop)
        boot(self.engine)

    def step(self, database_loop=True):
        """Does all that is due, and waits for each run to end or block. `database_loop=False` is a stuck one."""
        for _ in range(2000):
            worked = self.engine.watchdog.step() | (database_loop and self.engine.database_loop.step())
            until(lambda: all(self.probes[each.job].is_at_rest(each.run) for each in self.engine.lanes.executions()))
            until(lambda: self.rig.loop_is_blocked or self.engine.event_loop_probe.unanswered_since == NEVER)
            if not worked:
                break
        else:
            pytest.fail("a task is always due")
        if database_loop and self.engine.reports.unsent() and not self.engine.health.error:
            self.engine.reports.run()
            if not self.engine.reports.unsent():
                self.step()

    def stop(self):
        self.engine.stop()
        self.step()
        self.engine.record_stop()
        self.kill()

    def kill(self):
        """It takes no further step, which is also what a frozen process looks like from outside."""
        self.rig.workers.remove(self)


class Rig:
    """Times are seconds from noon. It starts at 11:59:30."""

    def __init__(self, database, loop, folder):
        self.database, self.loop, self.folder, self.workers, self.everyone = database, loop, folder, [], []
        self.loop_is_blocked = False
        self.set(-30)

    def worker(self, *probes, database=None, observers=(), **settings):
        worker = Worker(self, probes, database or self.database, settings, observers)
        self.workers.append(worker)
        self.everyone.append(worker)
        worker.step()
        return worker

    def set(self, seconds):
        self.seconds = seconds
        set_clock(self.database, NOON + timedelta(seconds=seconds))

    def at(self, *moments):
        for seconds in moments:
            self.set(seconds)
            for worker in self.workers:
                worker.step()

    @contextmanager
    def blocked_loop(self):
        unblock, self.loop_is_blocked = threading.Event(), True
        self.loop.call_soon_threadsafe(unblock.wait)
        try:
            yield
        finally:
            self.loop_is_blocked = False
            unblock.set()

    def sql(self, statement, **parameters):
        return [tuple(row) for row in sql(self.database, statement, **parameters)]

    def leases(self):
        return dict(self.sql("SELECT name, owner FROM cron_lease"))

    def outcomes(self, name="payout"):
        return [row[0] for row in self.sql("SELECT outcome FROM cronctl_run WHERE job = :job ORDER BY fence", job=name)]

    def disable(self, name, kind="flag"):
        columns = "kind, name, disabled_at, disabled_by"
        self.sql(f"INSERT INTO cronctl_switch ({columns}) VALUES ('{kind}', '{name}', '2026-01-01 00:00:00', 'test')")

    def close(self):
        for worker in self.everyone:
            for probe in worker.probes.values():
                probe.released.set()
        for worker in self.everyone:
            until(lambda worker=worker: not worker.engine.lanes.running)
            worker.engine.lanes.close()
            worker.process.database.close()


class Operator:
    def __init__(self, rig, operate):
        self.rig, self.operate = rig, operate

    def __call__(self, *arguments, **options):
        return self.operate(self.rig.database, *arguments, **options)

    def write(self, *arguments):
        return self(*arguments, "--reason", "an incident", "--yes")

    def findings(self):
        """About jobs, and not about a worker that a test has left without a heartbeat."""
        found = self("status", "--format", "json").json["findings"]
        return [finding["rule"] for finding in found if finding["rule"].startswith(("job-", "releases-"))]

    def history(self, name="payout"):
        """The tick in seconds from noon, the outcome, and then a stretch's ticks and reason or a later attempt."""
        rows = []
        for run in self("history", name, "--limit", 0, "--format", "json").json["runs"]:
            row = (run["tick"] and (datetime.fromisoformat(run["tick"]) - NOON).total_seconds(), run["outcome"])
            if run["reason"]:
                row += (run["ticks"], run["reason"])
            elif run["attempt"] > 1:
                row += (run["attempt"],)
            rows.append(row)
        return rows
