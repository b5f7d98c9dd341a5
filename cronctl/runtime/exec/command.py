"""`cronctl exec`: one run of any command, as a job of the scheduler's."""

import asyncio
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from time import monotonic
from typing import NamedTuple

from cronctl.config import Config
from cronctl.db.database import Database
from cronctl.db.outcomes import Outcome, ProcessKind
from cronctl.db.registry import stored_flag
from cronctl.db.runs import any_succeeded, read_attempts, was_skipped_in_vain
from cronctl.errors import CronctlError, Refused
from cronctl.runtime.declaration import JobDeclaration
from cronctl.runtime.exec.child import Child
from cronctl.runtime.exec.claiming import TickFailed, skip_command, start_command
from cronctl.runtime.exec.supervisor import Supervisor
from cronctl.runtime.loaded_job import LoadedJob
from cronctl.runtime.observer import RunResult
from cronctl.runtime.once import Skipped, Start, run_once
from cronctl.runtime.process import open_scheduler_database

MAX_TICK_DISTANCE = 60
TICK_FAILED, TIMED_OUT, LEASE_LOST = 1, 124, 125


class CommandResult(NamedTuple):
    status: int  # a code, or minus a signal
    error: str | None = None  # only what the command cannot have said itself
    skip: str | None = None


def run_command(
    declaration: JobDeclaration, child: Child, config: Config, database_option: str | None, retries: int
) -> CommandResult:
    """Raises CronctlError only if the command has not run."""
    supervisor = Supervisor(child)
    job = LoadedJob.load(declaration, supervisor)
    with closing(open_scheduler_database(database_option, config)) as database:
        if not declaration.schedule and not declaration.flag:  # a call by hand obeys the crontab line's flag
            job = replace(job, declaration=replace(declaration, flag=stored_flag(database, job.name)))
        try:
            result = asyncio.run(_run(job, supervisor, config, database, child.created, retries))
            return _command_result(job, supervisor, result)
        except Skipped as skipped:
            return CommandResult(0, skip=str(skipped))
        except TickFailed as failed:
            return CommandResult(TICK_FAILED, str(failed))
        except asyncio.CancelledError:
            if supervisor.status is None:
                raise
            return CommandResult(supervisor.status)


def _why_listed(job: LoadedJob, config: Config, database: Database) -> str | None:
    """Where the application's list has its flag. A list that cannot be read raises, so the command does not run."""
    setting, flag = config.switches.setting, job.declaration.flag
    if setting is None or flag is None:
        return None
    from cronctl.backends.setting_list import SettingList
    from cronctl.db.session import SqlSession

    with database.reading() as connection:
        flags = SettingList(SqlSession(database, connection, SettingList.tables), setting)
        try:
            is_off = flags.lists(flag)
        except Refused as error:  # its exit code would pass for the command's own
            raise CronctlError(f"{job.name} did not run. {error}") from None
    if not is_off:
        return None
    return f"{flag} is off in {flags.traits.title}"


async def _run(
    job: LoadedJob, supervisor: Supervisor, config: Config, database: Database, called: float, retries: int
) -> RunResult:
    """The tick is the one nearest to the call, so that a slow start or connection does not take the next."""

    def tick_of_call(now: float) -> int:
        called_at = now - (monotonic() - called)
        try:
            return _nearest_tick(job, called_at)
        except CronctlError:
            unfinished = retries and _unfinished_tick(job, database, called_at)
            if not unfinished:
                raise
            return unfinished

    choose_tick = tick_of_call if job.schedule else None
    start: Start = partial(start_command, retries=retries)
    reason = _why_listed(job, config, database)
    if reason:
        start = partial(skip_command, reason=reason)
    running = asyncio.create_task(
        run_once(job, config, database, kind=ProcessKind.EXEC, choose_tick=choose_tick, start=start)
    )
    supervisor.listen(cancel=running.cancel)
    return await running


def _unfinished_tick(job: LoadedJob, database: Database, now: float) -> int | None:
    """The latest tick, if it was called for and has not done its work. A long command's retry comes long after it."""
    assert job.schedule
    tick = job.schedule.previous_tick(now, job.zone)
    attempts = read_attempts(database, job.name, tick) if tick else []
    if attempts and not any_succeeded(attempts):
        return tick
    if tick and was_skipped_in_vain(database, job.name, datetime.fromtimestamp(tick, UTC)):
        return tick
    return None


def _nearest_tick(job: LoadedJob, now: float) -> int:
    assert job.schedule
    tick = job.schedule.nearest_tick(now, job.zone)
    if tick is not None and abs(tick - now) <= MAX_TICK_DISTANCE:
        return tick
    declared = job.declaration
    present = datetime.fromtimestamp(int(now), job.zone).isoformat()
    nearest = ""
    if tick is not None:
        nearest = f"The nearest is {datetime.fromtimestamp(tick, job.zone).isoformat()}. "
    raise CronctlError(
        f"{job.name} did not run: `{declared.schedule}` in {declared.timezone} has no tick within "
        f"{MAX_TICK_DISTANCE} s of the database's time, {present}.\n"
        f"{nearest}Check --tz, or leave --schedule out to run it now."
    )


def _command_result(job: LoadedJob, supervisor: Supervisor, result: RunResult) -> CommandResult:
    if result.outcome is Outcome.TIMED_OUT:
        return CommandResult(TIMED_OUT, f"{job.name} was ended at its timeout of {job.declaration.timeout:g} s.")
    if result.outcome is Outcome.LOST:
        return CommandResult(LEASE_LOST, f"{job.name} lost its lease. {result.error}")
    if result.outcome is Outcome.CANCELLED:
        return CommandResult(LEASE_LOST, f"{job.name} did not finish. {result.error}")
    if supervisor.status is None:
        return CommandResult(LEASE_LOST, f"{job.name} could not be supervised: {result.error}")
    if supervisor.start_error:
        return CommandResult(supervisor.status, f"{supervisor.start_error}.")
    return CommandResult(supervisor.status)
