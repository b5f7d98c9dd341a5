"""Which schedules in other schedulers' stores a job of the source is, and which jobs an operator's word means."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from cronctl.backends.protocol import SchedulerStore
from cronctl.backends.snapshot import Part, StoredSchedule
from cronctl.backends.stores import Stores
from cronctl.job_names import JOB_PREFIX, UnknownJob, ambiguous, find_jobs
from cronctl.jobs import Inventory, Job
from cronctl.schedulers import scheduler_named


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


def find_known_jobs(
    given: str,
    declared: Sequence[Job],
    schedules: Sequence[StoredSchedule] = (),
    names: Iterable[str] = (),
    *,
    by_method: bool = True,
) -> list[Job]:
    """As `find_jobs`, among the source's jobs and those that only a store has: a schedule, or a lease's bare name."""
    in_source = {(job.scheduler, name) for job in declared for name in names_of(job)}
    jobs = list(declared)
    aliases: dict[str, set[str]] = defaultdict(set)
    for schedule in schedules:
        its_declared_names = [name for name in schedule.names if (schedule.scheduler, name) in in_source]
        if not its_declared_names or (schedule.name == given and given not in its_declared_names):
            jobs.append(_as_job(schedule))
        for name in its_declared_names or [schedule.name]:
            aliases[name] |= {*schedule.names, schedule.task or schedule.name}
    bare_names = set(names).difference(*map(names_of, jobs), *aliases.values())
    jobs += [Job(name=name, file="", line=0, via="") for name in sorted(bare_names)]
    return find_jobs(jobs, given, aliases, by_method=by_method)


def find_targets(
    given: str, source: Inventory | None, schedules: Sequence[StoredSchedule] = (), names: Iterable[str] = ()
) -> list[Job]:
    """The jobs to start or stop. Only the whole source shows that a method is no other job's too, and no flag."""
    source_is_whole = source is not None and source.complete
    jobs = find_known_jobs(given, source.jobs if source else (), schedules, names, by_method=source_is_whole)
    return [_as_named(job, given) for job in jobs]


def _as_named(job: Job, given: str) -> Job:
    """Alpha::poll does not stand for Beta::poll, though both are the job Base::poll."""
    name = given.removeprefix(JOB_PREFIX)
    if len(job.runs_as) > 1 and name in job.runs_as:
        return replace(job, name=name, runs_as=(name,))
    return job


def stored_name(
    given: str,
    names: Collection[str],
    inventory: Callable[[], Inventory | None],
    schedules: Sequence[StoredSchedule] = (),
) -> str:
    """The one of these run-time names that an operator's word means. The source is read only if it is none itself.

    A word that means none of them comes back as the job's name, or as it is, for the caller to refuse.
    """
    if given in names:
        return given
    source = inventory()
    try:
        jobs = find_known_jobs(given, source.jobs if source else (), schedules, names)
    except UnknownJob:
        return given
    jobs = [_as_named(job, given) for job in jobs]
    found = {name for job in jobs for name in job.run_time_names if name in names}
    if len(found) > 1:
        raise ambiguous(given, found)
    return next(iter(found), jobs[0].name)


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
        dialect=stored.dialect or scheduler_named(stored.scheduler).dialect,
        timezone=stored.timezone,
        scope=stored.scope,
        flag=stored.flag,
        timeout_seconds=stored.timeout_seconds,
        lane=stored.lane,
        registered=True,
        unread=("schedule",) if is_unread else (),
        symbol=stored.task,
    )
