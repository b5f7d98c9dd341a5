"""The command tree and the one error boundary."""

import atexit
import gc
import io
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import Annotated, Any

import typer

from cronctl.commands.help import Sections
from cronctl.commands.parsing import Group
from cronctl.errors import CronctlError, Refused
from cronctl.output.terminal import complain, discard_output
from cronctl.version import __version__

# `cronctl --help`, which imports no command. Each is in the module of its name in cronctl.commands, or as MODULES says.
SUMMARIES = {
    "Read the source": {
        "inventory": "List every scheduled job",
        "show": "Show one job, with its lease, switch and last runs",
        "schedule": "Explain a schedule, and see when the jobs fire",
        "diff": "Show how the jobs have changed since a git ref",
    },
    "Check before a deploy": {
        "lint": "Find jobs that never run, run twice or cannot be switched off",
        "role": "Check that each job runs in the right process",
        "scope": "Work out where each NestJS job must run",
    },
    "See what is happening": {
        "status": "Show what is running, and what needs a person",
        "history": "List past runs",
        "queue": "List and check BullMQ's schedules",
        "audit": "List every write made through cronctl",
    },
    "Step in": {
        "switch": "Stop jobs, and start them again",
        "lease": "List leases, and release one safely",
        "trigger": "Run a job now",
        "cancel": "Stop a run",
        "dismiss": "Clear a failure that has been dealt with",
        "lifecycle": "Inspect and replay each organisation's daily pass",
    },
    "Run jobs": {
        "run": "Run Python jobs on cronctl's scheduler",
        "exec": "Run any command under a lease, with a switch and history",
    },
    "Set up": {
        "init": "Write a cronctl.yaml",
        "db": "Create cronctl's tables, or record an application's leases",
        "doctor": "Check that you could step in right now",
    },
}
COMMANDS = [name for summaries in SUMMARIES.values() for name in summaries]
MODULES = {"trigger": "runs", "cancel": "runs", "dismiss": "runs"}


class LazyCommands(dict[str, Any]):
    """Imports a command's module only when that command is looked up."""

    def get(self, name: str, default: Any = None) -> Any:
        if name not in self:
            return default
        if self[name] is None:
            command: Any = typer.main.get_command(import_module(f"cronctl.commands.{MODULES.get(name, name)}").app)
            if name in MODULES:
                command = command.commands[name]
            command.name = name
            self[name] = command
        return self[name]


class CommandTree(Group):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = LazyCommands(dict.fromkeys(COMMANDS))

    def list_commands(self, ctx: Any) -> list[str]:
        return COMMANDS

    def help_sections(self) -> Sections:
        return {heading: list(summaries.items()) for heading, summaries in SUMMARIES.items()}

    def invoke(self, ctx: Any) -> Any:
        """A closed pipe ends the command quietly, with the shell's code for it: typer's 1 would mean findings."""
        try:
            try:
                return super().invoke(ctx)
            finally:
                print(end="", flush=True)
        except BrokenPipeError:
            discard_output(sys.stdout)
            raise typer.Exit(141) from None
        except Exception as error:
            if hasattr(error, "format_message") and hasattr(error, "message"):  # a usage error, which typer prints
                error.message = _hide_secrets(error.message)
            raise


app = typer.Typer(
    cls=CommandTree,
    no_args_is_help=True,
    rich_markup_mode=None,
    epilog="Example: cronctl inventory path/to/backend",
)


def _hide_secrets(message: str) -> str:
    """An error may echo an argument, such as a database URL in the wrong place."""
    from cronctl.text.secrets import hide_secrets

    return hide_secrets(message)


def print_version(wanted: bool) -> None:
    if wanted:
        print(f"cronctl {__version__}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, typer.Option("--version", callback=print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Inventory, lint and operate a backend's scheduled jobs.

    Each command has a --help. There are also --version and --install-completion.

    Exit 0: fine. 1: errors found, or an action refused. 2: could not check or act.
    """


def main() -> None:
    gc.set_threshold(100_000)  # commands build many small objects and free few, so frequent collections find nothing
    atexit.register(gc.freeze)  # spares the collection at exit, a fifth of a database command's time
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        typer.main.get_command(app)(prog_name="cronctl")
    except Refused as error:
        complain("refused", _hide_secrets(str(error)))
        sys.exit(error.exit_code)
    except CronctlError as error:
        complain("error", _hide_secrets(str(error)))
        sys.exit(error.exit_code)
    except OSError as error:
        message = str(error)
        if error.filename:
            message = f"{error.filename}: {error.strerror}."
        complain("error", _hide_secrets(message))
        sys.exit(2)
    except Exception as error:
        if os.environ.get("CRONCTL_DEBUG"):
            raise
        complain(
            "error", f"This is a bug in cronctl ({type(error).__name__}). CRONCTL_DEBUG=1 shows where it happened."
        )
        sys.exit(2)


def script() -> None:
    """The installed command. One that only reads source skips taking the interpreter apart, which takes 8 ms."""
    try:
        main()
    except SystemExit as ending:
        if sys.argv[1:2] in (["inventory"], ["lint"], ["diff"]) and isinstance(ending.code, int):
            with suppress(OSError):  # the usual exit then reports it
                for stream in filter(None, (sys.stdout, sys.stderr)):
                    stream.flush()
                os._exit(ending.code)
        raise
