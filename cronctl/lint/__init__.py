"""Inventory to findings. A family of rules is a module with `RULES` and `check(application)`."""

from collections.abc import Collection

from cronctl.config import FILE_NAME
from cronctl.findings import Finding, Rule
from cronctl.lint import flags, ignores, names, registration, schedules, scopes, stale_document
from cronctl.lint.application import Application

__all__ = ["RULES", "Application", "check"]

FAMILIES = (schedules, names, registration, scopes, flags, stale_document)
RULES: tuple[Rule, ...] = (*(rule for family in FAMILIES for rule in family.RULES), ignores.STALE_IGNORE)


def check(application: Application, known_rules: Collection[str]) -> list[Finding]:
    """Those in the part that was asked about, the document and cronctl.yaml, before levels and suppression.

    `known_rules` are the ids of every command's rules.
    """
    findings: list[Finding] = [finding for family in FAMILIES for finding in family.check(application)]
    findings += ignores.check(application, findings, {rule.id for rule in RULES}, known_rules)
    config = application.config
    shared = {application.relative(config.root / name) for name in (FILE_NAME, config.document)}
    findings = [finding for finding in findings if finding.file in shared or application.covers(finding.file or "")]
    order = {rule.id: index for index, rule in enumerate(RULES)}
    return sorted(findings, key=lambda finding: (order[finding.rule], finding.file or "", finding.line or 0))
