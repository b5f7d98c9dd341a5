"""Starting, stopping and dismissing one job's runs, in whichever store keeps the job."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from cronctl.backends.celery import call_command
from cronctl.backends.protocol import Backend, Cancellable, Plan, RunPlan, Triggerable
from cronctl.backends.snapshot import Part, StoredSchedule
from cronctl.backends.stores import Stores
from cronctl.errors import Refused, did_you_mean
from cronctl.job_names import UnknownJob, ambiguous
from cronctl.jobs import Inventory
from cronctl.operate.advice import WHERE_IT_IS_KEPT, where_it_is_kept
from cronctl.operate.stored_jobs import find_targets, names_of
from cronctl.schedule import load_zone
from cronctl.schedulers import CELERY, CRONCTL
from cronctl.text.times import parse_time

Source = Callable[[], Inventory | None]  # read only where the word is no stored name


class StoredJob(NamedTuple):
    store: Backend
    schedule: StoredSchedule
    at: datetime  # by that store's clock


def plan_trigger(stores: Stores, name: str, inventory: Source, tick: str | None) -> RunPlan:
    store, job, at = _find(stores, name, inventory)
    if not isinstance(store, Triggerable):
        problem = f"{job.name} is in {store.name}, where cronctl cannot start a run."
        if job.scheduler == CELERY.name:
            problem += f"\nBeat makes up one missed tick when it starts. For another run, use {call_command(job)}."
        raise Refused(problem)
    if tick is None:
        return store.plan_trigger(job, None)
    return store.plan_trigger(job, parse_time(tick, "--tick", load_zone(job.timezone or "UTC"), at, past=True))


def plan_cancel(stores: Stores, name: str, inventory: Source) -> RunPlan:
    store, job, _ = _find(stores, name, inventory)
    if not isinstance(store, Cancellable):
        raise Refused(f"{job.name} is in {store.name}, where cronctl cannot stop a run.")
    return store.plan_cancel(job)


def plan_dismiss(stores: Stores, name: str, inventory: Source) -> Plan:
    store, job, _ = _find(stores, name, inventory, _with_lost_effects(stores))
    if stores.tables is None or store is not stores.tables:
        raise Refused(f"{job.name} runs on {job.scheduler}, where only a later run clears a failure.")
    return stores.tables.plan_dismiss(job)


def _with_lost_effects(stores: Stores) -> list[StoredJob]:
    """A replay can lose effects of a pass that no scheduler has registered."""
    if stores.tables is None:
        return []
    snapshot = stores.tables.snapshot(Part.SCHEDULES | Part.RUNS)
    names = {owed.job for owed in snapshot.effects or ()} - {one.name for one in snapshot.schedules or ()}
    return [StoredJob(stores.tables, StoredSchedule(name, CRONCTL.name), snapshot.at) for name in names]


def _find(stores: Stores, given: str, inventory: Source, unregistered: Sequence[StoredJob] = ()) -> StoredJob:
    """Never by a guess, since the job may move money."""
    known = list(unregistered)
    for store in (*stores.backends, *stores.schedulers):
        snapshot = store.snapshot(Part.SCHEDULES)
        known += [StoredJob(store, schedule, snapshot.at) for schedule in snapshot.schedules or ()]
    found = [one for one in known if given in (one.schedule.name, one.schedule.key)]
    if not found:
        found = _find_by_other_name(stores, given, inventory(), known)
    if len(found) > 1:
        raise ambiguous(given, [f"{one.schedule.key or one.schedule.name} ({one.schedule.scheduler})" for one in found])
    return found[0]


def _find_by_other_name(
    stores: Stores, given: str, inventory: Inventory | None, known: Sequence[StoredJob]
) -> list[StoredJob]:
    try:
        jobs = find_targets(given, inventory, [one.schedule for one in known])
    except UnknownJob:
        hint = did_you_mean(given, [one.schedule.name for one in known])
        raise Refused(f"No scheduler has registered a job named {given} in {stores.name}.{hint}") from None
    meant = {(job.scheduler, name) for job in jobs for name in names_of(job)}
    found = [one for one in known if any((one.schedule.scheduler, name) in meant for name in one.schedule.names)]
    if found:
        return found
    job = jobs[0]
    if job.scheduler == CRONCTL.name:
        raise Refused(f"{job.name} is in the source, and no process has registered it in {stores.name}.")
    if job.scheduler in WHERE_IT_IS_KEPT:
        raise Refused(f"{job.name} is in the source, and not in {stores.name}.\n{where_it_is_kept(job)}")
    raise Refused(f"{job.name} runs on `{job.scheduler}`, where cronctl cannot start, stop or dismiss a run.")
