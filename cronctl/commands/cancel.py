"""cronctl cancel"""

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
    YesOption,
    new_app,
)
from cronctl.commands.project import Project
from cronctl.commands.stores import NamedStores
from cronctl.commands.writes import Write

app = new_app()


@app.command(epilog="Example: cronctl cancel send_invoices --reason 'wrong prices'")
def cancel(
    job: JobArgument,
    wait: Annotated[bool, typer.Option("--wait", help="Until the run has ended.")] = False,
    reason: ReasonOption = None,
    yes: YesOption = False,
    dry_run: DryRunOption = False,
    db: DatabaseOption = None,
    redis: RedisOption = None,
    kubernetes: KubernetesOption = None,
    source: SourceOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Stop a job's run, and drop its waiting retries and triggers. The lease is kept until the run has ended."""
    from cronctl.commands.run_writes import apply_and_wait
    from cronctl.operate.runs import plan_cancel

    project = Project(source, jobs_only=True)
    with NamedStores(project, db, redis, kubernetes).open() as stores:
        plan = plan_cancel(stores, job, lambda: project.inventory_at_hand)
    write = Write(stores.name, "cancel", reason=reason, yes=yes, dry_run=dry_run, format=format)
    apply_and_wait(write, plan, wait=wait)
