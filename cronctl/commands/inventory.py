"""`cronctl inventory`."""

from cronctl.commands.options import Format, FormatOption, PathArgument, new_app
from cronctl.commands.project import Project
from cronctl.output.json import print_json

app = new_app()


@app.command(epilog="Example: cronctl inventory --scope worker")
def inventory(path: PathArgument = None, format: FormatOption = Format.TABLE) -> None:
    """List every scheduled job that the source declares."""
    print_json(Project(path).inventory)
