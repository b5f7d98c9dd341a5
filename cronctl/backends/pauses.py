"""Most stores keep only that something is off. Who, when and why are in the audit, if cronctl turned it off."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from cronctl.audit import AuditRecord
from cronctl.backends.snapshot import ScheduleState, StoredSchedule, Switch, SwitchKey
from cronctl.backends.switching import (
    ACTIONS,
    DISABLE_ACTION,
    OFF_UNTIL_REVIEW,
    decode_time,
    latest_records,
)

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from cronctl.db.session import SqlSession


def paused_keys(schedules: Iterable[StoredSchedule], store: str) -> list[SwitchKey]:
    return [SwitchKey("job", stored.name, store) for stored in schedules if stored.state is ScheduleState.PAUSED]


def shared_records(session: "SqlSession", connection: "Connection") -> list[AuditRecord] | None:
    from cronctl.db.audit import read_latest_of_each_subject  # `cronctl queue` does not load SQLAlchemy
    from cronctl.db.tables import audit as audit_table

    if not session.can_read(audit_table.name):
        return None
    return read_latest_of_each_subject(connection, ACTIONS)


def recorded_switches(
    keys: Sequence[SwitchKey], location: str, shared: Sequence[AuditRecord] | None = None
) -> list[Switch]:
    if not keys:
        return []
    latest = latest_records(location, shared or ())
    switches = []
    for key in keys:
        record = latest.get(key.subject)
        if record and record.action == DISABLE_ACTION:
            review_at = decode_time(record.after, OFF_UNTIL_REVIEW)
            switches.append(Switch(key, record.at, record.actor, record.reason, review_at))
        else:
            switches.append(Switch(key))
    return switches
