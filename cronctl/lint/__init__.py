"""Inventory to findings. A family of rules is a module with `check(application)`, listed in FAMILIES."""

from cronctl import rules
from cronctl.config import FILE_NAME
from cronctl.findings import Finding
from cronctl.lint import flags, ignores, names, registration, schedules, scopes, stale_document
from cronctl.lint.application import Application

__all__ = ["Application", "check"]

FAMILIES = (schedules, names, registration, scopes, flags, stale_document)


def check(application: Application) -> list[Finding]:
    """Those in the part that was asked about, the document and cronctl.yaml, before levels and suppression."""
    findings: list[Finding] = [finding for family in FAMILIES for finding in family.check(application)]
    findings += ignores.check(application, findings)
    config = application.config
    shared = {application.relative(config.root / name) for name in (FILE_NAME, config.document)}
    findings = [finding for finding in findings if finding.file in shared or application.covers(finding.file or "")]
    order = {rule.id: index for index, rule in enumerate(rules.LINT)}
    return sorted(findings, key=lambda finding: (order[finding.rule], finding.file or "", finding.line or 0))
