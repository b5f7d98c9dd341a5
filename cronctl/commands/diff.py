"""`cronctl diff`."""

from enum import StrEnum
from typing import Annotated

import typer

from cronctl.commands.options import FORMAT_HELP, SourceOption, new_app
from cronctl.commands.project import Project
from cronctl.errors import CronctlError
from cronctl.jobs import Inventory
from cronctl.output.json import print_json
from cronctl.output.terminal import complain

app = new_app()


class DiffFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


@app.command(epilog="Example: cronctl diff origin/main...HEAD --format markdown")
def diff(
    ref: Annotated[str, typer.Argument(help="The git ref to start from, or A..B or A...B.")],
    other: Annotated[str | None, typer.Argument(help="A later ref. By default the working tree.")] = None,
    source: SourceOption = None,
    format: Annotated[DiffFormat, typer.Option("--format", help=FORMAT_HELP)] = DiffFormat.TEXT,
) -> None:
    """Show the jobs added, removed, renamed and changed since a git ref."""
    from cronctl.diff import compare_inventories
    from cronctl.output.diff import diff_markdown, print_diff
    from cronctl.source.git import split_range
    from cronctl.source.read import no_jobs

    project = Project(source, jobs_only=True)
    if other is None:
        ref, other = split_range(ref, project.root)
    before = _read_at(ref, project)
    after = _read_at(other, project)
    if not before.complete or not after.complete:
        raise CronctlError("A file that may hold a job was not read, so the changes are not known.")
    if not before.jobs and not after.jobs:
        raise CronctlError(no_jobs(source or project.root, after.notices))
    difference = compare_inventories(before, after)
    why_short = after.why_short or before.why_short
    if format is DiffFormat.JSON:
        print_json({"from": ref, "to": other, **vars(difference)})
    elif format is DiffFormat.MARKDOWN:
        print(diff_markdown(difference, ref, other or "the working tree", why_short))
    else:
        print_diff(difference, ref, other or "the working tree", why_short)


def _read_at(ref: str | None, project: Project) -> Inventory:
    """No ref is the working tree."""
    from cronctl.source.git import read_ref

    if ref is None:
        return project.inventory
    inventory = read_ref(ref, project.source or project.root, project.config)
    for problem in inventory.problems:
        complain("warning", f"{ref}:{problem.file}: {problem.reason}")
    return inventory
