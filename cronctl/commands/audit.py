"""cronctl audit"""

from datetime import UTC, datetime
from typing import Annotated

import typer

from cronctl.commands.options import (
    DatabaseOption,
    Format,
    FormatOption,
    LimitOption,
    SinceOption,
    SourceOption,
    new_app,
)
from cronctl.commands.project import Project
from cronctl.output.json import print_json
from cronctl.text.times import parse_past_time

app = new_app()


@app.command(epilog="Example: cronctl audit PayIn --since 7d")
def audit(
    subject: Annotated[str | None, typer.Argument(help="Only what has this in its name.", show_default=False)] = None,
    since: SinceOption = None,
    limit: LimitOption = 100,
    db: DatabaseOption = None,
    source: SourceOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """List every write made through cronctl: who, when, what, before, after and why."""
    from cronctl.backends.registry import open_stores
    from cronctl.db.database import open_database
    from cronctl.operate.records import read_audit_trail
    from cronctl.output.audit import print_audit_records, warn_of_gaps

    config = Project(source).config
    database = open_database(db, config)
    start = parse_past_time(since, "--since", datetime.now(UTC))
    with open_stores(database, config) as stores:
        trail = read_audit_trail(stores, since=start, subject=subject, limit=limit)
    if format is Format.JSON:
        print_json({"database": database.name, "records": trail.records, "more": trail.more})
    else:
        print_audit_records(trail.records, database.name, is_filtered=bool(subject or since))
    warn_of_gaps(trail)
