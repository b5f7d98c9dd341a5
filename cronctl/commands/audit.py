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
from cronctl.output.records import print_records
from cronctl.output.terminal import complain, say
from cronctl.text.times import parse_past_time
from cronctl.text.words import format_time, plural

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
    from cronctl.db.audit import audit_file
    from cronctl.db.audit_trail import read_trail
    from cronctl.db.database import open_database

    database = open_database(db, Project(source).config)
    trail = read_trail(
        database, since=parse_past_time(since, "--since", datetime.now(UTC)), subject=subject, limit=limit
    )
    if format is Format.JSON:
        print_json({"database": database.name, "records": trail.records, "more": trail.more})
    elif trail.records:
        rows = [
            (format_time(one.at), one.actor, one.action, one.subject, one.before or "-", one.after or "-", one.reason)
            for one in trail.records
        ]
        headers = ("WHEN", "WHO", "ACTION", "WHAT", "BEFORE", "AFTER", "WHY")
        print_records(headers, rows, columns=4)
    else:
        say(f"No {'matching ' if subject or since else ''}audit records for {database.name}.")
    if trail.more:
        complain("note", f"These are the latest {limit}. --limit 0 lists all.")
    if not trail.has_table:
        complain(
            "note",
            f"This database has no cronctl_audit table, so only {audit_file()} was read.\n"
            "Writes by other users, or from other machines, are not in it.",
        )
    if trail.other_databases:
        complain("note", f"The audit file also has records for {', '.join(sorted(trail.other_databases))}.")
    if trail.damaged_lines:
        complain("warning", f"{plural(trail.damaged_lines, 'line')} of {audit_file()} could not be read.")
