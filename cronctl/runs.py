"""How many times a job starts each tick: registrations in one process, times schedulers, if the work is consumed."""

from dataclasses import dataclass

from cronctl.jobs import Job, Scope, State
from cronctl.schedulers import Processes, scheduler_named

PER_PROCESS = {
    Processes.EACH_FIRES: "in each process that runs it",
    Processes.ONLY_ONE: "for each process that runs its scheduler",
    Processes.SHARE_TICKS: "however many processes run it",
    Processes.UNKNOWN: "in one process; what several do is not known",
}


@dataclass(frozen=True)
class Runs:
    count: int | None  # None: it is not known
    why: str


def sharing(job: Job) -> Processes:
    """What comes of several processes. A job of scope `both` is meant for each one, whatever its scheduler."""
    if job.scope == Scope.BOTH:
        return Processes.EACH_FIRES
    return scheduler_named(job.scheduler).processes


def runs_in_one_process(job: Job) -> Runs:
    """What the source alone tells."""
    return runs_per_tick(job, Runs(1, PER_PROCESS[sharing(job)]), meets_condition=False)


def runs_per_tick(job: Job, schedulers: Runs, *, meets_condition: bool = True) -> Runs:
    """`schedulers` is how many fire each tick for it. With `meets_condition`, only those where its condition holds."""
    if job.registrations == 0:
        return Runs(0, job.invalid or job.why_unregistered or "it is never registered")
    if job.consumed is False:
        return Runs(0, job.why_unconsumed or "no worker can run it")
    if not schedulers.count:
        return schedulers
    if job.state in (State.DISABLED, State.PAUSED):
        return Runs(None, f"none while it is {job.state_words}")
    if job.state and not meets_condition:
        return Runs(None, f"it starts {job.state_words}")
    if job.copies is None:
        return Runs(None, job.why_copies or "how often it is registered is not known")
    if not job.registered and not job.state:
        doubt = job.why_unregistered or "that was not shown"
        return Runs(None, f"{job.copies * schedulers.count} ({schedulers.why}) if it is registered, and {doubt}")
    if job.why_unconsumed:
        return Runs(None, f"it may have no worker: {job.why_unconsumed}")
    reasons = filter(None, (schedulers.why, job.why_copies))
    return Runs(job.copies * schedulers.count, "; ".join(reasons))
