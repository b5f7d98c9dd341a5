"""The status screen: the verdict and its causes first, since a short terminal cuts off the end."""

from collections.abc import Sequence

from cronctl.findings import Finding, JudgedFindings
from cronctl.operate.status import Status
from cronctl.output.findings import STYLES, count_in_words, print_finding
from cronctl.output.fleet import print_processes
from cronctl.output.leases import count_states
from cronctl.output.schedulers import print_scheduler
from cronctl.output.switches import print_switch_table
from cronctl.output.terminal import Styled, say, say_more, say_wrapped
from cronctl.text.words import format_time, join_truncated

MAX_FINDINGS_OF_A_RULE = 3
MAX_SWITCHES = 10


def status_json(status: Status, verdict: JudgedFindings, *, fails: bool) -> dict[str, object]:
    return {
        "ok": not fails,
        "findings": verdict.findings,
        "suppressed": [finding for finding, _ in verdict.suppressed],
        "processes": status.fleet and status.fleet.rows(),
        "database": status.database,
        "at": status.at,
        "leases": status.leases,
        "switches": status.switches,
        "off_by_environment": status.off_by_environment,
        "jobs": status.jobs,
        "unknown": status.unknown,
        "schedulers": status.schedulers,
    }


def print_status(status: Status, verdict: JudgedFindings, *, fails: bool) -> None:
    suppressed = f"; {len(verdict.suppressed)} suppressed" if verdict.suppressed else ""
    say(_headline(status, verdict, fails=fails), suppressed)
    say_wrapped(f"{status.database} at {format_time(status.at)}", "dim")
    by_rule: dict[str, list[Finding]] = {}
    for finding in verdict.findings:
        by_rule.setdefault(finding.rule, []).append(finding)
    for findings in by_rule.values():
        _print_findings(findings)
    if status.fleet:
        say()
        print_processes(status.fleet)
    for scheduler in status.schedulers:
        say()
        print_scheduler(scheduler, with_location=scheduler.location != status.database)
    say()
    if status.jobs:
        say(Styled("Jobs: ", "bold"), f"{status.jobs:,} watched for failed and missing runs")
    if status.leases is not None:
        say(Styled("Leases: ", "bold"), count_states(status.leases) or "none")
    _print_switches(status)
    for unknown in status.unknown:
        say_wrapped(unknown, label=Styled("Not known: ", "yellow"))


def _headline(status: Status, verdict: JudgedFindings, *, fails: bool) -> Styled:
    counts = count_in_words(verdict)
    if fails:
        return Styled(f"NEEDS A PERSON: {counts}", "red")
    words = "OK"
    if status.unknown:
        words = "OK as far as can be known"
    if counts:
        return Styled(f"{words}, with {counts}", "yellow")
    return Styled(words, "green")


def _print_findings(findings: Sequence[Finding]) -> None:
    """Those of one rule. One dead worker makes all its jobs overdue, and must not push the cause off the screen."""
    say()
    shown = findings[:MAX_FINDINGS_OF_A_RULE]
    for finding, following in zip(shown, [*shown[1:], None], strict=True):
        print_finding(finding, with_help=not following or following.help != finding.help)
    rest = [finding.subject or "" for finding in findings[MAX_FINDINGS_OF_A_RULE:]]
    if rest:
        say_wrapped(join_truncated(rest), label=Styled("likewise: ", STYLES[findings[0].severity]), indent=2)


def _print_switches(status: Status) -> None:
    if status.switches == []:
        say(Styled("Switches: ", "bold"), "none found off")
    elif status.switches:
        say(Styled("Switches: ", "bold"), f"{len(status.switches)} off")
        print_switch_table(status.switches[:MAX_SWITCHES], status.at)
        say_more(len(status.switches) - MAX_SWITCHES, "`cronctl switch list`")
    if status.off_by_environment:
        say_wrapped(
            join_truncated(status.off_by_environment),
            label=Styled("Off in their processes' environment: ", "bold"),
            hanging=2,
        )
