"""The last step of every command that judges: levels, suppression, printing and the exit code."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from importlib import import_module
from pathlib import Path

import typer

from cronctl.commands.options import FindingsFormat
from cronctl.config import Config
from cronctl.errors import CronctlError, did_you_mean
from cronctl.findings import Comment, Finding, Rule, judge
from cronctl.output.findings import RENDERERS, Report

# Each has `RULES`. They share the `lint` section, and are imported only to place an id that a command does not know.
JUDGES = ("cronctl.lint", "cronctl.deployment", "cronctl.bullmq", "cronctl.status")


def report(
    findings: Iterable[Finding],
    rules: Sequence[Rule],
    config: Config,
    format: FindingsFormat,
    *,
    strict: bool = False,
    root: Path | None = None,
    comments: Iterable[Comment] = (),
    checked: str | None = None,
    extra: Mapping[str, object] | None = None,
    complete: bool = True,
) -> None:
    """Prints the findings, then exits 1 if they fail, or 2 if the check was not `complete`.

    Files are relative to `root`, by default the working folder. `checked` ends the summary, as in "144 jobs",
    and `extra` joins the JSON object.
    """
    check_rule_ids(config, rules)
    root = (root or Path.cwd()).resolve()
    verdict = judge(findings, config.lint.suppressions(comments, root, config.root), config.lint.levels)
    RENDERERS[format](Report(verdict, rules, root, checked, extra or {}, complete))
    if not complete:
        raise typer.Exit(2)
    if verdict.fails(strict=strict or config.lint.strict):
        raise typer.Exit(1)


def known_rule_ids(wanted: Collection[str], own: Sequence[Rule]) -> set[str]:
    """The ids of `own`, and of as many other commands as it takes to find all that are `wanted`."""
    known = {rule.id for rule in own}
    for name in JUDGES:
        if not known.issuperset(wanted):
            known |= {rule.id for rule in import_module(name).RULES}
    return known


def check_rule_ids(config: Config, own: Sequence[Rule]) -> None:
    named = dict.fromkeys(config.lint.levels, "levels") | {entry.rule: "ignore" for entry in config.lint.ignore}
    known = known_rule_ids(named, own)
    for rule, key in named.items():
        if rule not in known:
            hint = did_you_mean(rule, known) or f" Known rules: {', '.join(sorted(known))}."
            raise CronctlError(f"{config.file}: lint.{key}: unknown rule {rule}.{hint}")
