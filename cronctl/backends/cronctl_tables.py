"""The tables that `cronctl db upgrade` creates: the scheduler's jobs, runs and processes, switches, and the audit."""

from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

from sqlalchemy import Connection, case, func, select, tuple_

from cronctl.audit import Audit, AuditRecord
from cronctl.backends.protocol import Plan, RunPlan, SwitchTraits, combine
from cronctl.backends.snapshot import LatestRun, Part, Snapshot, StoredProcess, StoredSchedule, Switch, SwitchKey
from cronctl.backends.switching import SwitchRequest
from cronctl.backends.target import Target
from cronctl.db.audit import read_records
from cronctl.db.database import advisory_lock
from cronctl.db.failures import DatabaseError
from cronctl.db.outcomes import ProcessKind
from cronctl.db.session import SqlSession
from cronctl.db.tables import SWITCH_HOLDS
from cronctl.db.tables import audit as audit_table
from cronctl.db.tables import effect as effect_table
from cronctl.db.tables import gap as gap_table
from cronctl.db.tables import job as job_table
from cronctl.db.tables import process as process_table
from cronctl.db.tables import request as request_table
from cronctl.db.tables import run as run_table
from cronctl.db.tables import switch as switch_table
from cronctl.db.time import read_now
from cronctl.errors import Refused
from cronctl.jobs import Job, Scope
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
        effect_table.name,
        gap_table.name,
        request_table.name,
    )

    def __init__(self, session: SqlSession) -> None:
        self.session = session
        self.is_set_up = session.has_table(switch_table.name)
        self._accounts_for_ticks = session.has_table(gap_table.name)  # from revision 0003
        self.traits = SwitchTraits(
            title="cronctl's table",
            kinds=("flag", "job"),
            read_inline=False,
            why_unread="does not run on cronctl's scheduler, and does not read cronctl's table",
            if_unread=HOW_TO_NAME_THE_LIST,
            takes_hold=1,  # a claim that began just before the write
            can_end=self._accounts_for_ticks,
        )

    @classmethod
    def find(cls, target: Target) -> Self | None:
        """Also before its tables exist: it is where switches go by default, and it says how to create them."""
        if target.sql is None:
            return None
        return cls(target.sql)

    def owns(self, job: Job) -> bool:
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
                if schedules and self._accounts_for_ticks:
                    schedules = self._with_disagreements(schedules)
        if Part.SWITCHES in parts and session.can_read(switch_table.name):
            switches = self._switches
        return Snapshot(at, schedules=schedules, switches=switches, runs=runs, processes=processes, effects=effects)

    def _read_effects(self) -> "list[OwedEffects]":
        from cronctl.db.effects import read_owed_effects

        if not self.session.has_table(effect_table.name):
            return []
        return read_owed_effects(self.session.connection)

    def _read_jobs(self, *, with_errors: bool) -> list[dict[str, Any]]:
        job, run = job_table.c, run_table.c
        added_in_0003 = ("dismissed", "doubled_tick")
        columns = [column for column in job if self._accounts_for_ticks or column.name not in added_in_0003]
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

        if not self._accounts_for_ticks:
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
        from cronctl.db.declarations import read_live_processes

        live = read_live_processes(self.session.connection)
        detailed = []
        for stored in schedules:
            disagreements = []
            for process in live:
                own = (process.declarations or {}).get(stored.name)
                if own and (own["schedule"], own["timezone"], own["flag"]) != (
                    stored.cron,
                    stored.timezone,
                    stored.flag,
                ):
                    flag = own["flag"] or "none"
                    disagreements.append(f"{process.name} has `{own['schedule']}` ({own['timezone']}), flag {flag}")
            detailed.append(stored._replace(disagreements=tuple(disagreements)))
        return detailed

    def _read_processes(self) -> list[StoredProcess]:
        """The schedulers that never stopped in good order, and the last one that did. Oldest first."""
        process = process_table.c
        is_scheduler = process.kind == ProcessKind.SCHEDULER
        last_stop = select(func.max(process.stopped)).where(is_scheduler).correlate(None).scalar_subquery()
        columns = [process[name] for name in StoredProcess._fields if self._accounts_for_ticks or name != "failing"]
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
        if self.traits.can_end:
            query = query.add_columns(switch.ends_at).where(SWITCH_HOLDS)
        rows = connection.execute(query.order_by(switch.kind, switch.name))
        return [Switch(SwitchKey(kind, name, self.name), *details) for kind, name, *details in rows]

    def check_switches(self, flags: Collection[str], *, may_create: bool = False) -> None:
        if not self.is_set_up:
            raise DatabaseError(
                f"{self.session.database.name} has no table {switch_table.name}.\n{HOW_TO_NAME_THE_LIST}\n"
                "For jobs on cronctl's scheduler, create the table with `cronctl db upgrade`."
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
        from cronctl.db.declarations import read_live_processes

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
        return ["It takes effect from the next tick, and within 5 s for jobs of scope `both`."]

    def plan_trigger(self, job: StoredSchedule, tick: datetime | None) -> RunPlan:
        return self._control(job).plan_trigger(tick)

    def plan_cancel(self, job: StoredSchedule) -> RunPlan:
        return self._control(job).plan_cancel()

    def plan_dismiss(self, job: StoredSchedule) -> Plan:
        from cronctl.backends.cronctl_effects import plan_dismiss_effects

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
        return read_history(self.session.connection, wanted, has_gaps=self._accounts_for_ticks)

    def last_runs(self, job: Job, limit: int) -> "list[PastRun] | None":
        from cronctl.db.history import read_records_of
        from cronctl.history import RunFilter

        if not self.session.has_table(run_table.name) or not self.owns(job) or job.scope == Scope.BOTH:
            return None
        runs = []
        for name in job.run_time_names:
            runs += read_records_of(
                self.session.connection, RunFilter(name, limit=limit), has_gaps=self._accounts_for_ticks
            )
        return runs

    def audit_records(self, *, since: datetime | None, subject: str | None, limit: int) -> list[AuditRecord] | None:
        if not self.session.has_table(audit_table.name):
            return None
        return read_records(self.session.connection, since=since, subject=subject, limit=limit)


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
