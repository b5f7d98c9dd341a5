"""`cronctl exec`: one run of any command, as a job of the scheduler's."""

import asyncio
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from time import monotonic
from typing import NamedTuple

from cronctl.config import Config
from cronctl.db.database import Database
from cronctl.db.outcomes import Outcome, ProcessKind
from cronctl.db.registry import stored_flag
from cronctl.db.runs import any_succeeded, read_attempts, was_skipped_in_vain
from cronctl.errors import CronctlError, Refused
from cronctl.runtime.declaration import JobDeclaration
from cronctl.runtime.engine import RunEngine
from cronctl.runtime.exec.child import Child
from cronctl.runtime.exec.claiming import TickFailed, skip_command, start_command
from cronctl.runtime.exec.supervisor import Supervisor
from cronctl.runtime.loaded_job import LoadedJob
from cronctl.runtime.observer import RunResult
from cronctl.runtime.once import Skipped, run_once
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
    reason = _why_listed(job, config, database)

    async def start(engine: RunEngine, job: LoadedJob) -> int:
        tick = _tick_of_call(job, database, engine.process.clock.now() - (monotonic() - called), retries)
        if reason:
            await skip_command(engine, job, tick, reason)
        return await start_command(engine, job, tick, retries)

    running = asyncio.create_task(run_once(job, config, database, start, ProcessKind.EXEC))
    supervisor.listen(cancel=running.cancel)
    return await running


def _tick_of_call(job: LoadedJob, database: Database, called_at: float, retries: int) -> int | None:
    """The one nearest to the call, so that a slow start or connection does not take the next."""
    if not job.schedule:
        return None
    nearest = job.schedule.nearest_tick(called_at, job.zone)
    if nearest is not None and abs(nearest - called_at) <= MAX_TICK_DISTANCE:
        return nearest
    latest = job.schedule.previous_tick(called_at, job.zone)
    if retries and latest and _is_unfinished(database, job.name, datetime.fromtimestamp(latest, UTC)):
        return latest

    declared = job.declaration
    present = datetime.fromtimestamp(int(called_at), job.zone).isoformat()
    hint = ""
    if nearest is not None:
        hint = f"The nearest is {datetime.fromtimestamp(nearest, job.zone).isoformat()}. "
    raise CronctlError(
        f"{job.name} did not run: `{declared.schedule}` in {declared.timezone} has no tick within "
        f"{MAX_TICK_DISTANCE} s of the database's time, {present}.\n"
        f"{hint}Check --tz, or leave --schedule out to run it now."
    )


def _is_unfinished(database: Database, name: str, tick: datetime) -> bool:
    """Whether it was called for, and has not done its work. A long command's retry comes long after it."""
    attempts = read_attempts(database, name, tick)
    if attempts and not any_succeeded(attempts):
        return True
    return was_skipped_in_vain(database, name, tick)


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
