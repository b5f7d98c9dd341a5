"""Leases as a table."""

from collections import Counter
from collections.abc import Sequence

from cronctl.db.leases import Lease, State
from cronctl.output.prose import say_wrapped
from cronctl.output.records import print_records
from cronctl.output.terminal import Style, Styled
from cronctl.text.words import format_duration, plural

STYLES: dict[State, Style] = {State.LIVE: "green", State.STALE: "yellow", State.OVERRUN: "red", State.EXPIRED: "dim"}


def print_leases(leases: Sequence[Lease], database: str) -> None:
    if leases:
        _print_table(leases)
        print()
    counts = count_states(leases)
    say_wrapped(f"{plural(len(leases), 'lease')} in {database}{counts and f': {counts}'}.")
    if any(lease.declared is None and lease.state is State.LIVE for lease in leases):
        say_wrapped(
            "Where a job's timeout is not known, a hung run shows as live. --source or --inventory gives it.", "dim"
        )


def count_states(leases: Sequence[Lease]) -> str:
    states = Counter(lease.state for lease in leases)
    return ", ".join(f"{states[state]:,} {state}" for state in State if states[state])


def _print_table(leases: Sequence[Lease]) -> None:
    rows = [
        (
            lease.name,
            Styled(lease.state, STYLES[lease.state]),
            lease.role,
            format_duration(lease.held_seconds),
            "-" if lease.state is State.EXPIRED else format_duration(max(lease.expires_in_seconds, 1)),
            lease.owner,
            lease_note(lease),
        )
        for lease in leases
    ]
    print_records(("JOB", "STATE", "ROLE", "HELD FOR", "EXPIRES IN", "OWNER", "NOTE"), rows, columns=6)


def lease_note(lease: Lease) -> str:
    notes = ["matches no job"] if lease.declared is False else []
    if lease.state is State.EXPIRED:
        notes.append(f"expired {format_duration(-lease.expires_in_seconds)} ago, blocks nothing")
    elif lease.renewed_seconds_ago is None:
        notes.append("lasts longer than lease.ttl, so its last renewal is not known")
    elif lease.state is State.STALE:
        frees = format_duration(max(lease.expires_in_seconds, 1))
        notes.append(f"not renewed for {format_duration(lease.renewed_seconds_ago)}, frees itself in {frees}")
    if lease.state is State.OVERRUN:
        notes.append(f"past its timeout of {format_duration(lease.timeout_seconds or 0)}, may be hung")
    return "; ".join(notes)
