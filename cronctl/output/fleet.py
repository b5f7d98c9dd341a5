"""The processes that the database has a record of."""

from cronctl.operate.fleet import Fleet
from cronctl.output.table import print_table
from cronctl.output.terminal import Styled, say
from cronctl.text.words import format_relative


def print_fleet(fleet: Fleet, database: str) -> None:
    say(Styled(database, "bold"))
    print_processes(fleet)
    say()


def print_processes(fleet: Fleet) -> None:
    states = [(silent.process, Styled("silent", "red")) for silent in fleet.missing]
    states += [(process, Styled("alive", "green")) for process in fleet.alive]
    if not states:
        say(Styled("Processes: ", "bold"), "none is alive")
        return
    several_lanes = len({lane for process, _ in states for lane in process.lanes}) > 1
    rows = [
        (
            process.name,
            state,
            process.role,
            process.version,
            format_relative(process.seen, fleet.at),
            format_relative(process.started, fleet.at),
            f"{len(process.jobs):,}",
            ", ".join(process.lanes) if several_lanes else None,
        )
        for process, state in states
    ]
    print_table(
        ("PROCESS", "STATE", "ROLE", "VERSION", "HEARTBEAT", "STARTED", "JOBS", "LANES"), rows, optional=("LANES",)
    )
