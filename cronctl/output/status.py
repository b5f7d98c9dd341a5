"""The status screen: the verdict and its causes first, since a short terminal cuts off the end."""

from collections.abc import Sequence
from itertools import groupby

from cronctl.findings import Finding, Verdict
from cronctl.output.findings import STYLES, count_in_words, print_finding
from cronctl.output.fleet import print_processes
from cronctl.output.leases import count_states
from cronctl.output.prose import say_wrapped
from cronctl.output.switches import print_switch_table
from cronctl.output.terminal import Styled, say
from cronctl.status import Status
from cronctl.text.words import format_time, join_truncated

FINDINGS_OF_A_RULE = 3
ROWS = 10


def print_status(status: Status, verdict: Verdict, *, fails: bool) -> None:
    counts = count_in_words(verdict)
    if fails:
        headline = Styled(f"NEEDS A PERSON: {counts}", "red")
    else:
        words = "OK as far as can be known" if status.unknown else "OK"
        headline = Styled(f"{words}, with {counts}", "yellow") if counts else Styled(words, "green")
    say(headline, f"; {len(verdict.suppressed)} suppressed" if verdict.suppressed else "")
    say_wrapped(f"{status.database} at {format_time(status.at)}", "dim")
    order = {rule: index for index, rule in enumerate(dict.fromkeys(one.rule for one in verdict.findings))}
    for _, findings in groupby(sorted(verdict.findings, key=lambda one: order[one.rule]), key=lambda one: one.rule):
        _print_findings(list(findings))
    if status.fleet:
        say()
        print_processes(status.fleet)
    say()
    if status.jobs:
        say(Styled("Jobs: ", "bold"), f"{status.jobs:,} watched for failed and missing runs")
    if status.leases is not None:
        say(Styled("Leases: ", "bold"), count_states(status.leases) or "none")
    _print_switches(status)
    for unknown in status.unknown:
        say_wrapped(unknown, label=Styled("Not known: ", "yellow"))


def _print_findings(findings: Sequence[Finding]) -> None:
    """Those of one rule. One dead worker makes all its jobs overdue, and must not push the cause off the screen."""
    say()
    shown = findings[:FINDINGS_OF_A_RULE]
    for finding, following in zip(shown, [*shown[1:], None], strict=True):
        print_finding(finding, with_help=not following or following.help != finding.help)
    if rest := [finding.subject or "" for finding in findings[FINDINGS_OF_A_RULE:]]:
        say_wrapped(join_truncated(rest), label=Styled("likewise: ", STYLES[findings[0].severity]), indent=2)


def _print_switches(status: Status) -> None:
    if status.switches is not None:
        say(
            Styled("Switches: ", "bold"),
            f"{len(status.switches)} off" if status.switches else "none found off",
        )
    if status.switches:
        print_switch_table(status.switches[:ROWS])
        if len(status.switches) > ROWS:
            say(Styled(f"... and {len(status.switches) - ROWS:,} more, which `cronctl switch list` shows", "dim"))
    if status.off_by_environment:
        say_wrapped(
            join_truncated(status.off_by_environment),
            label=Styled("Off in their processes' environment: ", "bold"),
            hanging=2,
        )
