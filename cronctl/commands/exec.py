"""`cronctl exec`."""

import gc
import logging
import os
import signal
import sys
from contextlib import closing, suppress
from typing import Annotated, Literal, NoReturn

import typer

from cronctl.commands.options import DatabaseOption, SourceOption, new_app
from cronctl.commands.project import Project
from cronctl.errors import CronctlError
from cronctl.jobs import Scope
from cronctl.output.terminal import complain
from cronctl.text.times import parse_timeout

app = new_app()

# Shells and systemd treat a death by one of these differently from any exit code.
RERAISED_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGPIPE, signal.SIGTERM)


@app.command("exec", epilog="Example: cronctl exec backup --schedule '0 3 * * *' --timeout 2h -- ./backup.sh")
def exec_command(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The job's name in leases, switches and history.")],
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="The program and its arguments.")],
    schedule: Annotated[
        str | None, typer.Option(metavar="EXPR", help="The caller's schedule, so that each tick runs on one host.")
    ] = None,
    tz: Annotated[str | None, typer.Option(metavar="ZONE", help="The schedule's time zone. By default UTC.")] = None,
    timeout: Annotated[
        str | None,
        typer.Option(metavar="LENGTH", help="End the command after this long, as in 30m. A bare number is seconds."),
    ] = None,
    retries: Annotated[
        int,
        typer.Option(metavar="N", min=0, help="How many later calls may run a failed tick again. Needs --schedule."),
    ] = 0,
    flag: Annotated[
        str | None, typer.Option("--flag", metavar="FLAG", help="A kill switch that it shares with other jobs.")
    ] = None,
    monitor: Annotated[
        str | None, typer.Option(metavar="VARIABLE", help="An environment variable with a monitor's URL to ping.")
    ] = None,
    db: DatabaseOption = None,
    source: SourceOption = None,
) -> None:
    """Run any command under a lease, with a kill switch and history.

    It exits as the command does. A skip exits 0, a tick that has failed 1, a timeout 124 and a lost lease 125.

    Where the database cannot be reached, it exits 2 without running the command.
    """
    from cronctl.runtime.declaration import JobDeclaration
    from cronctl.runtime.exec.child import Child

    if "--" not in sys.argv or command != sys.argv[sys.argv.index("--") + 1 :] or not command[0]:
        raise CronctlError("Put the name and options before `--`, and the command after: cronctl exec NAME -- COMMAND")
    if retries and not schedule:
        raise CronctlError("--retries needs --schedule. Without one there is no tick, and each call runs the command.")
    declaration = JobDeclaration(
        name=name,
        schedule=schedule,
        scope=Scope.WORKER,
        flag=flag,
        timeout=parse_timeout(timeout),
        timezone="UTC" if tz is None else tz,
        spread=False,
        monitor=monitor,
    )
    config = Project(source).config
    logging.getLogger().addHandler(WarningHandler(logging.WARNING))
    with closing(Child(command)) as child:
        gc.disable()  # imports make many objects and no garbage
        from cronctl.runtime.exec.command import run_command  # after the fork, which would copy SQLAlchemy

        gc.freeze()
        gc.enable()
        result = run_command(declaration, child, config, db, retries)
    if result.skip:
        _print_message("note", result.skip)
    elif result.error:
        _print_message("error", result.error)
    _exit_as(result.status)


def _print_message(label: Literal["error", "warning", "note"], message: str) -> None:
    """A closed stderr must not replace the command's exit code."""
    from cronctl.text.secrets import hide_secrets

    if sys.stderr:
        with suppress(OSError):
            complain(label, hide_secrets(message))


def _exit_as(status: int) -> NoReturn:
    """Everything is recorded and closed by now, so the caller need not wait for Python to take its modules apart."""
    with suppress(OSError):
        print(end="", flush=True)
    if -status in RERAISED_SIGNALS:
        signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    if status < 0:
        os._exit(128 - status)  # as a shell reports a signal
    os._exit(status)


class WarningHandler(logging.Handler):
    """Cron mails whatever is printed. The exit code tells of the run itself, and one line of a failed export."""

    def emit(self, record: logging.LogRecord) -> None:
        is_about_the_run = hasattr(record, "fence")
        # An exporter warns before each retry, and logs an error when it gives up.
        is_exporting = record.name.startswith("opentelemetry.exporter.") and record.funcName in ("export", "_export")
        is_retry = is_exporting and record.levelno == logging.WARNING
        if not is_about_the_run and not is_retry:
            _print_message("warning", record.getMessage())
