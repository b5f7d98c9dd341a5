"""Other schedulers' locks. Unlike a lease, one whose holder is seen to be alive is never released."""

from collections.abc import Callable
from typing import NamedTuple

from cronctl.backends.protocol import Plan, Unlockable, combine
from cronctl.backends.snapshot import Lock, LockState, Part
from cronctl.backends.stores import Stores
from cronctl.errors import Refused, did_you_mean
from cronctl.jobs import Inventory
from cronctl.operate.stored_jobs import all_schedules, stored_name


class UnlockPlan(NamedTuple):
    location: str  # of the store
    plan: Plan


def list_locks(stores: Stores) -> list[Lock] | None:
    """None where only leases are to be expected."""
    keeping = [store for store in stores.schedulers if isinstance(store, Unlockable)]
    if not keeping and (stores.lease_table or not stores.schedulers):
        return None
    return [lock for store in keeping for lock in store.snapshot(Part.LEASES).locks or ()]


def plan_unlock(
    stores: Stores, given: str, inventory: Callable[[], Inventory | None], *, force: bool, owner: str | None
) -> UnlockPlan | None:
    """By the lock's name or its job's. None where there is no such lock."""
    held = list_locks(stores) or []
    name = given
    if held:
        names = {name for lock in held for name in (lock.name, lock.job) if name}
        name = stored_name(given, names, inventory, all_schedules(stores))
    for store in stores.schedulers:
        if not isinstance(store, Unlockable):
            continue
        locks = [lock for lock in store.snapshot(Part.LEASES).locks or () if name in (lock.name, lock.job)]
        if not locks:
            continue
        if owner is not None and all(lock.holder != owner for lock in locks):
            raise Refused(f"{name} is held by {locks[0].holder}, and --owner names someone else.")
        locks = [lock for lock in locks if owner in (None, lock.holder)]
        releasable = [lock for lock in locks if lock.state is not LockState.LIVE]
        if not releasable:
            raise Refused(
                f"{name} is held by {locks[0].holder}, which is still running: {locks[0].evidence}.\n"
                "Releasing the lock would let a second run start beside it. `cronctl cancel` stops the run."
            )
        plan = combine([store.plan_unlock(lock, force=force and owner is not None) for lock in releasable])
        return UnlockPlan(store.location, plan._replace(notes=list(dict.fromkeys(plan.notes))))
    if stores.schedulers and not stores.lease_table:
        hint = did_you_mean(name, [lock.name for lock in held]) or " `cronctl lease list` shows those that are."
        raise Refused(f"No lock named {name} is held, so there is nothing to release.{hint}")
    return None
