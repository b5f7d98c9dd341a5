"""`cronctl run`."""

import os
import sys
from contextlib import ExitStack, redirect_stdout
from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from cronctl.commands.options import (
    DatabaseOption,
    Format,
    FormatOption,
    ReasonOption,
    SourceOption,
    TickOption,
    new_app,
)
from cronctl.commands.project import Project
from cronctl.errors import CronctlError
from cronctl.output.json import print_json
from cronctl.output.terminal import Styled, say, say_database

if TYPE_CHECKING:
    from cronctl.runtime.observer import RunResult
    from cronctl.runtime.scheduler import Scheduler

app = new_app()


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


ModulesArgument = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[MODULE]...",
        help="Modules to import. By default, those in which the inventory finds jobs.",
        show_default=False,
    ),
]
OnceOption = Annotated[
    str | None, typer.Option("--once", metavar="JOB", help="Run this one job now, under its lease, and exit.")
]
LanesOption = Annotated[
    list[str] | None, typer.Option("--lane", metavar="LANE", help="Serve only this lane. Repeatable.")
]
LogFormatOption = Annotated[
    LogFormat, typer.Option("--log-format", envvar="CRONCTL_LOG_FORMAT", help="How to write log lines.")
]


@app.command(epilog="Example: CRON_ROLE=worker cronctl run")
def run(
    modules: ModulesArgument = None,
    once: OnceOption = None,
    tick: TickOption = None,
    reason: ReasonOption = None,
    lanes: LanesOption = None,
    log_format: LogFormatOption = LogFormat.TEXT,
    db: DatabaseOption = None,
    source: SourceOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Run the application's Python jobs on their schedules.

    CRON_ROLE says which: api, worker or all.

    On SIGTERM or Ctrl-C it waits up to 10 s for the runs. A second signal ends the wait.

    With --once it leaves an audit record, and exits 1 if the job is switched off, is running elsewhere or fails.
    """
    from cronctl.runtime.foreground import serve
    from cronctl.runtime.scheduler import load_scheduler
    from cronctl.runtime.telemetry.logs import log_to_stderr

    project = Project(source, jobs_only=True)
    config = project.config
    if once is None:
        if tick or reason:
            raise CronctlError("--tick and --reason go with --once JOB.")
        config.roles.role_in(os.environ)  # before any of the application's code runs
    elif lanes:
        raise CronctlError("--once runs one job, whatever its lane. Leave --lane out.")
    with ExitStack() as stack:
        if once and format is Format.JSON:
            stack.enter_context(redirect_stdout(sys.stderr))  # what the job prints is no part of the result
        scheduler = load_scheduler(config, modules or (), database=db, serve=lanes)
        log_to_stderr(as_json=log_format is LogFormat.JSON)
        if once is None:
            serve(scheduler)
            return
        once = project.job_name(once, [job.name for job in scheduler.jobs()])
        result, made_up = _run_by_hand(scheduler, once, tick, reason)
    if format is Format.JSON:
        print_json({"database": scheduler.database.name, "job": once, "tick": made_up} | result._asdict())
    else:
        outcome = Styled(result.outcome.replace("_", " "), "green" if result.outcome.did_its_work else "red")
        details = f" after {result.duration:.3f} s"
        if result.error:
            details += f". {result.error}"
        say(f"{once}: ", outcome, details)
    if not result.outcome.did_its_work:
        raise typer.Exit(1)


def _run_by_hand(
    scheduler: "Scheduler", name: str, given_tick: str | None, reason: str | None
) -> tuple["RunResult", datetime | None]:
    """Also returns the tick that it made up. It asks nothing, since scripts call it."""
    from cronctl.audit import Change
    from cronctl.commands.writes import Consent, Write
    from cronctl.db.make_up import check_tick, owed_tick
    from cronctl.db.registry import require_revision
    from cronctl.db.time import read_now
    from cronctl.runtime.foreground import run_one
    from cronctl.runtime.leases import AuditedRun
    from cronctl.text.times import parse_time
    from cronctl.text.words import format_time

    job, database = scheduler.job_named(name), scheduler.database
    with database.reading() as connection:
        require_revision(database, connection)
        if given_tick is None:
            tick = owed_tick(connection, name)
        else:
            now = read_now(connection)
            tick = parse_time(given_tick, "--tick", job.zone, now, past=True)
            check_tick(name, job.declaration.schedule, job.declaration.timezone, tick, now)
    subject = f"job {name}"
    with redirect_stdout(sys.stderr):
        say_database(database.name)
        if tick:
            subject += f", tick {format_time(tick)}"
            say(f"This makes up the tick of {format_time(tick)}.")
    audit = Write(database.name, "run --once", Consent(reason, yes=True)).audit
    return run_one(scheduler, name, tick, AuditedRun(audit, Change(subject, None, "run by hand"))), tick
