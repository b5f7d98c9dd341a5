"""The tables that `cronctl db upgrade` creates: the scheduler's jobs, runs and processes, switches, and the audit."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

from sqlalchemy import Connection, case, func, select, tuple_

from cronctl.audit import Audit, AuditRecord
from cronctl.backends.protocol import AnyJob, NoStore, Plan, RunPlan, SwitchTraits, combine
from cronctl.backends.snapshot import LatestRun, Part, Snapshot, StoredProcess, StoredSchedule, Switch, SwitchKey
from cronctl.backends.switching import ACTIONS, SwitchRequest
from cronctl.backends.target import Target
from cronctl.db.audit import AuditedTransaction, read_latest_of_each_subject, read_records
from cronctl.db.database import advisory_lock
from cronctl.db.outcomes import ProcessKind
from cronctl.db.session import SqlSession
from cronctl.db.tables import SWITCH_HOLDS
from cronctl.db.tables import audit as audit_table
from cronctl.db.tables import gap as gap_table
from cronctl.db.tables import job as job_table
from cronctl.db.tables import process as process_table
from cronctl.db.tables import run as run_table
from cronctl.db.tables import switch as switch_table
from cronctl.db.time import read_now
from cronctl.errors import Refused
from cronctl.schedulers import CRONCTL

if TYPE_CHECKING:
    from cronctl.backends.cronctl_runs import RunControl
    from cronctl.history import History, OwedEffects, PastRun, RunFilter

MAX_PROCESSES = 1000  # a crash loop leaves a row each time
SWITCH_LOCK = int.from_bytes(b"cronswch")
HOW_TO_NAME_THE_LIST = (
    "If the application keeps its own list, give its table and key as `switches.setting` in cronctl.yaml, such as\n"
    "  switches: {setting: {table: setting, key: disabledProcess}}\n"
    "With --source, the cronctl.yaml that counts is the one at or above that folder."
)


class CronctlTables:
    name = "table"
    tables = (
        job_table.name,
        run_table.name,
        switch_table.name,
        audit_table.name,
        gap_table.name,
    )

    def __init__(self, session: SqlSession) -> None:
        self.session = session
        self.is_set_up = session.has_table(switch_table.name)
        self._has_revision_3 = session.has_table(gap_table.name)  # with gaps, requests, effects and ends
        self.traits = SwitchTraits(
            title="cronctl's table",
            kinds=("flag", "job"),
            read_inline=False,
            why_unread="does not run on cronctl's scheduler, and does not read cronctl's table",
            if_unread=HOW_TO_NAME_THE_LIST,
            takes_hold=1,  # a claim that began just before the write
            can_end=self._has_revision_3,
        )

    @classmethod
    def find(cls, target: Target) -> Self | None:
        """Also before its tables exist: it is where switches go by default, and it says how to create them."""
        if target.sql is None:
            return None
        return cls(target.sql)

    def owns(self, job: AnyJob) -> bool:
        return job.scheduler == CRONCTL.name

    def snapshot(self, parts: Part = Part.ALL) -> Snapshot:
        """An operator of an application's own tables may have no grant here, so schedules and switches are optional.

        Runs and processes are not: whoever asks for those is judging the scheduler.
        """
        session = self.session
        at = session.now
        schedules = switches = runs = processes = effects = None
        judges_scheduler = bool(parts & (Part.RUNS | Part.PROCESSES))
        if session.has_table(job_table.name) and (judges_scheduler or session.can_read(job_table.name)):
            if parts & (Part.SCHEDULES | Part.RUNS):
                rows = self._read_jobs(with_errors=Part.RUNS in parts)
                if Part.SCHEDULES in parts:
                    schedules = [_schedule(row) for row in rows]
                if Part.RUNS in parts:
                    runs = self._with_lost_work([_latest_run(row) for row in rows])
                    effects = self._read_effects()
            if Part.PROCESSES in parts:
                processes = self._read_processes()
                if schedules and self._has_revision_3:
                    schedules = self._with_disagreements(schedules)
        if Part.SWITCHES in parts and session.can_read(switch_table.name):
            switches = self._switches
        return Snapshot(at, schedules=schedules, switches=switches, runs=runs, processes=processes, effects=effects)

    def _read_effects(self) -> "list[OwedEffects]":
        from cronctl.db.effects import read_owed_effects

        if not self._has_revision_3:
            return []
        return read_owed_effects(self.session.connection)

    def _read_jobs(self, *, with_errors: bool) -> list[dict[str, Any]]:
        job, run = job_table.c, run_table.c
        added_in_0003 = ("dismissed", "doubled_tick")
        columns = [column for column in job if self._has_revision_3 or column.name not in added_in_0003]
        query = select(*columns).order_by(job.name)
        if with_errors:
            last_finished_fence = job.fence - case((job.owner.is_(None), 0), else_=1)
            error = select(run.error).where(run.job == job.name, run.fence == last_finished_fence).scalar_subquery()
            query = query.add_columns(case((job.failures > 0, error)).label("error"))
        result = self.session.connection.execute(query)
        names = list(result.keys())
        return [dict(zip(names, row, strict=True)) for row in result]

    def _with_lost_work(self, runs: list[LatestRun]) -> list[LatestRun]:
        from cronctl.db.standing import read_failed_runs, read_lapsed_triggers, read_missed_ticks, read_relapses

        if not self._has_revision_3:
            return runs
        failed_runs, missed = read_failed_runs(self.session.connection), read_missed_ticks(self.session.connection)
        relapses = read_relapses(self.session.connection)
        lapsed = read_lapsed_triggers(self.session.connection)
        detailed = []
        for run in runs:
            failed = failed_runs.get(run.job)
            if failed:
                run = run._replace(
                    failed=failed, outcome=failed.outcome, error=failed.error, failures=run.failures or 1
                )
            detailed.append(
                run._replace(
                    missed=missed.get(run.job), lapsed_trigger=lapsed.get(run.job), relapses=relapses.get(run.job)
                )
            )
        return detailed

    def _with_disagreements(self, schedules: list[StoredSchedule]) -> list[StoredSchedule]:
        from cronctl.db.processes import read_live_processes

        registered = {stored.name: (stored.cron, stored.timezone, stored.flag) for stored in schedules}
        disagreements = defaultdict(list)
        for process in read_live_processes(self.session.connection):
            for name, own in (process.declarations or {}).items():
                cron, zone, flag = own["schedule"], own["timezone"], own["flag"]
                if registered.get(name) != (cron, zone, flag):
                    disagreements[name].append(f"{process.name} has `{cron}` ({zone}), flag {flag or 'none'}")
        return [stored._replace(disagreements=tuple(disagreements[stored.name])) for stored in schedules]

    def _read_processes(self) -> list[StoredProcess]:
        """The schedulers that never stopped in good order, and the last one that did. Oldest first."""
        process = process_table.c
        is_scheduler = process.kind == ProcessKind.SCHEDULER
        last_stop = select(func.max(process.stopped)).where(is_scheduler).correlate(None).scalar_subquery()
        columns = [process[name] for name in StoredProcess._fields if self._has_revision_3 or name != "failing"]
        query = (
            select(*columns)
            .where(is_scheduler, process.stopped.is_(None) | (process.stopped == last_stop))
            .order_by(process.seen.desc())
            .limit(MAX_PROCESSES)
        )
        found = [StoredProcess(*row) for row in self.session.connection.execute(query)]
        return sorted(found, key=lambda stored: stored.started)

    @cached_property
    def _switches(self) -> list[Switch]:
        return self._read_switches(self.session.connection)

    def _read_switches(self, connection: Connection) -> list[Switch]:
        switch = switch_table.c
        query = select(*switch["kind", "name", "disabled_at", "disabled_by", "reason", "review_at"])
        if self._has_revision_3:
            query = query.add_columns(switch.ends_at).where(SWITCH_HOLDS)
        rows = connection.execute(query.order_by(switch.kind, switch.name))
        return [Switch(SwitchKey(kind, name, self.name), *details) for kind, name, *details in rows]

    def check_switches(self, flags: Collection[str], *, may_create: bool = False) -> None:
        if not self.is_set_up:
            raise NoStore(
                f"{self.session.database.name} has no table {switch_table.name}.",
                "For jobs on cronctl's scheduler, create the table with `cronctl db upgrade`.",
                if_flagged=HOW_TO_NAME_THE_LIST,
            )
        if not self.session.can_read(switch_table.name):
            self._read_switches(self.session.connection)  # fails, naming the grant that is missing

    def plan_switch(self, request: SwitchRequest) -> Plan:
        changes = request.changes(self._switches)
        notes = []
        if request.ends_at:
            self._check_processes_can_end_it()
        if not request.off:
            from cronctl.backends.cronctl_resume import resume_notes

            notes = resume_notes(self.session, list(changes))
        return Plan(list(changes.values()), partial(self._switch, request, self._switches), notes)

    def _check_processes_can_end_it(self) -> None:
        from cronctl.db.processes import read_live_processes

        old = [live.name for live in read_live_processes(self.session.connection) if live.declarations is None]
        if old:
            raise Refused(f"{old[0]} runs cronctl 0.1.0, which would keep the job off for good. Use --review-in.")

    def _switch(self, request: SwitchRequest, previewed: list[Switch], audit: Audit) -> list[str]:
        with self.session.writing(audit) as transaction:
            connection = transaction.connection
            advisory_lock(connection, SWITCH_LOCK)
            changes = request.changes_since(previewed, self._read_switches(connection))
            if not changes:
                return []
            keys = list(changes)
            is_changed = tuple_(switch_table.c.kind, switch_table.c.name).in_([(key.kind, key.name) for key in keys])
            if not request.off:
                from cronctl.backends.cronctl_resume import resume

                resume(self.session.database, connection, keys)
            connection.execute(switch_table.delete().where(is_changed))
            if request.off:
                _insert_switches(connection, keys, audit, request)
            transaction.record(changes.values())
        return ["It takes effect from the next tick."]

    def writing(self, audit: Audit) -> AbstractContextManager[AuditedTransaction]:
        return self.session.writing(audit)

    def plan_trigger(self, job: StoredSchedule, tick: datetime | None) -> RunPlan:
        return self._control(job).plan_trigger(tick)

    def plan_cancel(self, job: StoredSchedule) -> RunPlan:
        return self._control(job).plan_cancel()

    def plan_dismiss(self, job: StoredSchedule) -> Plan:
        from cronctl.backends.cronctl_runs import plan_dismiss_effects

        lost = [each for each in self._read_effects() if each.job == job.name and not each.is_under_way]
        if not lost:
            return self._control(job).plan_dismiss()
        plans = [plan_dismiss_effects(self.session, lost)]
        if job.since:  # a pass that has only been replayed is not registered, and has no runs
            plans.insert(0, self._control(job).plan_dismiss())
        return combine([plan for plan in plans if plan.changes])

    def _control(self, job: StoredSchedule) -> "RunControl":
        from cronctl.backends.cronctl_runs import RunControl

        return RunControl(self.session, job)

    def history(self, wanted: "RunFilter") -> "History | None":
        from cronctl.db.history import read_history

        if not self.session.has_table(run_table.name):
            return None
        return read_history(self.session.connection, wanted, has_gaps=self._has_revision_3)

    def last_runs(self, names: Sequence[str], limit: int) -> "list[PastRun] | None":
        from cronctl.db.history import read_records_of
        from cronctl.history import RunFilter

        if not self.session.has_table(run_table.name):
            return None
        connection, has_gaps = self.session.connection, self._has_revision_3
        filters = [RunFilter(name, limit=limit) for name in names]
        return [run for wanted in filters for run in read_records_of(connection, wanted, has_gaps=has_gaps)]

    @cached_property
    def switch_records(self) -> list[AuditRecord] | None:
        return shared_records(self.session, self.session.connection)

    def audit_records(self, *, since: datetime | None, subject: str | None, limit: int) -> list[AuditRecord] | None:
        if not self.session.has_table(audit_table.name):
            return None
        return read_records(self.session.connection, since=since, subject=subject, limit=limit)


def shared_records(session: SqlSession, connection: Connection) -> list[AuditRecord] | None:
    if not session.can_read(audit_table.name):
        return None
    return read_latest_of_each_subject(connection, ACTIONS)


def _schedule(row: dict[str, Any]) -> StoredSchedule:
    return StoredSchedule(
        name=row["name"],
        scheduler=CRONCTL.name,
        cron=row["schedule"],
        timezone=row["timezone"],
        lane=row["lane"],
        last_tick=row["last_tick"],
        since=row["since"],
        spread_seconds=row["spread"],
        scope=row["scope"],
        flag=row["flag"],
        timeout_seconds=row["timeout"],
        by_exec=row["kind"] == ProcessKind.EXEC,
        disabled_by_environment=row["disabled_by_environment"],
        lease_owner=row["owner"],
    )


def _latest_run(row: dict[str, Any]) -> LatestRun:
    return LatestRun(
        row["name"],
        row["last_outcome"],
        row["last_finished"],
        row["failures"],
        row["error"],
        dismissed=row.get("dismissed"),
    )


def _insert_switches(connection: Connection, keys: Sequence[SwitchKey], audit: Audit, request: SwitchRequest) -> None:
    details = {
        "disabled_at": read_now(connection),
        "disabled_by": audit.actor,
        "reason": audit.reason,
        "review_at": request.review_at,
    }
    if request.ends_at:  # revision 0002 has no such column
        details["ends_at"] = request.ends_at
    connection.execute(switch_table.insert().values([{"kind": key.kind, "name": key.name, **details} for key in keys]))
