"""Switches that are forgotten, or that are not what they seem."""

import shlex
from collections.abc import Iterator
from datetime import datetime

from cronctl import rules
from cronctl.audit import AuditRecord
from cronctl.backends.snapshot import SwitchKey
from cronctl.backends.stores import Stores
from cronctl.findings import Finding
from cronctl.jobs import Inventory
from cronctl.operate.job_index import JobIndex
from cronctl.operate.state import StoreState
from cronctl.operate.switches import recorded_elsewhere
from cronctl.operate.undone import find_undone
from cronctl.text.words import format_duration, format_moment


def switch_findings(stores: Stores, state: StoreState, inventory: Inventory | None) -> Iterator[Finding]:
    switches_off = state.switches_off or []
    if state.switch_problem:
        yield state.switch_problem
    for switch in switches_off:
        if switch.review_at and switch.review_due:
            overdue = format_duration(state.snapshot.at - switch.review_at)
            yield rules.SWITCH_FORGOTTEN.finding(
                f"{switch.name} is still off, {overdue} after it was to be reviewed",
                help="enable it, or disable it again with --review-in",
                subject=switch.name,
            )
        if switch.problem:
            message = f"the stored switch {switch.name}: {switch.problem}"
            yield rules.SWITCH_INEFFECTIVE.finding(message, subject=switch.name)
    for switch in recorded_elsewhere(stores, switches_off):
        if switch.kind == "flag":  # a pause is `job-paused`
            yield rules.SWITCH_UNRECORDED.finding(
                f"{switch.name} is off, and who did that, why and its review time cannot be seen from here",
                help="the record may be in a colleague's audit file. `cronctl db upgrade` creates a shared one",
                subject=switch.name,
            )
    if state.switches is not None:
        index = JobIndex(inventory, state.snapshot.schedules)
        for record in find_undone(stores, index, state.switches, state.snapshot.at):
            yield _undone(record, state.snapshot.at)


def _undone(record: AuditRecord, now: datetime) -> Finding:
    key = SwitchKey.from_subject(record.subject)
    how = "by other means than cronctl"
    if record.kept_in == "file":
        how += ", or from another machine"
    return rules.SWITCH_UNDONE.finding(
        f"{record.subject} is on again: it was turned on {how}",
        detail=f"{record.actor} switched it off at {format_moment(record.at, now)}: {record.reason}",
        help=f"disable it again, or accept it with `cronctl switch enable {shlex.join(key.arguments)}`",
        subject=key.name,
    )
