"""Turning switches off or on: what changes, what counts as a lost race, and its record. The same in every store."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from cronctl.audit import AuditRecord, Change, read_audit_file
from cronctl.backends.snapshot import ScheduleState, StoredSchedule, Switch, SwitchKey
from cronctl.errors import Refused
from cronctl.text.words import join_truncated

# These are a stored format: audit records hold them, and are all that some stores have of who, when and why.
DISABLE_ACTION, ENABLE_ACTION = "switch disable", "switch enable"
ACTIONS = (DISABLE_ACTION, ENABLE_ACTION)
ON, OFF = "on", "off"
OFF_UNTIL_REVIEW = "off, review at "  # followed by an ISO 8601 time
OFF_UNTIL = "off until "  # likewise


def encode_off(review_at: datetime | None, ends_at: datetime | None) -> str:
    if ends_at:
        return OFF_UNTIL + ends_at.isoformat()
    if review_at:
        return OFF_UNTIL_REVIEW + review_at.isoformat()
    return OFF


def decode_time(state: str | None, prefix: str) -> datetime | None:
    if state is None or not state.startswith(prefix):
        return None
    return datetime.fromisoformat(state.removeprefix(prefix))


def latest_records(location: str, shared: Sequence[AuditRecord]) -> dict[str, AuditRecord]:
    """By subject, from this user's file and the database."""
    records = [record for record in (*read_audit_file(location).records, *shared) if record.action in ACTIONS]
    return {record.subject: record for record in sorted(records, key=lambda record: record.at)}


def paused_keys(schedules: Iterable[StoredSchedule], store: str) -> list[SwitchKey]:
    return [SwitchKey("job", stored.name, store) for stored in schedules if stored.state is ScheduleState.PAUSED]


def recorded_switches(
    keys: Sequence[SwitchKey], location: str, shared: Sequence[AuditRecord] | None = None
) -> list[Switch]:
    """Most stores keep only that something is off. Who, when and why are in the audit, if cronctl turned it off."""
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


class SwitchRequest(NamedTuple):
    keys: Sequence[SwitchKey]
    off: bool
    review_at: datetime | None = None
    ends_at: datetime | None = None
    wait: bool = False  # for a running job to end, where that is in the way
    may_create: bool = False  # the application's list, where it has no row

    def changes(self, stored: Iterable[Switch]) -> dict[SwitchKey, Change]:
        """A switch that is off already keeps who, when and why, unless it is given another review time or end."""
        states = {switch.key: encode_off(switch.review_at, switch.ends_at) for switch in stored}
        after = encode_off(self.review_at, self.ends_at) if self.off else ON
        changes = {}
        for key in self.keys:
            before = states.get(key, ON)
            is_off_for_good = before != ON and not before.startswith(OFF_UNTIL)
            if is_off_for_good and self.ends_at:
                raise Refused(
                    f"{key.subject} is already off with no end, and --for would turn it back on. Nothing was changed."
                )
            stays_off = self.off and is_off_for_good and not self.review_at
            if before != after and not stays_off:
                changes[key] = Change(key.subject, before, after)
        return changes

    def already_notes(self, changes: Iterable[Change]) -> list[str]:
        changing = {change.subject for change in changes}
        unchanged = [key.subject for key in self.keys if key.subject not in changing]
        if not unchanged:
            return []
        return [f"Already {OFF if self.off else ON}: {join_truncated(unchanged)}."]

    def undo(self, committed: Sequence[Change]) -> list[str]:
        """cronctl's arguments. A new review time is not undone."""
        flipped = {change.subject for change in committed if ON in (change.before, change.after)}
        keys = sorted((key for key in self.keys if key.subject in flipped), key=lambda key: key.kind != "flag")
        if not keys:
            return []
        return ["switch", "enable" if self.off else "disable", *(word for key in keys for word in key.arguments)]

    def changes_since(self, previewed: Sequence[Switch], stored: Sequence[Switch]) -> dict[SwitchKey, Change]:
        """For the write, with the store locked. It never enables what someone disabled after the preview."""
        changes = self.changes(stored)
        disabled_meanwhile = [one.key.subject for one in stored if one.key in changes and one not in previewed]
        if disabled_meanwhile and not self.off:
            raise Refused(
                f"Someone disabled {', '.join(disabled_meanwhile)} meanwhile, so nothing was changed. "
                "`cronctl switch list` says why."
            )
        return changes
