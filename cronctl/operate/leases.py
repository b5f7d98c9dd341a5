"""Leases held against what is known of their jobs, and when releasing one is safe."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from cronctl.backends.protocol import Plan, Releasable, no_change
from cronctl.backends.snapshot import Lease, LeaseState, Part, Snapshot
from cronctl.backends.stores import Stores
from cronctl.errors import Refused, did_you_mean
from cronctl.jobs import Inventory
from cronctl.operate.job_index import JobIndex
from cronctl.operate.stored_jobs import stored_name
from cronctl.text.words import format_duration

FORCED_NOTES = (
    "This does not stop the run. A second run can start beside it at the next tick, and that cannot be undone.",
    "Where the holder is the only worker, its own in-process lock may keep the job blocked until it restarts.",
)
FORCED_NOTES_ON_CRONCTL = (
    "The run is told to stop at its next renewal, and can no longer commit through `run.transaction()`.",
    "Unless the job is switched off, another process can start it before this run has stopped. "
    "`cronctl cancel` keeps the lease until then.",
)


def read_leases(stores: Stores) -> Snapshot:
    snapshot = stores.snapshot(Part.SCHEDULES | Part.LEASES)
    if snapshot.leases is None:
        raise stores.not_found
    return snapshot


def list_leases(snapshot: Snapshot, source: Callable[[], Inventory | None]) -> list[Lease]:
    """The source is asked only of a lease that is no run of cronctl's scheduler, which registers its timeouts."""
    leases, schedules = snapshot.leases or (), snapshot.schedules or ()
    own_runs = {(stored.name, stored.lease_owner) for stored in schedules}
    inventory = None
    if any((lease.name, lease.owner) not in own_runs for lease in leases):
        inventory = source()
    return with_job_details(leases, JobIndex(inventory, schedules))


def with_job_details(leases: Iterable[Lease], index: JobIndex) -> list[Lease]:
    """Adds what a store cannot know: each job's timeout, whether the run is past it, and whether the job exists."""
    knows_every_name = index.knows_every("name")
    detailed = []
    for lease in leases:
        if lease.name in index.by_name:
            timeout = index.timeout(lease.name)
            state = lease.state
            if state is LeaseState.LIVE and timeout and lease.held_seconds > timeout:
                state = LeaseState.OVERRUN
            detailed.append(replace(lease, state=state, timeout_seconds=timeout, declared=True))
        elif knows_every_name:
            detailed.append(replace(lease, declared=False))
        else:
            detailed.append(lease)
    return detailed


def plan_release(
    stores: Stores, name: str, inventory: Callable[[], Inventory | None], *, force: bool, owner: str | None
) -> Plan:
    """Refuses if releasing it could start a second run that nobody asked for."""
    store = _lease_store(stores)
    snapshot = read_leases(stores)
    held = {lease.name: lease for lease in snapshot.leases or ()}
    name = stored_name(name, held, inventory)
    if name not in held:
        holds = [hold.snapshot(Part.SWITCHES) for hold in stores.switchable if hold.traits.by_lease]
        if any(switch.key.name == name for hold in holds for switch in hold.switches or ()):
            raise Refused(f"{name} is switched off. `cronctl switch enable --job` lets it run again.")
        hint = did_you_mean(name, held) or " `cronctl lease list` shows those there are."
        raise Refused(f"There is no lease named {name}, so there is nothing to release.{hint}")
    lease = held[name]
    if owner is not None and owner != lease.owner:
        raise Refused(
            f"{name} is held by {lease.holder}, and --owner names someone else. It may have changed hands.\n"
            "`cronctl lease list` shows the full owner."
        )
    if lease.state is LeaseState.EXPIRED:
        plan = store.plan_release(lease, force=False)
        return plan._replace(notes=["It has expired, so it blocks nothing.", *plan.notes])
    if not (force and owner):
        raise Refused(_why_release_is_unsafe(lease))
    plan = store.plan_release(lease, force=True)
    is_cronctls = lease.role is not None and any(job.name == name for job in snapshot.schedules or ())
    notes = FORCED_NOTES_ON_CRONCTL if is_cronctls else FORCED_NOTES
    return plan._replace(notes=[*notes, *plan.notes])


def plan_release_expired(stores: Stores) -> Plan:
    store = _lease_store(stores)
    expired = [lease for lease in store.snapshot(Part.LEASES).leases or () if lease.state is LeaseState.EXPIRED]
    if not expired:
        return no_change("No lease has expired.")
    return store.plan_release_expired(expired)


def _lease_store(stores: Stores) -> Releasable:
    if stores.lease_table is None:
        raise stores.not_found
    return stores.lease_table


def _why_release_is_unsafe(lease: Lease) -> str:
    held = f"{lease.name} is held by {lease.holder}"
    force = "--force --owner <the full owner, from `cronctl lease list`>"
    expires_in = format_duration(lease.expires_in_seconds)
    if lease.renewed_seconds_ago is None:
        return (
            f"{held} for another {expires_in}, longer than lease.ttl. It may still be running.\n"
            "Releasing the lease would let a second run start beside it. Make sure that it has ended,\n"
            f"then repeat with {force}."
        )
    renewed = format_duration(lease.renewed_seconds_ago)
    if lease.state is LeaseState.STALE:
        return (
            f"{held}, last renewed {renewed} ago. That process may be dead, or only stalled.\n"
            "Releasing the lease could let a second run start beside it. "
            f"Wait instead: it frees itself in {expires_in}.\n"
            f"Or repeat with {force}."
        )
    return (
        f"{held}, renewed {renewed} ago. It is still running.\n"
        "Releasing the lease would let a second run start beside it. Restart that process instead,\n"
        f"or repeat with {force}."
    )
