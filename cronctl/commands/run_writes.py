"""What `trigger` and `cancel` share: the write, and then waiting for the run to end."""

from collections.abc import Callable
from time import sleep
from typing import TypeVar

from cronctl.backends.protocol import RunPlan
from cronctl.commands.writes import Write
from cronctl.db.failures import Busy, Unreachable
from cronctl.errors import CronctlError
from cronctl.history import PastRun
from cronctl.output.history import error_words, format_seconds

T = TypeVar("T")
POLL_SECONDS = 0.25
MAX_FAILED_POLLS = 20  # in a row


def apply_and_wait(write: Write, run_plan: RunPlan, *, wait: bool) -> PastRun | None:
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
    summary = f"{run.job}: {run.outcome.replace('_', ' ')}"
    if run.duration_seconds is not None:
        summary += f" after {format_seconds(run.duration_seconds)}"
    write.finish(extra={"run": run}, summary=f"{summary}. {error_words(run)}".strip())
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
