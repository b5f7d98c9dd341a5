"""`cronctl init`."""

from pathlib import Path
from typing import Annotated

import typer

from cronctl.commands.options import Format, FormatOption, new_app
from cronctl.commands.project import Project
from cronctl.config import FILE_NAME, Config
from cronctl.errors import CronctlError, Refused
from cronctl.output.json import print_json
from cronctl.output.terminal import complain, say, say_wrapped
from cronctl.text.words import plural

app = new_app()


@app.command(epilog="Example: cronctl init --sqlite")
def init(
    path: Annotated[Path, typer.Argument(help="The application's folder.")] = Path(),
    sqlite: Annotated[bool, typer.Option("--sqlite", help="Name an embedded database, for one machine.")] = False,
    format: FormatOption = Format.TABLE,
) -> None:
    """Write a short cronctl.yaml from what the source shows. Overwrites nothing."""
    from cronctl.config.starter import starter

    project = Project(path)
    file = path / FILE_NAME
    if not path.is_dir():
        raise CronctlError(f"{path} is not a folder.")
    if file.exists() or file.is_symlink():
        raise Refused(f"{file} already exists, and is left as it is.")
    outer = project.config.file
    project.config = Config(project.root)  # the source as it reads without the outer file
    inventory = project.inventory
    content = starter(inventory, path, sqlite=sqlite)
    with file.open("x", encoding="utf-8") as stream:
        stream.write(content)
    if outer:
        complain("note", f"{outer} no longer applies in this folder.")
    if format is Format.JSON:
        print_json({"file": file, "jobs": len(inventory.jobs)})
    else:
        say(f"Wrote {file}, for {plural(len(inventory.jobs), 'job')}.")
        say_wrapped("Next: `cronctl inventory --write` generates their document, and `cronctl lint` checks them.")
        say("`cronctl doctor` shows whether you could step in during an incident.")
