"""Which declaration a job's row holds: one that a live process has, whichever process booted last.

The stored one holds for as long as any live process declares it, and then the oldest process's takes over. So a release
that boots and is rolled back changes nothing. Only processes with the row's schedule claim, and all obey its flag.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, select, update

from cronctl.db.database import Database
from cronctl.db.failures import NameTaken
from cronctl.db.gaps import INSTANT, Gap, JobRow, SwitchTimes, insert_gaps, unclaimed_by
from cronctl.db.outcomes import GapReason, ProcessKind
from cronctl.db.processes import Declaration, RegisteredProcess, read_live_processes, read_recent_processes
from cronctl.db.runs import attempts_at
from cronctl.db.tables import job
from cronctl.db.time import read_now
from cronctl.history import GRACE
from cronctl.schedule import load_zone, parse
from cronctl.schedule.handover import Mishap, ZonedSchedule, next_mishap
from cronctl.text.words import join_truncated

DECLARED = ("scope", "flag", "lane", "schedule", "timezone", "spread", "timeout")


@dataclass(frozen=True, kw_only=True)
class JobRecord:
    name: str
    kind: ProcessKind
    scope: str
    flag: str | None
    lane: str
    schedule: str | None
    timezone: str
    spread: int
    timeout: float | None
    disabled_by_environment: bool
    module: str

    @property
    def row(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "module"}

    @property
    def declaration(self) -> Declaration:
        return {name: getattr(self, name) for name in DECLARED}


def read_job_rows(connection: Connection, names: Collection[str]) -> list[JobRow]:
    """Sending thousands of names takes longer than reading the whole table."""
    wanted = set(names)
    return [row for row in connection.execute(select(job).order_by(job.c.name)) if row.name in wanted]


def differences(row: JobRow, declaration: Declaration) -> dict[str, Any]:
    stored = row._mapping
    return {name: declaration[name] for name in DECLARED if declaration[name] != stored[name]}


def is_rescheduled(changes: Collection[str]) -> bool:
    return "schedule" in changes or "timezone" in changes


def disputed_jobs(database: Database, records: Mapping[str, JobRecord]) -> list[str]:
    """Those of a process's jobs whose row holds another declaration than its own."""
    with database.glance() as connection:
        rows = connection.execute(select(job.c.name, *job.c[DECLARED])).all()
    return [row.name for row in rows if row.name in records and differences(row, vars(records[row.name]))]


def hand_over(database: Database, names: Collection[str]) -> list[str]:
    """For when the process that held these jobs may have gone. Returns warnings for the log."""
    with database.transaction() as connection:
        return LiveReleases(database, connection, read_now(connection)).settle(names)


class LiveReleases:
    """The live processes, within one transaction."""

    def __init__(self, database: Database, connection: Connection, moment: datetime) -> None:
        self._database, self._connection, self._moment = database, connection, moment
        self._live = read_live_processes(connection)

    def admit(self, process_id: str) -> list[str]:
        """Brings the rows in line for a process that has just registered. Returns warnings for its log."""
        booting = next((each for each in self._live if each.id == process_id), None)
        if booting is None or booting.declarations is None:  # it registers again, after a long silence
            return []
        others = [each for each in self._live if each is not booting]
        for other in others:
            _refuse_other_application(booting, other)
        warnings = self.settle(booting.jobs)
        enabled_elsewhere = {name for other in others for name in other.enabled}
        for row in read_job_rows(self._connection, booting.jobs):
            is_off = row.name not in booting.enabled
            if row.disabled_by_environment != is_off:
                changes = {"disabled_by_environment": is_off}
                self._change(row.name, changes, starts_afresh=row.name not in enabled_elsewhere)
            settled = max(row.since, row.last_tick or row.since)
            if settled > self._moment + GRACE and row.scope != "both":
                warnings.append(
                    f"{row.name} cannot run before {settled.isoformat()}: the database's clock was set back"
                )
            declared = booting.declarations[row.name]
            if row.scope != "both" and is_rescheduled(differences(row, declared)):
                warnings.append(_waiting_warning(row, declared, self._moment))
        return warnings

    def settle(self, names: Collection[str]) -> list[str]:
        warnings = []
        for row in read_job_rows(self._connection, names):
            changes = self._changes(row)
            if changes:
                warnings += self._change(row.name, changes, starts_afresh=is_rescheduled(changes))
        return warnings

    def _changes(self, row: JobRow) -> dict[str, Any]:
        serving = [each for each in self._live if row.name in each.jobs]
        choices = []
        for each in [each for each in serving if row.name in each.enabled] or serving:
            if each.declarations is None:
                return {}
            choices.append(differences(row, each.declarations[row.name]))
        changes = min(choices, key=lambda choice: (bool(choice), is_rescheduled(choice)), default={})
        if serving and row.kind != ProcessKind.SCHEDULER:
            changes["kind"] = ProcessKind.SCHEDULER
        return changes

    def _change(self, name: str, changes: Mapping[str, Any], *, starts_afresh: bool) -> list[str]:
        return _change_row(self._database, self._connection, name, changes, self._moment, starts_afresh=starts_afresh)


def declare_command(database: Database, connection: Connection, declared: JobRecord, moment: datetime) -> list[str]:
    """The latest `exec` with a schedule defines its job. One without takes nothing away."""
    row = connection.execute(select(job).where(job.c.name == declared.name)).one()
    changes = differences(row, declared.declaration)
    if row.kind == ProcessKind.SCHEDULER:
        if not declared.schedule and "flag" not in changes:  # a call by hand, which only takes the lease
            return []
        _refuse_scheduler_job(connection, declared.name)
        changes["kind"] = ProcessKind.EXEC
    elif not declared.schedule:
        if row.schedule:
            return []
        changes = {name: value for name, value in changes.items() if value is not None}
    if row.disabled_by_environment:
        changes["disabled_by_environment"] = False
    if not changes:
        return []
    return _change_row(database, connection, row.name, changes, moment, starts_afresh=is_rescheduled(changes))


def _refuse_scheduler_job(connection: Connection, name: str) -> None:
    """It stays a scheduler's until every process that had it has gone, and one has booted without it."""
    schedulers = read_recent_processes(connection)
    having = [each for each in schedulers if name in each.code]
    if having and (having[-1] is schedulers[-1] or any(each.is_live for each in having)):
        raise NameTaken(
            f"{name} did not run: it is a job of cronctl's scheduler, and this call would redefine it.\n"
            "Give the command a name of its own. `cronctl trigger` runs the scheduler's job."
        )


def _change_row(
    database: Database,
    connection: Connection,
    name: str,
    changes: Mapping[str, Any],
    moment: datetime,
    *,
    starts_afresh: bool,
) -> list[str]:
    """A job that starts afresh runs no tick from before now, so those that are still open are recorded."""
    this_job = job.c.name == name
    row = connection.execute(select(job).where(this_job).with_for_update(key_share=True)).one()
    if all(getattr(row, column) == value for column, value in changes.items()):  # another process was quicker
        return []
    if not starts_afresh:
        connection.execute(update(job).where(this_job).values(changes))
        return []
    switches = SwitchTimes(connection)
    gaps = unclaimed_by(row, moment, switches)
    warnings = list(filter(None, map(Gap.warning, gaps)))
    values = {**changes, "since": max(moment, row.since)}
    declared = row._asdict() | values
    mishap = _mishap(row, declared, moment)
    if is_rescheduled(changes):
        values["doubled_tick"] = None
    if mishap and mishap.doubles and _has_had_its_run(connection, mishap, row, moment):
        tick = _next_tick(declared, moment)
        values["doubled_tick"] = tick
        warnings.append(
            f"{_rescheduling(row, declared)}. That {mishap.unit} has had its run, so the new tick"
            f" {tick.isoformat()} is skipped. Once it has passed, `cronctl trigger --tick` runs it all the same"
        )
    elif mishap and not mishap.doubles and _has_lost_a_tick(mishap, row, moment):
        warnings.append(
            f"{_rescheduling(row, declared)}, and so {mishap.effect}: the new tick {mishap.after.isoformat()} has"
            f" passed, and the old tick {mishap.before.isoformat()} will not run"
        )
        if not row.disabled_by_environment and not switches.off_since(name, row.flag):
            tick = mishap.after.astimezone(UTC)
            schedule, zone = declared["schedule"], declared["timezone"]
            gaps.append(Gap(name, tick, tick - INSTANT, GapReason.RESCHEDULED, schedule, zone, row.fence))
    insert_gaps(database, connection, gaps)
    connection.execute(update(job).where(this_job).values(values))
    return warnings


def _mishap(row: JobRow, declared: Declaration, moment: datetime) -> Mishap | None:
    """None for `exec`, which declares a schedule only when it is called to run a tick of it."""
    is_command = declared.get("kind") == ProcessKind.EXEC
    if is_command or not row.schedule or not declared["schedule"] or row.scope == "both":
        return None
    old = ZonedSchedule(parse(row.schedule), load_zone(row.timezone))
    new = ZonedSchedule(parse(declared["schedule"]), load_zone(declared["timezone"]))
    return next_mishap(old, new, moment.timestamp(), row.doubled_tick and row.doubled_tick.timestamp())


def _has_had_its_run(connection: Connection, mishap: Mishap, row: JobRow, moment: datetime) -> bool:
    """One that failed counts, since it may have paid. So does the one for which an earlier change skipped a tick."""
    if row.doubled_tick and mishap.after <= min(row.doubled_tick, moment):
        return True
    return bool(attempts_at(connection, row.name, mishap.after))


def _next_tick(declared: Declaration, moment: datetime) -> datetime:
    zone = load_zone(declared["timezone"])
    tick = parse(declared["schedule"]).next_tick(moment.timestamp(), zone)  # a rare job has no spread
    assert tick  # a schedule that never fires doubles nothing
    return datetime.fromtimestamp(tick, zone)


def _has_lost_a_tick(mishap: Mishap, row: JobRow, moment: datetime) -> bool:
    """A job that is younger than the new tick, and has never run, still loses the old tick that it waited for."""
    return mishap.after <= moment and (row.since <= mishap.after or row.last_tick is None)


def _rescheduling(row: JobRow, declared: Declaration) -> str:
    return (
        f"{row.name} moves from `{row.schedule}` ({row.timezone}) to `{declared['schedule']}` ({declared['timezone']})"
    )


def _waiting_warning(row: JobRow, declared: Declaration, moment: datetime) -> str:
    warning = f"{_rescheduling(row, declared)} once the processes with the old schedule have gone"
    mishap = _mishap(row, declared, moment)
    if mishap:
        effect = mishap.effect_on_cronctl
        warning += f". If that is between {mishap.after.isoformat()} and {mishap.before.isoformat()}, it {effect}"
    return warning


def _refuse_other_application(booting: RegisteredProcess, other: RegisteredProcess) -> None:
    own, theirs = booting.declarations or {}, other.declarations or {}
    shared = sorted(name for name in own.keys() & theirs.keys() if own[name]["scope"] != "both")
    if not shared:
        return
    if booting.application and other.application:
        if booting.application == other.application:
            return
        whose = f"the application {other.application}"
    elif _share_code(booting.modules or set(), other.modules or set()):
        return
    else:
        whose = f"another application, in {join_truncated(sorted(other.modules or ()), 3)}"
    raise NameTaken(
        f"The process {other.name} already runs {join_truncated(shared)} on this database, for {whose}.\n"
        "They would take each other's ticks. Give each job its own `name=`, or each application its own schema.\n"
        "If it is one application whose package was renamed, stop the old release first."
    )


def _share_code(own: set[str], theirs: set[str]) -> bool:
    """shop.jobs goes with shop.billing, with a bare jobs and with __main__, and not with crm.jobs."""
    if "__main__" in own | theirs:
        return True
    return any(
        one.partition(".")[0] == other.partition(".")[0] or one.endswith(f".{other}") or other.endswith(f".{one}")
        for one in own
        for other in theirs
    )
