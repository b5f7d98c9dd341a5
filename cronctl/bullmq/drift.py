"""The schedules in Redis, held against those that the source declares."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from cronctl.bullmq.rules import CHANGED, MISSING, MOVED, UNCHECKED, UNDECLARED
from cronctl.bullmq.snapshot import Scheduler, Snapshot, State
from cronctl.errors import CronctlError
from cronctl.findings import Finding
from cronctl.jobs import Inventory, Job
from cronctl.schedule import Timing, interval_words, parse
from cronctl.schedulers import BULLMQ, scheduler_named


class Live(NamedTuple):
    queue: str
    scheduler: Scheduler


def declared_jobs(inventory: Inventory | None) -> list[Job]:
    """Those that are BullMQ's, or may be."""
    jobs = inventory.jobs if inventory else ()
    return [job for job in jobs if job.registered is not False and _may_be_bullmq(job)]


def _may_be_bullmq(job: Job) -> bool:
    scheduler = scheduler_named(job.scheduler)
    return scheduler is BULLMQ or (not scheduler.is_known and BULLMQ.dialect in Timing(job).dialects)


def schedule_words(schedule: Job | Scheduler) -> str:
    if schedule.cron is None:
        return interval_words(schedule.every_seconds) if schedule.every_seconds else "an unknown schedule"
    with suppress(CronctlError):
        return parse(schedule.cron, "bullmq").words
    return schedule.cron


def drift(snapshot: Snapshot, jobs: list[Job], *, all_read: bool) -> Iterator[Finding]:
    """Where Redis and the source differ. Unless `all_read`, a schedule may be declared in a file that was not read."""
    checked = {queue.name for queue in snapshot.queues}
    everything = [Live(queue.name, scheduler) for queue in snapshot.queues for scheduler in queue.schedulers]
    unsure = {name: job for job in jobs if job.scheduler != BULLMQ.name for name in job.runs_as or (job.name,)}
    jobs = [job for job in jobs if job.scheduler == BULLMQ.name]
    declared = [(name, job) for job in jobs if "name" not in job.unread for name in job.runs_as or (job.name,)]
    matches = _match(declared, everything)
    seen = {job.via for _, job in matches if job.lane is None}
    for name, job in declared:
        if own := matches.get((name, job)):
            yield from _differences(name, job, own)
        else:
            yield from _missing(name, job, checked, default_lane_seen=job.via in seen)
    nameless = [job for job in jobs if "name" in job.unread and job.lane in (None, *checked)]
    for job in nameless:
        yield _unchecked(job, "its id is only known at run time, so a schedule that may be its own is not reported")
    claimed = {live for own in matches.values() for live in own}
    for live in everything:
        if live in claimed or live.scheduler.state is State.ENDED:
            continue
        if namesake := unsure.get(live.scheduler.label):
            yield _unchecked(namesake, "Redis has its name, but its engine is not known: cronctl.yaml can declare it")
        elif all_read and not any(_is_exact(job, live) for job in nameless):
            yield _undeclared(live, any_declared=bool(jobs))


def _match(declared: list[tuple[str, Job]], everything: list[Live]) -> dict[tuple[str, Job], list[Live]]:
    """Each declaration's schedules. Exact matches come first, since a name may repeat on other queues and patterns."""
    by_name: dict[str, list[Live]] = {}
    for live in everything:
        for name in {live.scheduler.key, live.scheduler.label}:
            by_name.setdefault(name, []).append(live)
    matches = {
        (name, job): own
        for name, job in declared
        if (own := [live for live in by_name.get(name, ()) if _is_exact(job, live)])
    }
    claimed = {live for own in matches.values() for live in own}
    for any_lane in (False, True):
        for name, job in declared:
            free = (
                live for live in by_name.get(name, ()) if live not in claimed and (any_lane or _is_on_lane(job, live))
            )
            if (name, job) not in matches and (nearest := next(free, None)):
                matches[name, job] = [nearest]
                claimed.add(nearest)
    return matches


def _is_on_lane(job: Job, live: Live) -> bool:
    return job.lane in (None, live.queue)


def _is_exact(job: Job, live: Live) -> bool:
    return _is_on_lane(job, live) and _agrees(job, live.scheduler)


def _agrees(job: Job, scheduler: Scheduler) -> bool:
    """As far as the source could be read."""
    if job.cron is None:
        return job.every_seconds is None or job.every_seconds == scheduler.every_seconds
    same_zone = "timezone" in job.unread or (job.timezone or "").lower() == (scheduler.timezone or "").lower()
    return same_zone and scheduler.cron is not None and schedule_words(job) == schedule_words(scheduler)


def _differences(name: str, job: Job, own: list[Live]) -> Iterator[Finding]:
    live, queues = own[0], sorted({live.queue for live in own})
    if len(queues) > 1 and "lane" not in job.unread:
        message = f"{name} is declared once, and scheduled on {' and on '.join(queues)}"
        help = f"remove it from the queue that it left: {_removal(live.scheduler)}"
        yield MOVED.finding(message, job.file, job.line, help=help, subject=name)
    if not _is_on_lane(job, live):
        message = f"{name} is declared on {job.lane}, and scheduled on {live.queue}"
        help = f"once it is registered on {job.lane}, remove it from {live.queue}: {_removal(live.scheduler)}"
        yield MOVED.finding(message, job.file, job.line, help=help, subject=name)
    if not _agrees(job, live.scheduler):
        message = f"{name} has another schedule on {live.queue} than in the source"
        detail = f"source: {_written(job)}\nRedis:  {_written(live.scheduler)}"
        help = "deploy this source, or check out the commit that is deployed"
        yield CHANGED.finding(message, job.file, job.line, detail=detail, help=help, subject=name)
    elif job.cron is None and job.every_seconds is None:
        yield _unchecked(job, f"its schedule could not be read; Redis has {_written(live.scheduler)}")


def _missing(name: str, job: Job, checked: set[str], *, default_lane_seen: bool) -> Iterator[Finding]:
    """A job with no lane is on its decorator's default queue, which was checked if that decorator's jobs were found."""
    if job.lane in checked or (job.lane is None and "lane" not in job.unread and default_lane_seen):
        yield MISSING.finding(
            f"{name} has no schedule on {job.lane or 'any queue that was checked'}, so it does not run",
            job.file,
            job.line,
            detail=f"the source has {_written(job)}",
            help="check that this source is deployed, and that the process which registers it has booted with crons on",
            subject=name,
        )
    elif job.lane is None:
        yield _unchecked(job, "its queue is not known, and it is on none of those that were checked")


def _unchecked(job: Job, reason: str) -> Finding:
    return UNCHECKED.finding(f"{job.name} could not be checked", job.file, job.line, detail=reason, subject=job.name)


def _undeclared(live: Live, *, any_declared: bool) -> Finding:
    queue, scheduler = live
    removal = f"if a rename or a change left it behind, remove it: {_removal(scheduler)}"
    return UNDECLARED.finding(
        f"{scheduler.label} is scheduled on {queue}, and the source does not declare it there",
        detail=f"{_written(scheduler)}; its next run is at {scheduler.next.isoformat()}",
        help=removal if any_declared else "no BullMQ job was found at all: check --source before you remove anything",
        subject=scheduler.label,
    )


def _removal(scheduler: Scheduler) -> str:
    method = "removeRepeatableByKey" if scheduler.legacy else "removeJobScheduler"
    return f"queue.{method}({json.dumps(scheduler.key)})"


def _written(schedule: Job | Scheduler) -> str:
    if schedule.cron is None:
        return schedule_words(schedule)
    return f"`{schedule.cron}` ({schedule_words(schedule)}){f' in {schedule.timezone}' if schedule.timezone else ''}"
