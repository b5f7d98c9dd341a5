"""cronctl trigger"""

from typing import Annotated

import typer

from cronctl.commands.options import (
    DatabaseOption,
    DryRunOption,
    Format,
    FormatOption,
    JobArgument,
    KubernetesOption,
    ReasonOption,
    RedisOption,
    SourceOption,
    TickOption,
    YesOption,
    new_app,
)
from cronctl.commands.project import Project
from cronctl.commands.stores import NamedStores
from cronctl.commands.writes import Write

app = new_app()


@app.command(epilog="Example: cronctl trigger send_invoices --tick 03:00 --wait --reason 'cut off by a deploy'")
def trigger(
    job: JobArgument,
    tick: TickOption = None,
    wait: Annotated[bool, typer.Option("--wait", help="Until it has ended. Exit 1 unless it did its work.")] = False,
    reason: ReasonOption = None,
    yes: YesOption = False,
    dry_run: DryRunOption = False,
    db: DatabaseOption = None,
    redis: RedisOption = None,
    kubernetes: KubernetesOption = None,
    source: SourceOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Have a worker run a job now. It needs no source."""
    from cronctl.commands.run_writes import apply_and_wait
    from cronctl.db.outcomes import Outcome
    from cronctl.operate.runs import plan_trigger

    project = Project(source, jobs_only=True)
    with NamedStores(project, db, redis, kubernetes).open() as stores:
        plan = plan_trigger(stores, job, lambda: project.inventory_at_hand, tick)
    write = Write(stores.name, "trigger", reason=reason, yes=yes, dry_run=dry_run, format=format)
    run = apply_and_wait(write, plan, wait=wait)
    if run and not Outcome(run.outcome).did_its_work:
        raise typer.Exit(1)
