"""procrastinate's tables, from 3.1 on. They hold ticks, runs and workers; the schedules are only in the source."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from typing import Any, Self

from sqlalchemy import Row, text

from cronctl.audit import Audit, Change
from cronctl.backends.protocol import Plan, RunPlan, SchedulerStore, StoreProfile, UnreadableStore
from cronctl.backends.snapshot import LatestRun, Lock, LockState, Part, Pulse, Snapshot, StoredSchedule
from cronctl.backends.switching import SwitchRequest
from cronctl.backends.target import Target, require_grants
from cronctl.db.outcomes import Outcome
from cronctl.db.session import SqlSession
from cronctl.db.time import read_now
from cronctl.errors import Refused
from cronctl.history import PastRun, RunFilter
from cronctl.schedulers import PROCRASTINATE
from cronctl.text.words import format_duration, plural

TABLES = ("procrastinate_periodic_defers", "procrastinate_jobs", "procrastinate_events", "procrastinate_workers")
STALLED_AFTER = timedelta(seconds=30)  # procrastinate's own limit
HEARTBEAT_GAP = timedelta(seconds=11)  # one comes every 10 s
OUTCOMES = {"succeeded": Outcome.SUCCEEDED, "failed": Outcome.FAILED, "aborted": "cancelled", "todo": Outcome.FAILED}

# A row for each periodic task. Its jobs have no index by task, so they are all read in one pass.
TASKS = """
    WITH ticks AS (
        SELECT task_name, max(defer_timestamp) AS last_tick FROM procrastinate_periodic_defers GROUP BY task_name
    ), runs AS (
        SELECT task_name,
            max(id) FILTER (WHERE status IN ('succeeded', 'failed', 'aborted')) AS last_ended,
            max(id) FILTER (WHERE status = 'succeeded') AS last_success,
            array_agg(id) FILTER (WHERE status = 'failed') AS failed,
            min(id) FILTER (WHERE status = 'todo' AND coalesce(scheduled_at <= :now, true)) AS first_waiting
        FROM procrastinate_jobs WHERE task_name IN (SELECT task_name FROM ticks) GROUP BY task_name
    )
    SELECT ticks.task_name, last_tick, ended.status::text, waiting.queue_name,
        (SELECT count(*) FROM unnest(failed) AS id WHERE id > coalesce(last_success, 0)) AS failures,
        (SELECT max(at) FROM procrastinate_events WHERE job_id = last_ended) AS finished,
        (SELECT max(at) FROM procrastinate_events WHERE job_id = first_waiting) AS waiting_since
    FROM ticks LEFT JOIN runs USING (task_name)
    LEFT JOIN procrastinate_jobs AS ended ON ended.id = last_ended
    LEFT JOIN procrastinate_jobs AS waiting ON waiting.id = first_waiting
    ORDER BY ticks.task_name
"""
# The running jobs that concern a schedule: those of periodic tasks, and those that hold a lock.
RUNNING = """
    SELECT job.id, task_name, lock, worker_id, last_heartbeat,
        (SELECT max(at) FROM procrastinate_events WHERE job_id = job.id AND type = 'started') AS started
    FROM procrastinate_jobs AS job LEFT JOIN procrastinate_workers AS worker ON worker.id = worker_id
    WHERE status = 'doing'
        AND (lock IS NOT NULL OR task_name IN (SELECT task_name FROM procrastinate_periodic_defers))
    ORDER BY job.id
"""
# Each task's latest jobs that have started, with the times of their last attempt.
RUNS = """
    SELECT job.id, task_name, status::text, worker_id, last_heartbeat, args ->> 'timestamp' AS tick, started, ended
    FROM (
        SELECT *, row_number() OVER (PARTITION BY task_name ORDER BY id DESC) AS age FROM procrastinate_jobs
        WHERE {which} AND (attempts > 0 OR status = 'doing')
    ) AS job
    LEFT JOIN procrastinate_workers AS worker ON worker.id = worker_id
    CROSS JOIN LATERAL (
        SELECT max(at) FILTER (WHERE type = 'started') AS started,
            max(at) FILTER (WHERE type IN ('succeeded', 'failed', 'aborted', 'deferred_for_retry')) AS ended
        FROM procrastinate_events WHERE job_id = job.id
    ) AS times
    WHERE age <= coalesce(:most, age) AND started IS NOT NULL
"""
# A worker that was told to stop sends no more heartbeats, and waits for its jobs without limit. So does one whose event
# loop is blocked. Its pooled connections then stay open and unused; a worker that polls uses each of its own in turn.
LINGERING = """
    SELECT pid, query_start, concat(usename, '@', client_addr) AS client FROM pg_stat_activity
    WHERE datname = current_database() AND state = 'idle' AND query = 'COMMIT' AND query_start < :now - interval '20 s'
"""
STATUSES = "SELECT status::text FROM procrastinate_jobs WHERE id = ANY(:ids)"
HOLDER = """
    SELECT worker_id, last_heartbeat, statement_timestamp() AS now
    FROM procrastinate_jobs AS job LEFT JOIN procrastinate_workers AS worker ON worker.id = worker_id
    WHERE job.id = :id AND status = 'doing' FOR UPDATE OF job
"""
# A run by hand has the queue, the locks and the arguments of the latest tick's job.
TEMPLATES = """
    SELECT job.id, queue_name, lock FROM procrastinate_periodic_defers AS tick
    LEFT JOIN procrastinate_jobs AS job ON job.id = job_id WHERE tick.task_name = :name
"""
DEFER_COPY = """
    INSERT INTO procrastinate_jobs (queue_name, task_name, priority, lock, queueing_lock, args)
    SELECT queue_name, task_name, priority, lock, queueing_lock,
        args || jsonb_build_object('timestamp', CAST(:tick AS bigint))
    FROM procrastinate_jobs WHERE id = :id
    ON CONFLICT DO NOTHING RETURNING id
"""
FINISH = "SELECT procrastinate_finish_job_v1(:id, 'failed', false)"
ABORT = """
    SELECT procrastinate_cancel_job_v1(id, true, false)
    FROM (SELECT id FROM procrastinate_jobs WHERE id = :id AND status = 'doing' FOR UPDATE) AS running
"""


class Procrastinate(SchedulerStore):
    name = "procrastinate"
    tables = TABLES
    profile = StoreProfile(
        title=name,
        scheduler=PROCRASTINATE.name,
        process="a procrastinate worker",
        grace=60,
        history="keeps no error text, and no run that its workers have deleted",
        template_suffixes=(".py",),
        lists_every_job=False,
    )

    def __init__(self, session: SqlSession) -> None:
        self.session = session
        self.location = session.database.name

    @classmethod
    def find(cls, target: Target) -> Self | None:
        session = target.sql
        if session is None or not session.has_table("procrastinate_periodic_defers"):
            return None
        if not session.has_table("procrastinate_workers"):
            raise UnreadableStore(f"procrastinate's tables in {session.database.name} are from before 3.1.")
        require_grants(session, *TABLES)
        return cls(session)

    def snapshot(self, parts: Part = Part.ALL) -> Snapshot:
        return Snapshot(
            self.session.now,
            schedules=self._schedules() if Part.SCHEDULES in parts else None,
            runs=[_latest_run(task) for task in self._tasks] if Part.RUNS in parts else None,
            locks=[self._lock(job) for job in self._running] if Part.LEASES in parts else None,
            pulse=self._pulse() if Part.PROCESSES in parts else None,
        )

    def _rows(self, query: str, **parameters: object) -> Sequence[Row[Any]]:
        return self.session.connection.execute(text(query), parameters).all()

    @cached_property
    def _tasks(self) -> Sequence[Row[Any]]:
        return self._rows(TASKS, now=self.session.now)

    @cached_property
    def _running(self) -> Sequence[Row[Any]]:
        return self._rows(RUNNING)

    @cached_property
    def _lingering(self) -> Sequence[Row[Any]]:
        return self._rows(LINGERING, now=self.session.now)

    def _silent_pool(self, job: Row[Any]) -> list[int]:
        """One client's connections that fell silent with the heartbeat of this job's worker. A kill leaves none."""
        if job.last_heartbeat is None:
            return []
        pools = defaultdict(list)
        for connection in self._lingering:
            if abs(connection.query_start - job.last_heartbeat) <= HEARTBEAT_GAP:
                pools[connection.client].append(connection.pid)
        return next((pids for pids in pools.values() if len(pids) > 1), [])

    def _schedules(self) -> list[StoredSchedule]:
        going = [job for job in self._running if self._lock(job).state is not LockState.STALE]
        running = {job.task_name: job.started for job in reversed(going)}
        return [
            StoredSchedule(
                name=task.task_name,
                scheduler=PROCRASTINATE.name,
                lane=task.queue_name,
                last_tick=datetime.fromtimestamp(task.last_tick, UTC),
                task=task.task_name,
                aliases=frozenset([task.task_name.rpartition(":")[2]]),  # less a blueprint's namespace
                unread=("schedule",),
                waiting_since=task.waiting_since,
                blocked_since=running.get(task.task_name),
                running_since=running.get(task.task_name),
            )
            for task in self._tasks
        ]

    def _lock(self, job: Row[Any]) -> Lock:
        evidence = f"run {job.id} has no worker: it was pruned for its silence"
        if job.last_heartbeat:
            silence = format_duration(self.session.now - job.last_heartbeat)
            evidence = f"the last heartbeat of worker {job.worker_id} was {silence} ago"
        state = LockState.LIVE
        if not _is_alive(job, self.session.now):
            state = LockState.STALE
            pids = self._silent_pool(job)
            if pids:
                state = LockState.UNKNOWN
                evidence += f", but connections that fell silent with it are open (pids {', '.join(map(str, pids))})"
        return Lock(
            name=job.lock or job.task_name,
            stored_in=self.name,
            job=job.task_name,
            holder=f"run {job.id}",
            state=state,
            since=job.started,
            evidence=evidence,
        )

    def _pulse(self) -> Pulse:
        workers = self._rows("SELECT last_heartbeat FROM procrastinate_workers")
        alive = sum(_is_alive(worker, self.session.now) for worker in workers)
        if alive:
            return Pulse(is_alive=True, words=f"{plural(alive, 'worker')} alive")
        if not workers:
            return Pulse(is_alive=False, words="no worker is registered")
        silence = self.session.now - max(worker.last_heartbeat for worker in workers)
        return Pulse(is_alive=False, words=f"no worker has had a heartbeat for {format_duration(silence)}")

    def past_runs(self, schedules: Sequence[StoredSchedule], wanted: RunFilter) -> list[PastRun]:
        most = None
        if wanted.figures_cover_latest and wanted.limit and not wanted.outcomes:
            most = max(wanted.figures_cover_latest, wanted.limit + 1)
        names = [stored.name for stored in schedules]
        jobs = self._rows(RUNS.format(which="task_name = ANY(:names)"), names=names, most=most)
        return [_past_run(job, self.session.now) for job in jobs]

    def plan_switch(self, request: SwitchRequest) -> Plan:
        raise Refused(
            "procrastinate cannot pause a task: every worker defers each tick from its own code.\n"
            "Deploy without its @periodic, or stop the workers of its queue, in which ticks then pile up."
        )

    def plan_unlock(self, lock: Lock, *, force: bool) -> Plan:
        """The database cannot show a worker to be dead: a pooler hides its connections, and it runs on without any."""
        if not force:
            command = shlex.join(["cronctl", "lease", "release", lock.name, "--force", "--owner", lock.holder])
            raise Refused(
                f"{lock.holder} of {lock.job} may still be going: {lock.evidence}.\n"
                "A worker that is stopping or blocked is as silent as a dead one, and a second run would start "
                f"beside it.\nOnce you know that its process is gone: {command}"
            )
        job = next(job for job in self._running if f"run {job.id}" == lock.holder)
        change = Change(lock.name, f"held by {lock.holder} of {lock.job}", "released; the run is marked failed")
        notes = [
            f"This does not stop a run that is still going: {lock.evidence}.",
            "A run that waits for this lock starts at once, with its old tick. The failed run is not repeated.",
        ]
        return Plan([change], partial(self._unlock, job, change), notes)

    def _unlock(self, job: Row[Any], change: Change, audit: Audit) -> list[str]:
        with self.session.writing(audit) as transaction:
            holder = transaction.connection.execute(text(HOLDER), {"id": job.id}).first()
            if holder is None:
                return [f"Run {job.id} ended meanwhile."]
            if _is_alive(holder, holder.now):
                raise Refused(f"Worker {holder.worker_id} is alive, and has run {job.id}. The lock was left alone.")
            transaction.connection.execute(text(FINISH), {"id": job.id})
            transaction.record([change])
        return []

    def plan_trigger(self, job: StoredSchedule, tick: datetime | None) -> RunPlan:
        pulse = self._pulse()
        if not pulse.is_alive:
            raise Refused(f"Nothing would run {job.name}: {pulse.words}.")
        template, *others = self._rows(TEMPLATES, name=job.name)
        if others or template.id is None:
            why = "it has several schedules" if others else "its last job was deleted"
            raise Refused(
                f"The arguments and locks of {job.name} are not known, since {why}.\n"
                "`procrastinate defer` runs it from the application's code."
            )
        notes = [f"It waits in the queue {template.queue_name}, with the arguments of the last tick."]
        if template.lock is None:
            notes.append("The task has no lock, so it can run beside a scheduled run.")
        moment = (tick or self.session.now).replace(microsecond=0)
        change = Change(f"job {job.name}", None, f"deferred for {moment.isoformat()}")
        deferred: list[int] = []

        def defer(audit: Audit) -> list[str]:
            with self.session.writing(audit) as transaction:
                parameters = {"id": template.id, "tick": int(moment.timestamp())}
                deferred.extend(transaction.connection.scalars(text(DEFER_COPY), parameters))
                if not deferred:
                    raise Refused(f"A run of {job.name} waits already, or its last job is gone. Nothing was changed.")
                transaction.record([change])
            return []

        return RunPlan(Plan([change], defer, notes), lambda: self._ended(deferred))

    def plan_cancel(self, job: StoredSchedule) -> RunPlan:
        running = [one for one in self._running if one.task_name == job.name]
        live = [one.id for one in running if _is_alive(one, self.session.now)]
        if running and not live:
            raise Refused(f"The worker of {job.name} is silent, and would not hear. `cronctl lease list` says more.")
        if not live:
            raise Refused(f"{job.name} is not running, so there is nothing to cancel.")
        changes = {run: Change(f"job {job.name}", f"run {run} is going", "asked to abort") for run in live}
        notes = ["An async task is cancelled at once. A sync task stops only where it checks should_abort()."]
        return RunPlan(Plan(list(changes.values()), partial(self._cancel, changes), notes), lambda: self._ended(live))

    def _cancel(self, changes: dict[int, Change], audit: Audit) -> list[str]:
        with self.session.writing(audit) as transaction:
            aborted = [run for run in changes if transaction.connection.scalar(text(ABORT), {"id": run})]
            transaction.record(changes[run] for run in aborted)
        return [f"Run {run} ended meanwhile." for run in changes if run not in aborted]

    def _ended(self, ids: Sequence[int]) -> PastRun | None:
        """The last of these runs, once all have ended. One that waits for a retry has not."""
        with self.session.database.reading() as connection:
            statuses = connection.scalars(text(STATUSES), {"ids": list(ids)}).all()
            jobs = connection.execute(text(RUNS.format(which="id = ANY(:ids)")), {"ids": list(ids), "most": None}).all()
            now = read_now(connection)
        runs = [_past_run(job, now) for job in jobs]
        if "todo" in statuses or any(run.outcome == Outcome.RUNNING for run in runs):
            return None
        if not runs:
            raise Refused("The run was deleted, or was cancelled before it started, so it has no outcome.")
        return runs[-1]


def _past_run(job: Row[Any], now: datetime) -> PastRun:
    outcome, ended = OUTCOMES.get(job.status, "cancelled"), job.ended
    if job.status == "doing":
        ended = None
        outcome = Outcome.RUNNING if _is_alive(job, now) else Outcome.LOST
    tick = None
    if job.tick and job.tick.isdecimal() and len(job.tick) <= 10:  # a job that was deferred by hand may have anything
        tick = datetime.fromtimestamp(int(job.tick), UTC)
    return PastRun.elsewhere(job.task_name, job.id, job.started, outcome, tick=tick, ended=ended)


def _is_alive(row: Row[Any], now: datetime) -> bool:
    return row.last_heartbeat is not None and bool(now - row.last_heartbeat <= STALLED_AFTER)


def _latest_run(task: Row[Any]) -> LatestRun:
    return LatestRun(task.task_name, OUTCOMES.get(task.status), task.finished, task.failures)
