"""Switches that cronctl turned off, and that something else has turned on again."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

from cronctl.audit import Audit, AuditRecord, Change
from cronctl.backends.protocol import Plan
from cronctl.backends.snapshot import Part, SwitchKey
from cronctl.backends.stores import Stores
from cronctl.backends.switching import DISABLE_ACTION, OFF_UNTIL, ON, decode_time, latest_records
from cronctl.operate.job_index import JobIndex
from cronctl.operate.switches import SwitchStatus

ON_BY_OTHER_MEANS = "on, by other means"


def standing_stops(stores: Stores, location: str, at: datetime) -> dict[str, AuditRecord]:
    """By subject, the record of each switch that should still be off in that store."""
    shared = stores.shared_records() if location == stores.name else None
    stops = {}
    for subject, record in latest_records(location, shared or ()).items():
        ends_at = decode_time(record.after, OFF_UNTIL)
        if record.action == DISABLE_ACTION and (ends_at is None or at < ends_at):
            stops[subject] = record
    return stops


def find_undone(stores: Stores, index: JobIndex, switches: Sequence[SwitchStatus], at: datetime) -> list[AuditRecord]:
    """Only of switches that are seen to be on: one in a store that was not read may still be off."""
    stops = standing_stops(stores, stores.name, at)
    seen = {switch.name for switch in switches if switch.kind == "flag" and switch.state == "on"}
    if not index.inventory and any(store.traits.read_inline for store in stores.switchable):
        seen |= flags_among(stops)
    if not stores.unread:
        seen |= {f"job {name}" for name in index.by_name}
    records = [record for subject, record in stops.items() if subject in seen]

    for store in stores.schedulers:
        its_stops = stops if store.location == stores.name else standing_stops(stores, store.location, at)
        if not its_stops:
            continue
        snapshot = store.snapshot(Part.SCHEDULES)
        kept = {f"job {stored.name}" for stored in snapshot.schedules or ()}
        kept |= {f"queue {queue.name}" for queue in snapshot.queues or ()}
        records += [record for subject, record in its_stops.items() if subject in kept]

    off = {switch.subject for switch in switches if switch.state == "off"}
    return [record for record in dict.fromkeys(records) if record.subject not in off]


def flags_among(stops: dict[str, AuditRecord]) -> set[str]:
    return {subject for subject in stops if SwitchKey.from_subject(subject).kind == "flag"}


def with_acceptance(plan: Plan, stores: Stores, location: str, keys: Sequence[SwitchKey], at: datetime) -> Plan:
    """For `switch enable`: it records that a switch which is on already is meant to be."""
    stops = standing_stops(stores, location, at)
    already_on = {key.subject for key in keys} - {change.subject for change in plan.changes}
    accepted = [Change(subject, ON_BY_OTHER_MEANS, ON) for subject in sorted(already_on & stops.keys())]
    if not accepted:
        return plan
    return Plan(
        changes=[*plan.changes, *accepted],
        apply=partial(_apply, plan, stores, accepted, at),
        notes=plan.notes,
        undo=lambda committed: plan.undo([change for change in committed if change not in accepted]),
    )


def _apply(plan: Plan, stores: Stores, accepted: Sequence[Change], at: datetime, audit: Audit) -> Sequence[str]:
    notes = plan.apply(audit) if plan.changes else ()
    if stores.tables and audit.store == stores.name:
        with stores.tables.writing(audit) as transaction:
            transaction.record(accepted)
    else:
        audit.check_file()
        audit.record_in_file(accepted, at)
    return notes
