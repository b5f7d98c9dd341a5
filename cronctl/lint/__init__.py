"""Inventory to findings. A rule is an id in rules.py, and a function of the same name that CHECKS lists."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from cronctl import rules
from cronctl.config import FILE_NAME
from cronctl.findings import Finding
from cronctl.lint import flags, ignores, names, registration, schedules, scopes, stale_document
from cronctl.lint.application import Application

__all__ = ["Application", "check"]

CHECKS: list[Callable[[Application], Iterator[Finding]]] = [
    schedules.invalid_schedule,
    schedules.unresolved_schedule,
    schedules.unread_schedules,
    schedules.surprising_schedule,
    schedules.long_interval,
    names.duplicate_name,
    names.name_mismatch,
    registration.never_registered,
    registration.missing_tenants,
    registration.two_instances,
    registration.multiple_registrations,
    scopes.missing_scope,
    scopes.unmanaged_timer,
    scopes.redundant_guard,
    flags.missing_flag,
    flags.unused_flag,
    stale_document.stale_doc,
]


def check(application: Application, deep: list[Finding] | None = None) -> list[Finding]:
    """The findings in the part that was asked about, the document and cronctl.yaml, before levels and suppression.

    `deep` are those of `cronctl scope`, where it was run.
    """
    findings = [finding for find in CHECKS for finding in find(application)]
    findings += registration.reader_faults(application)
    findings += deep or []
    checked = rules.LINT if deep is None else [*rules.LINT, *rules.SCOPE]
    findings += ignores.stale_ignore(application, findings, checked)  # last, since it judges by the others
    config = application.config
    project_files = {application.relative(config.root / name) for name in (FILE_NAME, config.document)}
    asked = []
    for finding in findings:
        own_jobs = tuple(job for job in finding.jobs if application.covers(job.file))
        if finding.file and (finding.file in project_files or application.covers(finding.file)):
            asked.append(finding)
        elif own_jobs:
            asked.append(replace(finding, jobs=own_jobs))
    order = {rule.id: index for index, rule in enumerate(checked)}
    return sorted(asked, key=lambda finding: (order[finding.rule], finding.file or "", finding.line or 0))
