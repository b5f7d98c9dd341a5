"""Audit records, and what a list of them may lack."""

from collections.abc import Sequence
from datetime import datetime

from cronctl.audit import AuditRecord, audit_file
from cronctl.operate.records import AuditTrail
from cronctl.output.table import print_table
from cronctl.output.terminal import complain, say
from cronctl.text.words import format_relative, format_time, plural


def print_audit_records(records: Sequence[AuditRecord], database: str, now: datetime, *, is_filtered: bool) -> None:
    if records:
        rows = [
            (
                format_relative(one.at, now),
                format_time(one.at),
                one.actor,
                one.action,
                one.subject,
                _change(one),
                one.reason,
            )
            for one in records
        ]
        print_table(("WHEN", "AT", "WHO", "ACTION", "WHAT", "CHANGE", "WHY"), rows, prose=("CHANGE", "WHY"))
    elif is_filtered:
        say(f"No matching audit records for {database}.")
    else:
        say(f"No audit records for {database}.")


def _change(record: AuditRecord) -> str | None:
    if record.before is None:
        return record.after
    return f"{record.before} -> {record.after or 'none'}"


def warn_of_gaps(trail: AuditTrail) -> None:
    if trail.more:
        complain("note", f"These are the latest {len(trail.records)}. --limit 0 lists all.")
    if not trail.is_shared:
        complain(
            "note",
            f"Only {audit_file()} was read: there is no cronctl_audit table.\n"
            "Writes by other users, or from other machines, are not in it.",
        )
    if trail.other_stores:
        complain("note", f"The audit file also has records for {', '.join(sorted(trail.other_stores))}.")
    if trail.damaged_lines:
        complain("warning", f"{plural(trail.damaged_lines, 'line')} of {audit_file()} could not be read.")
