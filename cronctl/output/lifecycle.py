"""Each tenant's local day and stamp, for a terminal and as JSON."""

from collections.abc import Sequence
from functools import cache

from cronctl.history import OwedEffects
from cronctl.lifecycle.status import PassStatus, StampState, TenantStatus
from cronctl.output.table import GAP, Cell, cell_width, table
from cronctl.output.terminal import Style, Styled, line, say, say_database, say_wrapped, width
from cronctl.text.words import count_each, plural

HEADERS = ("ORG", "ZONE", "LOCAL DAY", "STAMPED", "BEHIND", "STATE")
LATE_ADVICE = (
    "Late means still behind, two ticks after midnight. Unless the stamp is new or was just set back, "
    "check that the pass is running, and read its log."
)
STYLES: dict[StampState, Style] = {
    StampState.CURRENT: "green",
    StampState.DUE: "cyan",
    StampState.AHEAD: "yellow",
    StampState.LATE: "red",
    StampState.INVALID: "red",
}


def status_json(statuses: Sequence[PassStatus], lost: Sequence[OwedEffects]) -> dict[str, object]:
    passes = [
        {
            "name": status.stamp.pass_name,
            "column": status.stamp.column,
            "next_tick": status.stamp.next_tick(status.now),
            "counts": {state: status.counts[state] for state in StampState},
            "tenants": [{"id": id, **vars(tenant)} for id, tenant in status.tenants],
        }
        for status in statuses
    ]
    effects = [
        {"pass": owed.job, "id": owed.tenant, "day": owed.day, "failed": owed.failures, "unconfirmed": owed.unconfirmed}
        for owed in lost
    ]
    return {"now": statuses[0].now, "passes": passes, "lost_effects": effects}


def print_lost_effects(lost: Sequence[OwedEffects]) -> None:
    if not lost:
        return
    print()
    for owed in lost:
        say(Styled(owed.words, "red"))
    say_wrapped("Nothing runs them again. `cronctl dismiss PASS` lists them, and says that they have been dealt with.")


def print_statuses(statuses: Sequence[PassStatus], database: str) -> None:
    say_database(database)
    for status in statuses:
        print()
        _print_status(status)
    if any(status.counts[StampState.LATE] for status in statuses):
        print()
        say_wrapped(LATE_ADVICE)


def _print_status(status: PassStatus) -> None:
    """Those that need a person come last, where a long list leaves them on the screen."""
    say(Styled(status.stamp.pass_name or "The daily pass", "bold"), f", stamped in {status.stamp.column}")
    rank = {state: number for number, state in enumerate(StampState)}
    tenants = sorted(status.tenants, key=lambda pair: rank[pair[1].state])
    if tenants:
        print("\n".join(_table_lines(tenants)))
    if status.stamp.caveat and status.counts[StampState.LATE] + status.counts[StampState.DUE]:
        say_wrapped(status.stamp.caveat, "dim")
    total = plural(status.counts.total(), "organisation")
    states = count_each(status.counts, StampState)
    say(f"{total}: {states}." if states else f"{total}.")


def _table_lines(tenants: Sequence[tuple[str, TenantStatus]]) -> list[str]:
    """Tenants share a few hundred statuses, so each is laid out once, unless a row is too wide for one line."""
    distinct = list({tenant for _, tenant in tenants})
    header, *lines = table(HEADERS[1:], map(_cells, distinct))
    ids = [HEADERS[0], *(id for id, _ in tenants)]
    id_width = max(map(len, ids)) + GAP
    all_ids = "".join(ids)
    are_ids_plain = all_ids.isascii() and all_ids.isprintable()  # so that their length is their width
    fits = len(lines) == len(distinct) and id_width + max(map(cell_width, [header, *lines])) <= width()
    if not (fits and are_ids_plain):
        return table(HEADERS, [(id, *_cells(tenant)) for id, tenant in tenants])
    line_of = dict(zip(distinct, lines, strict=True))
    return [
        line(Styled(HEADERS[0].ljust(id_width), "bold")) + header,
        *(id.ljust(id_width) + line_of[tenant] for id, tenant in tenants),
    ]


@cache
def _cells(tenant: TenantStatus) -> tuple[Cell, ...]:
    behind = tenant.days_behind or 0
    return (
        tenant.timezone or "-",
        tenant.local_day or "-",
        "never" if tenant.stamped_day is None else tenant.stamped_day,
        plural(behind, "day") if behind > 0 else "-",
        Styled(tenant.problem or tenant.state, STYLES[tenant.state]),
    )
