"""Switches that are forgotten, or that are not what they seem."""

from collections.abc import Iterator, Sequence

from cronctl import rules
from cronctl.findings import Finding
from cronctl.operate.state import StoreState
from cronctl.operate.switches import SwitchStatus
from cronctl.text.words import format_duration


def switch_findings(state: StoreState, switches_off: Sequence[SwitchStatus]) -> Iterator[Finding]:
    if state.switch_problem:
        yield state.switch_problem
    for switch in switches_off:
        if switch.review_at and switch.review_due:
            overdue = format_duration(state.snapshot.at - switch.review_at)
            yield rules.SWITCH_FORGOTTEN.finding(
                f"{switch.name} is still off, {overdue} after it was to be reviewed",
                help="enable it, or disable it again with --review-in",
                subject=switch.name,
            )
        if switch.problem:
            message = f"the stored switch {switch.name}: {switch.problem}"
            yield rules.SWITCH_INEFFECTIVE.finding(message, subject=switch.name)
