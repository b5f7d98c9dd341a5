"""The faults that the readers found: one finding for each cause, however many jobs it hits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cronctl import rules
from cronctl.findings import Finding, Severity
from cronctl.jobs import Fault
from cronctl.lint.application import Application
from cronctl.text.words import plural


def reader_faults(application: Application) -> Iterator[Finding]:
    hit: dict[Fault, list[str]] = {fault: [] for fault in application.inventory.faults}
    for job in application.inventory.jobs:
        for fault in job.faults:
            hit.setdefault(fault, []).append(job.name)
    for fault, names in hit.items():
        yield _finding(fault, names)


def _finding(fault: Fault, names: Sequence[str]) -> Finding:
    subject = None
    if len(names) == 1:
        subject = names[0]
    message = fault.message.replace("{jobs}", subject or plural(len(names), "job"))
    rule = rules.BY_ID[fault.rule]
    finding = rule.finding(message, fault.file, fault.line, detail=fault.detail, help=fault.help, subject=subject)
    if not fault.proved:
        finding = replace(finding, severity=Severity.WARNING)
    return replace(finding, jobs=tuple(names))
