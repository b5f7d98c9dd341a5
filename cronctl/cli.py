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

from cronctl.commands.parsing import Group
from cronctl.errors import CronctlError, Refused
from cronctl.output.terminal import complain, discard_output
from cronctl.version import __version__

# The headings of `cronctl --help`.
DECLARED = "What is declared"
DEPLOYED = "Where it will run"
RUNNING = "What is happening"
SCHEDULER = "Running jobs"

# Each is the `app` of the module of that name in cronctl.commands.
COMMANDS = {
    "inventory": DECLARED,
    "show": DECLARED,
    "lint": DECLARED,
    "diff": DECLARED,
    "schedule": DECLARED,
    "init": DECLARED,
    "role": DEPLOYED,
    "scope": DEPLOYED,
    "status": RUNNING,
    "doctor": RUNNING,
    "lease": RUNNING,
    "switch": RUNNING,
    "trigger": RUNNING,
    "cancel": RUNNING,
    "dismiss": RUNNING,
    "lifecycle": RUNNING,
    "history": RUNNING,
    "audit": RUNNING,
    "queue": RUNNING,
    "run": SCHEDULER,
    "exec": SCHEDULER,
    "db": SCHEDULER,
}


class LazyCommands(dict[str, Any]):
    """Imports a command's module only when that command is looked up."""

    def get(self, name: str, default: Any = None) -> Any:
        if name not in self:
            return default
        if self[name] is None:
            command: Any = typer.main.get_command(import_module(f"cronctl.commands.{name}").app)
            command.name = name
            command.rich_help_panel = COMMANDS[name]
            self[name] = command
        return self[name]


class CommandTree(Group):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = LazyCommands(dict.fromkeys(COMMANDS))

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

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


app = typer.Typer(cls=CommandTree, no_args_is_help=True, epilog="Example: cronctl inventory path/to/backend")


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

    Exit 0: fine. Exit 1: errors found, or an action refused. Exit 2: could not check or act.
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
