"""cronctl dismiss"""

from cronctl.commands.options import (
    DatabaseOption,
    DryRunOption,
    Format,
    FormatOption,
    JobArgument,
    ReasonOption,
    SourceOption,
    YesOption,
    new_app,
)
from cronctl.commands.project import Project
from cronctl.commands.writes import Write

app = new_app()


@app.command(epilog="Example: cronctl dismiss send_invoices --reason 'sent the rest by hand'")
def dismiss(
    job: JobArgument,
    reason: ReasonOption = None,
    yes: YesOption = False,
    dry_run: DryRunOption = False,
    db: DatabaseOption = None,
    source: SourceOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Record that a job's failed run, missed tick or lost effects have been dealt with, which clears `status`."""
    from cronctl.backends.registry import open_stores
    from cronctl.db.database import open_database
    from cronctl.operate.runs import plan_dismiss

    project = Project(source, jobs_only=True)
    config = project.config
    with open_stores(open_database(db, config), config) as stores:
        plan = plan_dismiss(stores, job, lambda: project.inventory_at_hand)
    write = Write(stores.name, "dismiss", reason=reason, yes=yes, dry_run=dry_run, format=format)
    write.run(plan)
