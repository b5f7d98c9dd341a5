"""Starting, stopping and dismissing one job's runs, in whichever store keeps the job."""

from datetime import datetime
from typing import NamedTuple

from cronctl.backends.protocol import Backend, Cancellable, Dismissable, Plan, RunPlan, Stores, Triggerable
from cronctl.backends.snapshot import Part, StoredSchedule
from cronctl.errors import Refused, did_you_mean
from cronctl.schedule import load_zone
from cronctl.schedulers import CRONCTL
from cronctl.text.times import parse_time


class StoredJob(NamedTuple):
    store: Backend
    schedule: StoredSchedule
    at: datetime  # by that store's clock


def plan_trigger(stores: Stores, name: str, tick: str | None) -> RunPlan:
    store, job, at = _find(stores, name)
    if not isinstance(store, Triggerable):
        raise Refused(f"{job.name} is in {store.name}, where cronctl cannot start a run.")
    if tick is None:
        return store.plan_trigger(job, None)
    return store.plan_trigger(job, parse_time(tick, "--tick", load_zone(job.timezone or "UTC"), at, past=True))


def plan_cancel(stores: Stores, name: str) -> RunPlan:
    store, job, _ = _find(stores, name)
    if not isinstance(store, Cancellable):
        raise Refused(f"{job.name} is in {store.name}, where cronctl cannot stop a run.")
    return store.plan_cancel(job)


def plan_dismiss(stores: Stores, name: str) -> Plan:
    store, job, _ = _find_by_effects(stores, name) or _find(stores, name)
    if not isinstance(store, Dismissable):
        raise Refused(f"{job.name} runs on {job.scheduler}, where only a later run clears a failure.")
    return store.plan_dismiss(job)


def _find_by_effects(stores: Stores, name: str) -> StoredJob | None:
    """A replay can lose effects of a pass that no scheduler has registered."""
    for store in stores.backends:
        snapshot = store.snapshot(Part.SCHEDULES | Part.RUNS)
        is_registered = any(schedule.name == name for schedule in snapshot.schedules or ())
        if not is_registered and any(owed.job == name for owed in snapshot.effects or ()):
            return StoredJob(store, StoredSchedule(name, CRONCTL.name), snapshot.at)
    return None


def _find(stores: Stores, name: str) -> StoredJob:
    """By its run-time name, or else by an alias. Never by a guess, since the job may move money."""
    known: list[StoredJob] = []
    for store in (*stores.backends, *stores.schedulers):
        snapshot = store.snapshot(Part.SCHEDULES)
        known += [StoredJob(store, schedule, snapshot.at) for schedule in snapshot.schedules or ()]
    found = [job for job in known if name in (job.schedule.name, job.schedule.key)]
    if not found:
        found = [job for job in known if name in (*job.schedule.aliases, job.schedule.task)]
    if not found:
        hint = did_you_mean(name, [job.schedule.name for job in known])
        raise Refused(f"No scheduler has registered a job named {name} in {stores.name}.{hint}")
    if len(found) > 1:
        choices = " or ".join(f"{job.schedule.key or job.schedule.name} ({job.schedule.scheduler})" for job in found)
        raise Refused(f"{name} could be {choices}.")
    return found[0]
