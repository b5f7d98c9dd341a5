"""cronctl audit"""

from datetime import UTC, datetime
from typing import Annotated

import typer

from cronctl.commands.options import (
    DatabaseOption,
    Format,
    FormatOption,
    LimitOption,
    RedisOption,
    SinceOption,
    SourceOption,
    new_app,
)
from cronctl.commands.project import Project
from cronctl.commands.stores import NamedStores
from cronctl.output.json import print_json
from cronctl.text.times import parse_past_time

app = new_app()


@app.command(epilog="Example: cronctl audit PayIn --since 7d")
def audit(
    subject: Annotated[str | None, typer.Argument(help="Only what has this in its name.", show_default=False)] = None,
    since: SinceOption = None,
    limit: LimitOption = 100,
    db: DatabaseOption = None,
    redis: RedisOption = None,
    source: SourceOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """List every write made through cronctl: who, when, what, before, after and why."""
    from cronctl.operate.records import read_audit_trail
    from cronctl.output.audit import print_audit_records, warn_of_gaps

    start = parse_past_time(since, "--since", datetime.now(UTC))
    with NamedStores(Project(source, jobs_only=True), db, redis).open() as stores:
        trail = read_audit_trail(stores, since=start, subject=subject, limit=limit)
    if format is Format.JSON:
        print_json({"database": stores.name, "records": trail.records, "more": trail.more})
    else:
        print_audit_records(trail.records, stores.name, is_filtered=bool(subject or since))
    warn_of_gaps(trail)
