"""Options that several commands share, so that one thing has one name everywhere."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from cronctl.commands.parsing import Command, Group, with_option_groups

Function = TypeVar("Function", bound=Callable[..., Any])


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


class FindingsFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    GITHUB = "github"
    SARIF = "sarif"


class CommandApp(typer.Typer):
    def command(self, *arguments: Any, **settings: Any) -> Callable[[Function], Function]:
        register = super().command(*arguments, cls=Command, **settings)

        def add(function: Function) -> Function:
            register(with_option_groups(function))
            return function

        return add


def new_app(help: str | None = None, example: str | None = None) -> typer.Typer:
    """A command module's `app`. A group gives its help; a lone command has its own."""
    app = CommandApp(cls=Group, add_completion=False, no_args_is_help=bool(help))
    if help:
        app.callback(help=help, epilog=f"Example: {example}")(lambda: None)
    return app


def _where(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel="Where to look")


SOURCE_HELP = "The application. Else cronctl.yaml's folder, or here."
FORMAT_HELP = "How to print it."
PAST_HELP = "ISO 8601, HH:MM, or an age such as 2h"

PathArgument = Annotated[Path | None, typer.Argument(metavar="PATH", help=SOURCE_HELP)]
JobArgument = Annotated[str, typer.Argument(help="Its name, Class::method, method or file:line.")]
OptionalJobArgument = Annotated[str | None, typer.Argument(help="Its name, Class::method, method or file:line.")]

SourceOption = Annotated[Path | None, _where("--source", "PATH", SOURCE_HELP)]
InventoryOption = Annotated[Path | None, _where("--inventory", "FILE", "A saved JSON inventory, in place of source.")]
DatabaseOption = Annotated[str | None, _where("--db", "URL", "Else CRONCTL_DATABASE_URL, or cronctl.yaml's.")]
RedisOption = Annotated[str | None, _where("--redis", "URL", "Else CRONCTL_REDIS_URL, or cronctl.yaml's.")]
QueueOption = Annotated[list[str] | None, _where("--queue", "NAME", "A BullMQ queue. Else the source's. Repeatable.")]
PrefixOption = Annotated[str | None, _where("--prefix", "TEXT", "BullMQ's key prefix. Else cronctl.yaml's, or bull.")]
KubernetesOption = Annotated[
    Path | None, _where("--kubernetes", "FILE", "From `kubectl get cronjobs,jobs -o json`; - is stdin.")
]

FormatOption = Annotated[Format, typer.Option("--format", help=FORMAT_HELP)]
FindingsFormatOption = Annotated[FindingsFormat, typer.Option("--format", help=FORMAT_HELP)]
StrictOption = Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")]
WatchOption = Annotated[bool, typer.Option("--watch", help="Refresh until interrupted.")]
YesOption = Annotated[bool, typer.Option("--yes", help="Do not ask. Required without a terminal.")]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Stop after the preview.")]
ReasonOption = Annotated[str | None, typer.Option("--reason", metavar="TEXT", help="Why, for the audit record.")]
TickOption = Annotated[
    str | None, typer.Option("--tick", metavar="TIME", help="A tick to make up: ISO 8601 or HH:MM, in the job's zone.")
]
SinceOption = Annotated[str | None, typer.Option("--since", metavar="TIME", help=f"{PAST_HELP}.")]
LimitOption = Annotated[int, typer.Option("--limit", min=0, max=10**9, metavar="N", help="The latest N; 0 for all.")]
