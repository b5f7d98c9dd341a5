"""The processes that the database has a record of."""

from cronctl.deployment.live import Fleet
from cronctl.output.table import print_table
from cronctl.output.terminal import Styled, say
from cronctl.text.words import format_duration


def print_fleet(fleet: Fleet, database: str) -> None:
    say(Styled(database, "bold"))
    print_processes(fleet)
    say()


def print_processes(fleet: Fleet) -> None:
    states = [(row, Styled("silent", "red")) for row, _ in fleet.missing]
    states += [(row, Styled("alive", "green")) for row in fleet.alive]
    several_lanes = len({lane for row, _ in states for lane in row.lanes}) > 1
    rows = [
        (
            row.name,
            state,
            row.role,
            row.version,
            f"{format_duration(int(fleet.silence(row).total_seconds()))} ago",
            format_duration(int((fleet.at - row.started).total_seconds())) + " ago",
            f"{len(row.jobs):,}",
            ", ".join(row.lanes) if several_lanes else None,
        )
        for row, state in states
    ]
    if rows:
        print_table(("PROCESS", "STATE", "ROLE", "VERSION", "HEARTBEAT", "STARTED", "JOBS", "LANES"), rows)
    else:
        say(Styled("Processes: ", "bold"), "none is alive")
