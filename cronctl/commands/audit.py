"""cronctl audit"""

from datetime import UTC, datetime
from typing import Annotated

import typer

from cronctl.commands.options import Format, FormatOption, LimitOption, SinceOption, new_app
from cronctl.commands.project import Project
from cronctl.commands.stores import StoreOptions
from cronctl.jobs import matching_flags
from cronctl.output.json import print_json
from cronctl.text.times import parse_past_time

app = new_app()


@app.command(epilog="Example: cronctl audit PayIn --since 7d")
def audit(
    subject: Annotated[str | None, typer.Argument(help="A flag, a job, or part of a name.")] = None,
    since: SinceOption = None,
    limit: LimitOption = 100,
    format: FormatOption = Format.TABLE,
    *,
    named: StoreOptions,
) -> None:
    """List every write made through cronctl: who, when, what, before, after and why."""
    from cronctl.operate.records import read_audit_trail
    from cronctl.output.audit import print_audit_records, warn_of_gaps

    now = datetime.now(UTC)
    start = parse_past_time(since, "--since", now)
    with named.open() as stores:
        trail = read_audit_trail(stores, since=start, subject=subject, limit=limit)
        if subject and not trail.records:
            trail = read_audit_trail(stores, since=start, subject=_as_recorded(subject, named.project), limit=limit)
    if format is Format.JSON:
        print_json({"database": stores.name, "records": trail.records, "more": trail.more})
    else:
        print_audit_records(trail.records, stores.name, now, is_filtered=bool(subject or since))
    warn_of_gaps(trail)


def _as_recorded(subject: str, project: Project) -> str:
    """Records have a flag's value and a job's run-time name: PayIn for PAY_IN, `payouts` for `Payouts::send`."""
    inventory = project.inventory_at_hand
    if inventory is None:
        return subject
    flags = matching_flags(subject, inventory.flags)
    if len(flags) == 1:
        return flags[0]
    return project.job_name(subject, {name for job in inventory.jobs for name in job.run_time_names})
