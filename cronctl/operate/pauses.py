"""`switch disable` and `enable` for jobs and queues that another scheduler's store can pause."""

from collections.abc import Sequence
from typing import NamedTuple

from cronctl.backends.protocol import Plan, SchedulerStore
from cronctl.backends.snapshot import Part, ScheduleState, SwitchKey
from cronctl.backends.stores import Stores
from cronctl.errors import CronctlError, Refused
from cronctl.job_names import UnknownJob
from cronctl.jobs import Inventory
from cronctl.operate.job_index import JobIndex
from cronctl.operate.stop_wait import Stop
from cronctl.operate.stored_jobs import KeptSchedule, all_schedules, find_targets, kept_schedules, schedules_of
from cronctl.operate.switch_plan import SwitchOptions, cannot_end
from cronctl.operate.undone import with_acceptance
from cronctl.text.words import join_truncated


class PausePlan(NamedTuple):
    location: str  # of the store
    plan: Plan
    stop: Stop


def plan_pause(
    stores: Stores, inventory: Inventory | None, options: SwitchOptions, queues: Sequence[str]
) -> PausePlan | None:
    """None where the operator named nothing in such a store."""
    if not stores.schedulers and not queues:
        return None
    index = JobIndex.read(stores, inventory)
    flags = [name for name in options.names if index.matching_flags(name)]
    jobs = [name for name in (*options.names, *options.jobs) if name not in flags or name in options.jobs]
    found = {name: _find(stores, index, name) for name in jobs}
    keys = [SwitchKey("job", one.schedule.name, one.store.name) for kept in found.values() for one in kept]
    keys += [SwitchKey("queue", queue, _queue_store(stores).name) for queue in queues]
    if not keys:
        return None

    store = next(store for store in stores.schedulers if store.name == keys[0].store)
    others = [name for name in (*flags, *jobs) if not found.get(name)]
    others += [key.name for key in keys if key.store != store.name]
    if others or options.all_flags:
        raise Refused(
            f"{keys[0].name} is in {store.profile.title}, and {join_truncated(others) or '--all'} is not. "
            "Nothing was changed: switch one store at a time."
        )
    keys = list(dict.fromkeys(keys))
    now = store.snapshot(Part.NONE).at
    request = options._replace(lasts=None).request(keys, now)
    plan = store.plan_switch(request)
    notes = plan.notes if plan.changes else ()
    plan = plan._replace(notes=[*notes, *request.already_notes(plan.changes)], undo=request.undo)
    if options.lasts:
        raise cannot_end(store.profile.title)
    if options.wait and any(key.kind != "queue" for key in keys):
        raise Refused(
            f"{store.profile.title} does not show what is running, so nothing was changed. Repeat without --wait."
        )
    if not options.off:
        plan = with_acceptance(plan, stores, store.location, keys, now)
    return PausePlan(store.location, plan, Stop(keys))


def _find(stores: Stores, index: JobIndex, given: str) -> list[KeptSchedule]:
    kept = kept_schedules(stores)
    try:
        jobs = find_targets(given, index.inventory, all_schedules(stores))
    except UnknownJob as error:
        if any(store.is_set_up for store in stores.switchable):  # it may be a switch that is stored there
            return []
        raise Refused(str(error)) from None
    found = [one for job in jobs for one in schedules_of(job, kept)]
    if found and len({job.scheduler for job in jobs}) > 1:
        raise Refused(f"{given} is the name of jobs on {' and on '.join(sorted({job.scheduler for job in jobs}))}.")
    for one in found:
        if one.schedule.state is ScheduleState.ENDED:
            raise Refused(f"{one.schedule.name} has ended, so there is nothing to switch.")
    owners = [store for store in stores.schedulers if any(map(store.owns, jobs))]
    if owners and not found and not any(store.is_set_up for store in stores.switchable):
        raise Refused(f"{given} is in the source, and not in {owners[0].profile.title} at {owners[0].location}.")
    return found


def _queue_store(stores: Stores) -> SchedulerStore:
    for store in stores.schedulers:
        if store.snapshot(Part.SCHEDULES).queues is not None:
            return store
    raise CronctlError("--queue needs BullMQ's Redis. Give --redis, or set queues.redis in cronctl.yaml.")
