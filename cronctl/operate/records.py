"""The past: runs, from the store that keeps them, and audit records, from that store and this user's file."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

from cronctl.audit import AuditRecord, read_audit_file
from cronctl.backends.protocol import NoStore
from cronctl.backends.snapshot import Part
from cronctl.backends.stores import Stores
from cronctl.errors import CronctlError, did_you_mean
from cronctl.history import History, RunFilter
from cronctl.jobs import Inventory
from cronctl.operate.past_runs import history_in, history_of, limited
from cronctl.operate.stored_jobs import all_schedules, find_known_jobs, kept_schedules, schedules_of, stored_name
from cronctl.schedulers import CRONCTL


class AuditTrail(NamedTuple):
    records: list[AuditRecord]  # oldest first
    more: bool  # the limit left older ones out
    is_shared: bool  # a store keeps records, so other users' writes are among them
    other_stores: set[str]  # that the file has records of
    damaged_lines: int


def history_name(stores: Stores, given: str, inventory: Callable[[], Inventory | None]) -> str:
    """The run-time name, for any other that cronctl prints. One that is not found is left for the store to refuse."""
    schedules = all_schedules(stores)
    leased = _leased_names(stores)
    name = stored_name(given, leased.union(*(stored.names for stored in schedules)), inventory, schedules)
    if stores.lease_recording and not schedules and name not in leased:
        raise CronctlError(f"No lease of a job named {name} is on record.{did_you_mean(name, leased)}")
    return name


def _leased_names(stores: Stores) -> set[str]:
    """Those whose only history is the record of their leases."""
    if stores.lease_recording is None:
        return set()
    snapshot = stores.snapshot(Part.SCHEDULES | Part.LEASES)
    names = stores.lease_recording.has_run.union(lease.name for lease in snapshot.leases or ())
    return names.difference(stored.name for stored in snapshot.schedules or ())


def read_history(stores: Stores, wanted: RunFilter) -> tuple[History, list[str]]:
    """The runs, and what each store but cronctl's own leaves out."""
    kept = kept_schedules(stores)
    leased = _leased_names(stores)
    has_own = True
    if wanted.job in leased:
        kept, has_own = [], False
    elif wanted.job and kept:
        jobs = find_known_jobs(wanted.job, (), all_schedules(stores))
        kept = [one for job in jobs for one in schedules_of(job, kept)]
        has_own = any(job.scheduler == CRONCTL.name for job in jobs)

    histories, notes = [], []
    own = stores.tables.history(wanted) if stores.tables and has_own else None
    if own is not None:
        histories.append(own)
    for store in stores.schedulers:
        schedules = [one.schedule for one in kept if one.store is store]
        if schedules or not wanted.job:
            histories.append(history_in(store, schedules, wanted))
            notes.append(f"{store.profile.title} {store.profile.history}.")
    recorder, recording = stores.lease_table, stores.lease_recording
    if recorder and recording and (wanted.job in leased or not wanted.job):
        recorded = recorder.recorded_runs([wanted.job] if wanted.job else leased, wanted)
        histories.append(history_of(recorded, wanted, stores.snapshot(Part.NONE).at))
        notes.append("`ended` is a lease that was seen to end. It does not show whether the run did its work.")
        if not recording.is_on:
            notes.append("Leases are no longer recorded. `cronctl db record-leases` puts the trigger back.")
    if not histories and not stores.lease_table:
        raise NoStore(f"{stores.name} has no run history.", "`cronctl run` and `cronctl exec` keep one there.")
    if not histories:
        raise CronctlError(
            f"{stores.name} has no run history.\n"
            "`cronctl lease list` shows what is running now, and `cronctl db record-leases` starts a history of that."
        )
    if not notes:
        return histories[0], []
    runs = [run for history in histories for run in history.runs]
    figures = [job for history in histories for job in history.jobs]
    return limited(History(runs, any(history.more for history in histories), figures), wanted.limit), notes


def read_audit_trail(
    stores: Stores, *, since: datetime | timedelta | None, subject: str | None, limit: int
) -> AuditTrail:
    """The latest `limit` records, or all for 0. `subject` is looked for anywhere in a record's, in any case."""
    if isinstance(since, timedelta):
        since = stores.snapshot(Part.NONE).at - since
    in_file = read_audit_file(stores.name)
    records = in_file.records
    if since:
        records = [record for record in records if record.at >= since]
    if subject:
        records = [record for record in records if subject.lower() in record.subject.lower()]

    shared = None
    if stores.tables:  # one more than the limit shows whether it leaves any out
        shared = stores.tables.audit_records(since=since, subject=subject, limit=limit + 1 if limit else 0)
    records += shared or ()

    records.sort(key=lambda record: record.at)
    more = 0 < limit < len(records)
    if more:
        records = records[-limit:]
    return AuditTrail(records, more, shared is not None, in_file.other_stores, in_file.damaged_lines)
