"""`cronctl trigger`, `cancel` and `dismiss`: writes about one job's runs."""

from collections.abc import Callable
from time import sleep
from typing import Annotated, TypeVar

import typer

from cronctl.backends.protocol import RunPlan
from cronctl.commands.options import JobArgument, TickOption, new_app
from cronctl.commands.stores import StoreOptions
from cronctl.commands.writes import Write, WriteOptions
from cronctl.db.failures import Busy, Unreachable
from cronctl.db.outcomes import Outcome
from cronctl.errors import CronctlError
from cronctl.history import PastRun
from cronctl.operate.runs import plan_cancel, plan_dismiss, plan_trigger
from cronctl.output.history import run_words

T = TypeVar("T")
POLL_SECONDS = 0.25
MAX_FAILED_POLLS = 20  # in a row

app = new_app()
WaitOption = Annotated[bool, typer.Option("--wait", help="Until the run has ended.")]


@app.command(epilog="Example: cronctl trigger send_invoices --tick 03:00 --wait --reason 'cut off by a deploy'")
def trigger(
    job: JobArgument, tick: TickOption = None, wait: WaitOption = False, *, consent: WriteOptions, named: StoreOptions
) -> None:
    """Have a worker run a job now. With --wait, exit 1 unless it did its work."""
    with named.open() as stores:
        plan = plan_trigger(stores, job, lambda: named.project.inventory_at_hand, tick)
    run = _apply_and_wait(Write(stores.name, "trigger", consent), plan, wait=wait)
    if run and not Outcome(run.outcome).did_its_work:
        raise typer.Exit(1)


@app.command(epilog="Example: cronctl cancel send_invoices --reason 'wrong prices'")
def cancel(job: JobArgument, wait: WaitOption = False, *, consent: WriteOptions, named: StoreOptions) -> None:
    """Stop a job's run, and drop its waiting retries and triggers. The lease is kept until the run has ended."""
    with named.open() as stores:
        plan = plan_cancel(stores, job, lambda: named.project.inventory_at_hand)
    _apply_and_wait(Write(stores.name, "cancel", consent), plan, wait=wait)


@app.command(epilog="Example: cronctl dismiss send_invoices --reason 'sent the rest by hand'")
def dismiss(job: JobArgument, *, consent: WriteOptions, named: StoreOptions) -> None:
    """Record that a job's failed run, missed tick or lost effects have been dealt with, which clears `status`."""
    with named.open() as stores:
        plan = plan_dismiss(stores, job, lambda: named.project.inventory_at_hand)
    Write(stores.name, "dismiss", consent).run(plan)


def _apply_and_wait(write: Write, run_plan: RunPlan, *, wait: bool) -> PastRun | None:
    """Returns the run, if it was waited for."""
    plan, ended = run_plan
    if not wait:
        write.run(plan)
        return None
    if ended is None:
        raise CronctlError("This job's scheduler keeps no outcome to wait for. Repeat without --wait.")
    if not write.confirm(plan.changes, plan.notes):
        write.finish()
        return None
    plan.apply(write.audit)
    run = wait_for(ended)
    write.finish(extra={"run": run}, summary=f"{run.job}: {run_words(run)}")
    return run


def wait_for(ended: Callable[[], T | None]) -> T:
    failed_polls = 0
    while True:
        try:
            run = ended()
        except (Unreachable, Busy) as error:
            failed_polls += 1
            if failed_polls == MAX_FAILED_POLLS:
                raise CronctlError(f"The request WAS made, and its outcome is not known: {error}") from None
        else:
            if run:
                return run
            failed_polls = 0
        sleep(POLL_SECONDS)
