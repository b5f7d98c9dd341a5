"""Findings as text, JSON, GitHub annotations and SARIF."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from cronctl.findings import Finding, JudgedFindings, Rule, Severity
from cronctl.output.json import print_json
from cronctl.output.terminal import Style, Styled, say, say_wrapped, visible
from cronctl.text.words import join_truncated, plural
from cronctl.version import __version__

STYLES: dict[Severity, Style] = {Severity.ERROR: "red", Severity.WARNING: "yellow"}
MAX_LISTED_JOBS = 30
SARIF_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
# In a SARIF message, square brackets make a link and curly ones a placeholder.
SARIF_ESCAPES = str.maketrans({"[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})


@dataclass(frozen=True)
class FindingsReport:
    verdict: JudgedFindings
    rules: Sequence[Rule]
    root: Path  # what the findings' files are relative to
    checked: str | None
    extra: Mapping[str, object]
    complete: bool

    @property
    def summary(self) -> str:
        text = count_in_words(self.verdict) or "No findings"
        if self.checked:
            text += f" in {self.checked}"
        if self.verdict.suppressed:
            text += f"; {len(self.verdict.suppressed)} suppressed"
        if not self.complete:
            text += ", but not everything could be checked"
        return f"{text}."

    @cached_property
    def working_folder(self) -> Path:
        """What a person's paths start from, so that a terminal or an editor can open them."""
        if self.root.is_relative_to(Path.cwd()):
            return Path.cwd()
        return self.root

    @cached_property
    def repository(self) -> Path:
        """What a code host's paths start from."""
        tops = (folder for folder in (self.root, *self.root.parents) if (folder / ".git").exists())
        return next(tops, self.working_folder)

    def path(self, file: str, start: Path) -> str:
        path = Path(os.path.normpath(self.root / file))
        if path.is_relative_to(start):
            return path.relative_to(start).as_posix()
        return file


def print_text(report: FindingsReport) -> None:
    for finding in report.verdict.findings:
        location = None
        if finding.file:
            location = report.path(finding.file, report.working_folder)
            if finding.line:
                location += f":{finding.line}"
        print_finding(finding, location)
        say()
    say_wrapped(report.summary)


def print_finding(finding: Finding, location: str | None = None, *, with_help: bool = True) -> None:
    label = Styled(f"{finding.severity}[{finding.rule}]: ", STYLES[finding.severity])
    say_wrapped(finding.message, "bold", label=label, hanging=2)
    if location:
        say("  ", Styled(location, "cyan"))
    if finding.detail:
        evidence = finding.detail.split("\n")
        hanging = 2 if len(evidence) > 1 else 0  # so that a list's items stay apart when they wrap
        for line in evidence:
            say_wrapped(line, indent=2, hanging=hanging)
    if _jobs_line(finding):
        say_wrapped(_jobs_line(finding), label=Styled("jobs: ", "dim"), indent=2)
    if finding.help and with_help:
        say_wrapped(finding.help, label=Styled("help: ", "green"), indent=2)


def _jobs_line(finding: Finding) -> str:
    """Empty where the message names the only one."""
    names = [job.name for job in finding.jobs]
    if len(names) == 1 and names[0] in finding.message:
        return ""
    return join_truncated(names, MAX_LISTED_JOBS)


def count_in_words(verdict: JudgedFindings) -> str:
    """`2 errors and 1 warning`; empty where there is no finding."""
    return " and ".join(plural(verdict.count(level), level) for level in Severity if verdict.count(level))


def print_findings_json(report: FindingsReport) -> None:
    suppressed = [vars(finding) | {"reason": by.reason} for finding, by in report.verdict.suppressed]
    print_json(
        {**report.extra, "findings": report.verdict.findings, "suppressed": suppressed, "complete": report.complete}
    )


def print_github(report: FindingsReport) -> None:
    """Workflow commands, escaped as GitHub's own toolkit escapes them."""
    for finding in report.verdict.findings:
        file = finding.file and report.path(finding.file, report.repository)
        properties = {"file": file, "line": file and finding.line, "title": f"cronctl {finding.rule}"}
        listed = ",".join(f"{key}={_github_property(str(value))}" for key, value in properties.items() if value)
        message = "%0A".join(_github_data(line) for line in _paragraph(finding).splitlines())
        print(f"::{finding.severity} {listed}::{message}")
    say(report.summary)


def _github_data(text: str) -> str:
    return visible(text).replace("%", "%25")


def _github_property(text: str) -> str:
    return _github_data(text).replace(":", "%3A").replace(",", "%2C")


def _paragraph(finding: Finding) -> str:
    lines = [finding.message]
    if finding.detail:
        lines.append(finding.detail)
    if _jobs_line(finding):
        lines.append(f"jobs: {_jobs_line(finding)}")
    if finding.help:
        lines.append(f"help: {finding.help}")
    return "\n".join(lines)


def print_sarif(report: FindingsReport) -> None:
    # Suppressed findings are left out, since GitHub would open an alert for each.
    run = {
        "tool": {"driver": {"name": "cronctl", "version": __version__, "rules": list(map(_sarif_rule, report.rules))}},
        "invocations": [{"executionSuccessful": report.complete}],
        "results": [_sarif_result(finding, report) for finding in report.verdict.findings],
    }
    print_json({"$schema": SARIF_SCHEMA, "version": "2.1.0", "runs": [run]})


def _sarif_rule(rule: Rule) -> dict[str, object]:
    texts = {key: {"text": rule.summary} for key in ("shortDescription", "fullDescription", "help")}
    return {"id": rule.id, **texts, "defaultConfiguration": {"level": rule.severity}}


def _sarif_result(finding: Finding, report: FindingsReport) -> dict[str, object]:
    text = _paragraph(finding).translate(SARIF_ESCAPES)
    result: dict[str, object] = {"ruleId": finding.rule, "level": finding.severity, "message": {"text": text}}
    # GitHub rejects a whole upload for one result without a location.
    uri = quote(os.fsencode(report.path(finding.file or ".", report.repository)))
    place = {"artifactLocation": {"uri": uri}, "region": {"startLine": finding.line or 1}}
    return result | {"locations": [{"physicalLocation": place}]}


RENDERERS: dict[str, Callable[[FindingsReport], None]] = {
    "text": print_text,
    "json": print_findings_json,
    "github": print_github,
    "sarif": print_sarif,
}
