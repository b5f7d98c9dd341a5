"""Whether this user, on this machine, could step in right now. It writes nothing to any store."""

from collections.abc import Iterator

from cronctl.backends.checks import Check, CheckVerdict, check_audit_file
from cronctl.backends.protocol import Switchable
from cronctl.backends.snapshot import Part, SwitchKey
from cronctl.backends.stores import Stores
from cronctl.backends.switching import SwitchRequest
from cronctl.config import Config
from cronctl.errors import CronctlError, Refused
from cronctl.jobs import Inventory
from cronctl.operate.advice import fitted
from cronctl.operate.job_index import NO_SOURCE, JobIndex
from cronctl.schedulers import CRONCTL
from cronctl.text.words import join_truncated, plural


def check_source(inventory: Inventory | None) -> Check:
    if inventory is None:
        return Check("source", CheckVerdict.WARNING, f"{NO_SOURCE} Without it, only what a store has can be named.")
    found = f"{plural(len(inventory.jobs), 'job')} and {plural(len(JobIndex(inventory).declarations), 'flag')}"
    if not inventory.complete:
        return Check("source", CheckVerdict.WARNING, f"{found}, and some of it could not be read.")
    return Check("source", CheckVerdict.OK, f"{found}.")


def may_hold_leases(inventory: Inventory | None, config: Config) -> bool:
    """Whether the application has a scheduler of its own, whose jobs `switch disable --job` would hold."""
    jobs = JobIndex(inventory).jobs
    return bool(config.switches.setting) or any(job.takes_lease and job.scheduler != CRONCTL.name for job in jobs)


def check_stores(stores: Stores, inventory: Inventory | None) -> Iterator[Check]:
    for finding in stores.unread:
        yield Check("store", CheckVerdict.PROBLEM, finding.message)
    snapshot = stores.snapshot(Part.SCHEDULES | Part.LEASES)
    has_switches = any(store.is_set_up for store in stores.switchable)
    if snapshot.leases is None and not (has_switches or stores.schedulers or stores.unread):
        yield Check("store", CheckVerdict.PROBLEM, str(fitted(stores.not_found, inventory)))
    if snapshot.schedules:
        yield Check("store", CheckVerdict.OK, f"cronctl's scheduler, with {plural(len(snapshot.schedules), 'job')}.")
    if snapshot.leases is not None:
        yield _check_leases(stores, has_own_history=bool(snapshot.schedules))
    for store in stores.schedulers:
        count = plural(len(store.snapshot(Part.SCHEDULES).schedules or ()), "schedule")
        yield Check("store", CheckVerdict.OK, f"{store.profile.title} in {store.location}, with {count}.")
    for location in dict.fromkeys(store.location for store in stores.schedulers):
        if location.startswith(("redis", "unix")):
            yield check_audit_file(location, "Whether this user may write to that Redis was not tried.")
    if stores.backends:
        yield from _check_flags(stores, JobIndex(inventory, snapshot.schedules))


def _check_leases(stores: Stores, *, has_own_history: bool) -> Check:
    recording = stores.lease_recording
    if recording and not recording.is_on:
        return Check(
            "store", CheckVerdict.WARNING, "cron_lease, whose trigger is gone. `cronctl db record-leases` puts it back."
        )
    if recording:
        return Check("store", CheckVerdict.OK, "cron_lease, which is being recorded.")
    if has_own_history:
        return Check("store", CheckVerdict.OK, "cron_lease.")
    return Check(
        "store", CheckVerdict.OK, "cron_lease. For an application's own, `cronctl db record-leases` adds a history."
    )


def _check_flags(stores: Stores, index: JobIndex) -> Iterator[Check]:
    store = stores.flag_store
    if not index.by_flag and not store.traits.read_inline:
        return
    try:
        store.check_switches(index.declarations)
    except CronctlError as error:
        yield Check("flags", CheckVerdict.PROBLEM, str(fitted(error, index.inventory)))
        return
    ignored = [value for value in index.by_flag if not any(store.owns(job) for job in index.by_flag[value])]
    if ignored:
        why = index.why_unread(ignored[0], store)
        message = f"{join_truncated(ignored)} cannot be switched. For {ignored[0]}, {why}.\n{store.traits.if_unread}"
        yield Check("flags", CheckVerdict.PROBLEM, message)
    elif index.is_empty:
        yield Check(
            "flags", CheckVerdict.PROBLEM, f"In {store.traits.title}, but none can be named without the source."
        )
    else:
        yield _rehearse_disable(store, index)


def _rehearse_disable(store: Switchable, index: JobIndex) -> Check:
    keys = [SwitchKey("flag", value, store.name) for value in index.declarations]
    try:
        store.plan_switch(SwitchRequest(keys, off=True))
    except Refused as error:
        return Check("flags", CheckVerdict.WARNING, f"`switch disable` would refuse: {error}")
    return Check("flags", CheckVerdict.OK, f"In {store.traits.title}.")
