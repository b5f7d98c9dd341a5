"""`trigger`, `cancel` and `dismiss` on cronctl's own scheduler."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

from sqlalchemy import Connection, insert, select, update

from cronctl.audit import Audit, Change
from cronctl.backends.protocol import Plan, RunPlan, no_change
from cronctl.backends.snapshot import StoredSchedule
from cronctl.db.effects import delete_effects
from cronctl.db.gaps import Gap, JobRow, SwitchTimes, insert_gaps, rewind
from cronctl.db.history import read_run
from cronctl.db.make_up import REFUSALS, check_tick, owed_tick, why_tick_cannot_run
from cronctl.db.outcomes import ClaimVerdict, Outcome, RequestAction
from cronctl.db.processes import read_live_processes
from cronctl.db.registry import require_revision
from cronctl.db.requests import IS_WAITING_TRIGGER, TRIGGER_LAPSES, ExtraRun, notify_workers, read_waiting_runs
from cronctl.db.runs import attempts_at, drop_retries, outcome_without_lease
from cronctl.db.session import SqlSession
from cronctl.db.standing import (
    read_failed_runs,
    read_lapsed_triggers,
    read_missed_ticks,
    read_relapses,
    read_unrecorded_gaps,
)
from cronctl.db.tables import job as job_table
from cronctl.db.tables import lease, process, request, run
from cronctl.db.time import now
from cronctl.errors import CronctlError, Refused
from cronctl.history import OwedEffects, PastRun
from cronctl.jobs import Scope
from cronctl.text.words import format_duration, format_time, join_truncated

VERSION_WITHOUT_REQUESTS = "0.1.0"


class RunControl:
    """For one write to one job."""

    def __init__(self, session: SqlSession, job: StoredSchedule) -> None:
        require_revision(session.database, session.connection)
        if job.scope == Scope.BOTH:
            raise Refused(f"{job.name} has the scope both. It runs in every process, with no lease and no record.")
        self._session, self._name = session, job.name
        self._job = job
        self._row = _job_row(session.connection, job.name)
        self._holder = _lease_holder(session.connection, job.name)
        self._is_lease_left_over = self._was_left_by_shutdown()
        if self._is_lease_left_over:
            self._holder = None
        self._waiting = [extra for extra in read_waiting_runs(session.connection) if extra.job == job.name]
        self._request_id: int | None = None  # once a trigger has been applied

    def _was_left_by_shutdown(self) -> bool:
        """A run that is cut off leaves its lease to expire. A lease's owner names its process."""
        cut_off = select(run.c.process).filter_by(job=self._name, fence=self._row.fence, outcome=Outcome.INTERRUPTED)
        process_id = self._session.connection.scalar(cut_off)
        return bool(process_id and self._holder and process_id in self._holder)

    def plan_trigger(self, tick: datetime | None) -> RunPlan:
        connection = self._session.connection
        workers = self._workers()
        if SwitchTimes(connection).off_since(self._name, self._row.flag):
            raise self._refusal(REFUSALS[ClaimVerdict.DISABLED])
        if self._is_lease_left_over:
            raise self._refusal("a shutdown cut its last run off, and that run's lease has yet to expire")
        if self._holder:
            raise self._refusal("it is running now. Wait for that run to end, or stop it with `cronctl cancel`")
        if tick is None:
            tick = owed_tick(connection, self._name)
        elif not attempts_at(connection, self._name, tick):  # one that has failed may be of the schedule before
            check_tick(self._name, self._row.schedule, self._row.timezone, tick, self._session.now)
        lapse = format_duration(TRIGGER_LAPSES)
        notes = [f"It is served by {join_truncated(workers, 3)}. The request lapses if no run starts within {lapse}."]
        change = Change(f"job {self._name}", None, "one extra run")
        if tick:
            change = self._make_up(tick)
        else:
            notes.append("It stands for no tick: `run.tick` is the time of this request.")
        return RunPlan(Plan([change], partial(self._trigger, tick, change), notes), self._triggered_run)

    def _workers(self) -> list[str]:
        if self._job.by_exec:
            raise self._refusal("`cronctl exec` starts it, and no worker knows its command. Call that by hand")
        having = [each for each in read_live_processes(self._session.connection) if self._name in each.jobs]
        enabled = [each for each in having if self._name in each.enabled]
        workers = [each.name for each in enabled if each.declarations is not None]
        if not having:
            raise self._refusal("no live worker serves it. Start one, or use `cronctl run --once` where the source is")
        if not enabled:
            raise self._refusal("the environment of every worker that has it switches it off")
        if not workers:
            raise self._refusal(f"its workers run cronctl {VERSION_WITHOUT_REQUESTS}, which takes no triggers")
        return workers

    def _make_up(self, tick: datetime) -> Change:
        connection = self._session.connection
        attempts = attempts_at(connection, self._name, tick)
        verdict = why_tick_cannot_run(connection, self._row, tick, attempts)
        if verdict is ClaimVerdict.TAKEN:
            raise self._refusal(f"the tick of {format_time(tick)} has done its work already")
        if verdict:
            raise self._refusal(REFUSALS[verdict])
        subject = f"job {self._name}, tick {format_time(tick)}"
        if not attempts:
            return Change(subject, "not run", "run")
        last = attempts[-1]
        outcome = outcome_without_lease(last)
        return Change(subject, outcome, f"run again, as attempt {last.attempt + 1}")

    def _refusal(self, reason: str) -> Refused:
        return Refused(f"{self._name} cannot be triggered: {reason}.")

    def _trigger(self, tick: datetime | None, change: Change, audit: Audit) -> list[str]:
        with self._session.writing(audit) as transaction:
            connection = transaction.connection
            _job_row(connection, self._name, locked=True)  # as every claim does
            actor = connection.scalar(select(request.c.actor).where(IS_WAITING_TRIGGER, request.c.job == self._name))
            if actor:
                raise self._refusal(f"a trigger by {actor} is still waiting. `cronctl cancel` withdraws it")
            started_since = select(run.c.tick, run.c.requested_by).filter_by(job=self._name)
            for started in connection.execute(started_since.where(run.c.fence > self._row.fence)):
                if started.requested_by or started.tick == tick:
                    raise self._refusal("such a run has started since the preview")
            self._request_id = self._request(connection, RequestAction.TRIGGER, audit, tick=tick)
            transaction.record([change])
        return [f"It has been asked for. `cronctl history {self._name}` shows the run."]

    def _request(self, connection: Connection, action: RequestAction, audit: Audit, **details: object) -> int:
        row = {"job": self._name, "action": action, "actor": audit.actor, "requested": now()} | details
        request_id: int = connection.execute(insert(request).values(row).returning(request.c.id)).scalar_one()
        notify_workers(connection)
        return request_id

    def _triggered_run(self) -> PastRun | None:
        with self._session.database.reading() as connection:
            state = select(request.c.fence, request.c.refusal, IS_WAITING_TRIGGER).filter_by(id=self._request_id)
            fence, refusal, is_waiting = connection.execute(state).one()
        if fence:
            return self._ended_run(fence)
        if is_waiting:
            return None
        lapsed = f"no worker could start it within {format_duration(TRIGGER_LAPSES)}"
        raise Refused(f"{self._name} did not run: {refusal or lapsed}.")

    def _ended_run(self, fence: int) -> PastRun | None:
        with self._session.database.reading() as connection:
            found = read_run(connection, self._name, fence)
        if found is None:
            raise CronctlError(f"The record of that run of {self._name} has been deleted.")
        return None if found.outcome == Outcome.RUNNING else found

    def plan_cancel(self) -> RunPlan:
        changes = [Change(f"job {self._name}, {_describe(extra)}", "waiting", "dropped") for extra in self._waiting]
        if not self._holder:
            if not changes:
                raise Refused(f"{self._name} is not running, and no retry or trigger of it is waiting.")
            return RunPlan(Plan(changes, partial(self._cancel, changes)))
        changes.insert(0, Change(f"job {self._name}, run {self._row.fence}", f"running on {self._host()}", "cancelled"))
        notes = [
            "An async job or a command is stopped at once. A sync job goes on until it calls `run.check()`, looks at "
            "`run.lost` or tries to commit. The lease is kept until it has ended, and what it has done stays done.",
            "Later ticks run as usual. `cronctl switch disable` stops those.",
        ]
        return RunPlan(Plan(changes, partial(self._cancel, changes), notes), partial(self._ended_run, self._row.fence))

    def _host(self) -> str:
        if self._holder != self._row.owner:
            raise Refused(f"The lease of {self._name} is held by {self._holder}, which is no run of cronctl's.")
        its_process = select(run.c.process).filter_by(job=self._name, fence=self._row.fence).scalar_subquery()
        holder = self._session.connection.execute(select(process).where(process.c.id == its_process)).first()
        if holder is None:
            return "an unknown process"
        if holder.declarations is None:
            raise Refused(
                f"{self._name} runs on {holder.host}:{holder.pid} with cronctl {VERSION_WITHOUT_REQUESTS}, "
                "which takes no cancels. Restart that process instead."
            )
        return f"{holder.host}:{holder.pid}"

    def _cancel(self, changes: list[Change], audit: Audit) -> list[str]:
        fences = [extra.retry_of for extra in self._waiting if extra.retry_of]
        triggers = [extra.trigger for extra in self._waiting if extra.trigger]
        with self._session.writing(audit) as transaction:
            connection = transaction.connection
            row = _job_row(connection, self._name, locked=True)
            if (row.fence, row.owner) != (self._row.fence, self._row.owner):
                raise Refused(f"A run of {self._name} has ended or started since the preview, so nothing was changed.")
            if self._holder:
                fences.append(row.fence)  # not even if its process dies first
                self._request(connection, RequestAction.CANCEL, audit, fence=row.fence)
            drop_retries(connection, row.name, fences)
            withdrawn = f"it was cancelled by {audit.actor}"
            connection.execute(update(request).where(request.c.id.in_(triggers)).values(refusal=withdrawn))
            transaction.record(changes)
        if not self._holder:
            return []
        return [f"It has been asked to stop. `cronctl history {self._name}` shows `cancelled` once it has."]

    def plan_dismiss(self) -> Plan:
        connection, subject = self._session.connection, f"job {self._name}"
        changes = []
        failed = read_failed_runs(connection).get(self._name)
        if failed:
            changes.append(Change(f"{subject}, run {failed.fence}", failed.outcome, "dismissed"))
        relapses = read_relapses(connection).get(self._name)
        if relapses:
            changes.append(Change(f"{subject}, {relapses.failures} recent runs", Outcome.FAILED, "dismissed"))
        waits_until = self._job.waits_for_clock(self._session.now)
        if waits_until:
            changes.append(Change(f"{subject}, next tick", f"after {format_time(waits_until)}", "after now"))
        unrecorded = read_unrecorded_gaps(connection, self._name)
        missed = read_missed_ticks(connection, unrecorded).get(self._name)
        if missed:
            changes.append(Change(f"{subject}, {missed.words}", Outcome.MISSED, "dismissed"))
        lapsed = read_lapsed_triggers(connection).get(self._name)
        if lapsed:
            changes.append(Change(f"{subject}, trigger of {format_time(lapsed)}", "lapsed", "dismissed"))
        if not changes:
            return no_change(f"{self._name} has no failed run or missed tick to dismiss.")
        notes = ["This runs nothing, and `history` keeps the record."]
        if waits_until:
            notes.append("A tick that ran early, while the clock was ahead, will run again when its time comes.")
        if unrecorded:
            notes.append("No worker will catch that up.")
        if self._waiting:
            notes.append("A retry or a trigger is waiting, and will run all the same. `cronctl cancel` drops it.")
        return Plan(changes, partial(self._dismiss, changes, unrecorded), notes)

    def _dismiss(self, changes: list[Change], unrecorded: list[Gap], audit: Audit) -> list[str]:
        with self._session.writing(audit) as transaction:
            connection = transaction.connection
            row = _job_row(connection, self._name, locked=True)
            if (row.failures, row.last_finished) != (self._row.failures, self._row.last_finished):
                raise Refused(f"A run of {self._name} has ended since the preview, so nothing was changed.")
            if unrecorded:
                self._close_ticks(connection, row, unrecorded)
            values = {"failures": 0, "dismissed": self._session.now}
            if row.owner == self._row.owner and row.owner != self._holder:  # that run was lost
                values["owner"] = None
            if self._job.waits_for_clock(self._session.now):
                rewind(connection, row, self._session.now)
            connection.execute(update(job_table).filter_by(name=self._name).values(values))
            transaction.record(changes)
        return []

    def _close_ticks(self, connection: Connection, row: JobRow, gaps: list[Gap]) -> None:
        """A catch-up would repeat what a person has done by other means."""
        if (row.last_tick, row.since) != (self._row.last_tick, self._row.since):
            raise Refused(f"A tick of {self._name} has been claimed since the preview, so nothing was changed.")
        stretch = gaps[-1].stretch()
        assert stretch
        insert_gaps(self._session.database, connection, [*gaps[:-1], gaps[-1]._replace(ends=stretch.last)])
        connection.execute(update(job_table).filter_by(name=self._name).values(last_tick=stretch.last))


def plan_dismiss_effects(session: SqlSession, lost: Sequence[OwedEffects]) -> Plan:
    changes = {
        each.id: Change(f"job {each.job}, organisation {each.tenant}, {each.day}", each.details(None), "dismissed")
        for each in lost
    }

    def dismiss(audit: Audit) -> list[str]:
        with session.writing(audit) as transaction:
            deleted = delete_effects(transaction.connection, list(changes))
            transaction.record(change for id, change in changes.items() if id in deleted)
        return []

    return Plan(list(changes.values()), dismiss, ["The effects are not run. The audit record keeps their names."])


def _job_row(connection: Connection, name: str, *, locked: bool = False) -> JobRow:
    query = select(job_table).filter_by(name=name)
    if locked:
        query = query.with_for_update(key_share=True)
    return connection.execute(query).one()


def _lease_holder(connection: Connection, name: str) -> str | None:
    owner: str | None = connection.scalar(select(lease.c.owner).where(lease.c.name == name, lease.c.expires > now()))
    return owner


def _describe(extra: ExtraRun) -> str:
    if extra.retry_of:
        return f"retry of run {extra.retry_of}"
    return f"trigger by {extra.requested_by}"
