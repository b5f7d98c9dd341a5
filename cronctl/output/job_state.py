"""The lines that `cronctl show` adds from the database."""

from datetime import datetime

from cronctl.backends.snapshot import Lease
from cronctl.history import PastRun
from cronctl.operate.schedulers import ScheduledJob
from cronctl.operate.state import JobState
from cronctl.operate.switches import SwitchStatus
from cronctl.output.history import outcome_cell, run_words
from cronctl.output.job import Fields
from cronctl.output.leases import STYLES, lease_note
from cronctl.output.schedulers import JOB_STYLES, LOCK_STYLES
from cronctl.output.switches import state_words
from cronctl.output.terminal import Styled
from cronctl.text.words import format_duration, format_moment, plural


def state_fields(state: JobState, now: datetime) -> Fields:
    leases = [Styled("not known: there is no cron_lease table")]
    if state.leases is not None:
        leases = [_lease(lease) for lease in state.leases] or [Styled("none")]
    switches = [Styled("not known: see `cronctl switch list`")]
    if state.switches is not None:
        switches = [_switch(switch, now) for switch in state.switches] or [Styled("none is off in the database")]
    runs = [Styled("not recorded")]
    if state.last_runs is not None:
        runs = [_run(run, now) for run in reversed(state.last_runs)] or [Styled("none")]
    if state.stored or state.unknown:  # another scheduler takes no lease, unless the application does
        leases = [_lease(lease) for lease in state.leases or ()]
    return {
        "Database": [state.database],
        "Stored": [line for job in state.stored for line in _stored(job, now)],
        "Lease": leases,
        "Lock": [
            Styled(f"{lock.name} is {lock.state}: {lock.evidence}", LOCK_STYLES[lock.state]) for lock in state.locks
        ],
        "Switch": switches,
        "Last runs": runs,
        "Findings": [Styled(f"{finding.rule}: {finding.message}", "red") for finding in state.findings],
        "Not known": state.unknown,
    }


def _stored(job: ScheduledJob, now: datetime) -> list[Styled]:
    line = str(job.state)
    if job.runs is not None:
        line += f", after {plural(job.runs, 'run')}"
    lines = [Styled(line, JOB_STYLES[job.state])]
    if job.next_run:
        lines.append(Styled(f"next due at {format_moment(job.next_run, now)}"))
    return lines


def _lease(lease: Lease) -> Styled:
    line = f"{lease.state}, held for {format_duration(lease.held_seconds)} by {lease.owner}"
    note = lease_note(lease)
    if note:
        line += f"; {note}"
    return Styled(line, STYLES[lease.state])


def _switch(switch: SwitchStatus, now: datetime) -> Styled:
    whose = {"job": "its own", "queue": f"its queue {switch.name}"}.get(switch.kind, switch.name)
    line = f"{whose} is {state_words(switch, now)}"
    if switch.state == "off":
        return Styled(line, "yellow")
    return Styled(line)


def _run(run: PastRun, now: datetime) -> Styled:
    return Styled(f"{format_moment(run.started, now)} {run_words(run)}", outcome_cell(run).style)
