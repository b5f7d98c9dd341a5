"""Leases as a table."""

from collections import Counter
from collections.abc import Sequence

from cronctl.backends.snapshot import Lease, LeaseState
from cronctl.output.table import print_table
from cronctl.output.terminal import Style, Styled, say_wrapped
from cronctl.text.words import count_each, format_duration, plural

STYLES: dict[LeaseState, Style] = {
    LeaseState.LIVE: "green",
    LeaseState.STALE: "yellow",
    LeaseState.OVERRUN: "red",
    LeaseState.EXPIRED: "dim",
}


def print_leases(leases: Sequence[Lease], database: str) -> None:
    if not leases:
        say_wrapped(f"0 leases in {database}.")
        return
    _print_table(leases)
    print()
    if any(lease.declared is None and lease.state is LeaseState.LIVE for lease in leases):
        say_wrapped(
            "Where a job's timeout is not known, a hung run shows as live. --source or --inventory gives it.", "dim"
        )
    say_wrapped(f"{plural(len(leases), 'lease')} in {database}: {count_states(leases)}.")


def count_states(leases: Sequence[Lease]) -> str:
    return count_each(Counter(lease.state for lease in leases), LeaseState)


def _print_table(leases: Sequence[Lease]) -> None:
    rows = [
        (
            lease.name,
            Styled(lease.state, STYLES[lease.state]),
            format_duration(lease.held_seconds),
            _expires_in(lease),
            lease_note(lease),
            lease.owner,
        )
        for lease in leases
    ]
    print_table(("JOB", "STATE", "HELD FOR", "EXPIRES IN", "NOTE", "OWNER"), rows, prose=("NOTE",))


def _expires_in(lease: Lease) -> str | None:
    if lease.state is LeaseState.EXPIRED:
        return None
    return format_duration(max(lease.expires_in_seconds, 1))


def lease_note(lease: Lease) -> str:
    notes = []
    if lease.declared is False:
        notes.append("matches no job")
    if lease.state is LeaseState.EXPIRED:
        notes.append(f"expired {format_duration(-lease.expires_in_seconds)} ago, blocks nothing")
    elif lease.renewed_seconds_ago is None:
        notes.append("lasts longer than lease.ttl, so its last renewal is not known")
    elif lease.state is LeaseState.STALE:
        notes.append(
            f"not renewed for {format_duration(lease.renewed_seconds_ago)}, frees itself in {_expires_in(lease)}"
        )
    if lease.state is LeaseState.OVERRUN:
        notes.append(f"past its timeout of {format_duration(lease.timeout_seconds or 0)}, may be hung")
    return "; ".join(notes)
