"""Which schedules in other schedulers' stores a job of the source is, and which jobs an operator's word means."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from cronctl.backends.protocol import SchedulerStore, Stores
from cronctl.backends.snapshot import Part, StoredSchedule
from cronctl.errors import CronctlError
from cronctl.jobs import Inventory, Job, UnknownJob, find_jobs
from cronctl.schedulers import scheduler_named
from cronctl.text.words import join_truncated


class KeptSchedule(NamedTuple):
    store: SchedulerStore
    schedule: StoredSchedule


def names_of(job: Job) -> set[str]:
    return {job.name, *job.runs_as}


def kept_schedules(stores: Stores) -> list[KeptSchedule]:
    return [
        KeptSchedule(store, schedule)
        for store in stores.schedulers
        for schedule in store.snapshot(Part.SCHEDULES).schedules or ()
    ]


def all_schedules(stores: Stores) -> list[StoredSchedule]:
    """Those of cronctl's own scheduler too."""
    return [*(stores.snapshot(Part.SCHEDULES).schedules or ()), *(one.schedule for one in kept_schedules(stores))]


def schedules_of(job: Job, kept: Sequence[KeptSchedule]) -> list[KeptSchedule]:
    """A schedule of the job's own name is it. Only where there is none do aliases count."""
    names = names_of(job)
    owned = [one for one in kept if one.store.owns(job)]
    return [one for one in owned if one.schedule.name in names] or [one for one in owned if one.schedule.names & names]


def find_known_jobs(given: str, declared: Sequence[Job], schedules: Sequence[StoredSchedule]) -> list[Job]:
    """As `find_jobs`, among the source's jobs and those that only a store has."""
    in_source = {(job.scheduler, name) for job in declared for name in names_of(job)}
    stored = [
        _as_job(schedule)
        for schedule in schedules
        if schedule.name == given or not any((schedule.scheduler, name) in in_source for name in schedule.names)
    ]
    stored = [job for job in stored if (job.scheduler, job.name) not in in_source]
    aliased = {schedule.name for schedule in schedules if given in schedule.aliases}
    if len(aliased) == 1 and all(given not in names_of(job) for job in (*declared, *stored)):
        return [job for job in stored if job.name in aliased] or find_jobs(declared, given)
    return find_jobs([*declared, *stored], given)


def find_among_names(given: str, declared: Sequence[Job], names: Iterable[str]) -> list[Job]:
    """As `find_jobs`, among the source's jobs and those of which a store has only the run-time name."""
    others = set(names).difference(*map(names_of, declared))
    return find_jobs([*declared, *(Job(name=name, file="", line=0, via="") for name in sorted(others))], given)


def stored_name(given: str, names: Collection[str], inventory: Callable[[], Inventory | None]) -> str | None:
    """The one of these run-time names that an operator's word means. The source is read only if it is none itself."""
    if given in names:
        return given
    source = inventory()
    try:
        jobs = find_among_names(given, source.jobs if source else (), names)
    except UnknownJob:
        return None
    found = sorted({name for job in jobs for name in job.run_time_names if name in names})
    if len(found) > 1:
        raise CronctlError(f"{given} runs as {join_truncated(found)}. Name one of them.")
    return next(iter(found), None)


def _as_job(stored: StoredSchedule) -> Job:
    is_unread = stored.cron is None and stored.every_seconds is None
    return Job(
        name=stored.name,
        runs_as=(stored.name,),
        file="",
        line=0,
        via="its scheduler's store",
        scheduler=stored.scheduler,
        cron=stored.cron,
        every_seconds=stored.every_seconds,
        dialect=scheduler_named(stored.scheduler).dialect,
        timezone=stored.timezone,
        scope=stored.scope,
        flag=stored.flag,
        timeout_seconds=stored.timeout_seconds,
        lane=stored.lane,
        registered=True,
        unread=("schedule",) if is_unread else (),
        symbol=stored.task,
    )
