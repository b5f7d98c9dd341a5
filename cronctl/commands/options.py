"""Options that several commands share, so that one thing has one name everywhere."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from cronctl.commands.parsing import Command, Group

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
        return super().command(*arguments, cls=Command, **settings)


def new_app(help: str | None = None, example: str | None = None) -> typer.Typer:
    """A command module's `app`. A group gives its help; a lone command has its own."""
    app = CommandApp(cls=Group, add_completion=False, no_args_is_help=bool(help))
    if help:
        app.callback(help=help, epilog=f"Example: {example}")(lambda: None)
    return app


SOURCE_HELP = "The application's folder. By default the one with cronctl.yaml, else the working folder."
PAST_HELP = "ISO 8601, the last HH:MM, or an age such as 2h"

PathArgument = Annotated[Path | None, typer.Argument(metavar="PATH", help=SOURCE_HELP, show_default=False)]
SourceOption = Annotated[Path | None, typer.Option("--source", metavar="PATH", help=SOURCE_HELP)]
InventoryOption = Annotated[
    Path | None,
    typer.Option("--inventory", metavar="FILE", help="Saved `cronctl inventory --format json`, in place of source."),
]
JobArgument = Annotated[str, typer.Argument(help="Its name, Class::method, method or file:line.", show_default=False)]
TickOption = Annotated[
    str | None,
    typer.Option("--tick", metavar="TIME", help="The tick to make up: ISO 8601 or the last HH:MM, in the job's zone."),
]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]
FindingsFormatOption = Annotated[FindingsFormat, typer.Option("--format", help="How to print the findings.")]
StrictOption = Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")]
DatabaseOption = Annotated[
    str | None,
    typer.Option("--db", metavar="URL", help="The database. By default CRONCTL_DATABASE_URL, else cronctl.yaml's."),
]
RedisOption = Annotated[
    str | None,
    typer.Option("--redis", metavar="URL", help="For RedBeat or BullMQ. Else CRONCTL_REDIS_URL, or cronctl.yaml's."),
]
QueueOption = Annotated[
    list[str] | None,
    typer.Option("--queue", metavar="NAME", help="BullMQ's. Repeatable. By default the source's and cronctl.yaml's."),
]
PrefixOption = Annotated[
    str | None,
    typer.Option("--prefix", metavar="TEXT", help="BullMQ's key prefix. By default cronctl.yaml's, else bull."),
]
KubernetesOption = Annotated[
    Path | None,
    typer.Option("--kubernetes", metavar="FILE", help="From `kubectl get cronjobs,jobs -o json`; - is stdin."),
]
WatchOption = Annotated[bool, typer.Option("--watch", help="Refresh until interrupted.")]
YesOption = Annotated[bool, typer.Option("--yes", help="Do not ask. Required without a terminal.")]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Stop after the preview.")]
ReasonOption = Annotated[str | None, typer.Option("--reason", help="Why, for the audit record.")]
SinceOption = Annotated[str | None, typer.Option("--since", metavar="TIME", help=f"From this time on: {PAST_HELP}.")]
LimitOption = Annotated[int, typer.Option("--limit", min=0, max=10**9, metavar="N", help="The latest N; 0 for all.")]
