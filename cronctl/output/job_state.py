"""The lines that `cronctl show` adds from the database."""

from cronctl.db.history import Run
from cronctl.db.job_state import JobState
from cronctl.db.leases import Lease
from cronctl.db.switch_list import Listed
from cronctl.output.history import error_words, outcome_cell, seconds
from cronctl.output.job import Fields
from cronctl.output.leases import STYLES, lease_note
from cronctl.output.switches import state_words
from cronctl.output.terminal import Styled
from cronctl.text.words import format_duration, format_time


def state_fields(state: JobState) -> Fields:
    leases, switches, runs = state.leases, state.switches, state.last_runs
    return {
        "Database": [state.database],
        "Lease": ["not known: there is no cron_lease table"] if leases is None else [*map(_lease, leases)] or ["none"],
        "Switch": ["not known: see `cronctl switch list`"]
        if switches is None
        else [*map(_switch, switches)] or ["none is off in the database"],
        "Last runs": ["not recorded"] if runs is None else [*map(_run, reversed(runs))] or ["none"],
    }


def _lease(lease: Lease) -> Styled:
    held = f"{lease.state}, held for {format_duration(lease.held_seconds)} by {lease.owner}"
    return Styled("; ".join(filter(None, (held, lease_note(lease)))), STYLES[lease.state])


def _switch(switch: Listed) -> Styled:
    whose = "its own" if switch.kind == "job" else switch.name
    return Styled(f"{whose} is {state_words(switch)}", "yellow" if switch.state == "off" else None)


def _run(run: Run) -> Styled:
    took = "" if run.duration_seconds is None else f" in {seconds(run.duration_seconds)}"
    error = error_words(run)
    return Styled(f"{format_time(run.started)} {run.outcome}{took}{error and f': {error}'}", outcome_cell(run).style)
