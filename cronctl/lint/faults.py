"""The faults that the readers found: one finding for each cause, however many jobs it hits."""

from collections.abc import Iterator
from dataclasses import replace

from cronctl import rules
from cronctl.findings import Finding, Severity
from cronctl.jobs import Fault, Job, hitting
from cronctl.lint.application import Application


def reader_faults(application: Application) -> Iterator[Finding]:
    hit: dict[Fault, list[Job]] = {fault: [] for fault in application.inventory.faults}
    for job in application.inventory.jobs:
        for fault in job.faults:
            hit.setdefault(fault, []).append(job)
    for fault, jobs in hit.items():
        rule = rules.BY_ID[fault.rule]
        finding = rule.finding(fault.message, fault.file, fault.line, detail=fault.detail, help=fault.help)
        if not fault.proved:
            finding = replace(finding, severity=Severity.WARNING)
        yield hitting(finding, jobs)
