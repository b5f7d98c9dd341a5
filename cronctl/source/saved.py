"""An inventory saved as JSON, for machines that do not have the source."""

import json
from dataclasses import replace
from pathlib import Path

import msgspec

from cronctl import schedulers
from cronctl.errors import CronctlError
from cronctl.jobs import Inventory, Job


def load_inventory(file: Path) -> Inventory:
    refusal = f"{file} is not the output of `cronctl inventory --format json`"
    try:
        saved = json.loads(file.read_bytes())
        if not isinstance(saved, dict) or "jobs" not in saved:
            raise CronctlError(f"{refusal}: it has no `jobs`.")
        if saved.get("version", Inventory.version) != Inventory.version:
            raise CronctlError(f"{file} has version {saved['version']}, and this cronctl reads {Inventory.version}.")
        if saved.get("filters"):
            raise CronctlError(
                f"{file} was saved with filters, so it lists only some jobs. Save it again without them."
            )
        inventory = msgspec.convert(saved, Inventory)
    except (ValueError, msgspec.ValidationError) as error:
        raise CronctlError(f"{refusal}: {error}.") from None
    return replace(inventory, jobs=tuple(map(_with_scheduler, inventory.jobs)))


def _with_scheduler(job: Job) -> Job:
    """0.1.0 saved no `scheduler`. Its dialect stood for one, and a job with none went by its file's ending.

    Nor did it save `is_daily_pass`, which only `via` showed.
    """
    if job.scheduler != schedulers.UNKNOWN.name:
        return job
    if job.via == "@periodic" and job.dialect == "procrastinate":
        scheduler = schedulers.PROCRASTINATE
    elif job.file.endswith(".py"):
        scheduler = schedulers.scheduler_for_dialect(job.dialect, schedulers.UNKNOWN_PYTHON)
    elif job.via in ("@Cron", "@Interval", "@Timeout") and job.dialect != "bullmq":
        scheduler = schedulers.NEST_SCHEDULE
    elif job.via == "addInterval":
        scheduler = schedulers.NODE_TIMER
    else:
        scheduler = schedulers.scheduler_for_dialect(job.dialect, schedulers.UNKNOWN_JAVASCRIPT)
    return replace(job, scheduler=scheduler.name, is_daily_pass=job.via == "@daily_pass")
