"""The last step of every command that judges: levels, suppression, printing and the exit code."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from cronctl.commands.options import FindingsFormat
from cronctl.commands.project import Project
from cronctl.config import Config
from cronctl.errors import CronctlError, did_you_mean
from cronctl.findings import Comment, Finding, Rule, judge
from cronctl.output.findings import RENDERERS, FindingsReport
from cronctl.output.terminal import complain
from cronctl.rules import BY_ID

if TYPE_CHECKING:
    from cronctl.lint import Application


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
    has_notices: bool = False,
    baseline: Iterable[Finding] = (),
) -> None:
    """Prints the findings, then exits 1 if they fail, or 2 if the check was not `complete`.

    Files are relative to `root`, by default the working folder. `checked` ends the summary, as in "144 jobs",
    and `extra` joins the JSON object. With `has_notices` it is reported as not complete, and the findings decide.
    """
    check_rule_ids(config)
    root = (root or Path.cwd()).resolve()
    verdict = judge(findings, config.lint.suppressions(comments, root, config.root), config.lint.levels, baseline)
    RENDERERS[format](FindingsReport(verdict, rules, root, checked, extra or {}, complete and not has_notices))
    if not complete:
        raise typer.Exit(2)
    if verdict.fails(strict=strict or config.lint.strict):
        raise typer.Exit(1)


def check_rule_ids(config: Config) -> None:
    """The commands share the `lint` section, so it may name any command's rule."""
    named = {"levels": list(config.lint.levels), "ignore": [entry.rule for entry in config.lint.ignore]}
    for key, ids in named.items():
        for id in ids:
            if id not in BY_ID:
                hint = did_you_mean(id, BY_ID) or f" Known rules: {', '.join(sorted(BY_ID))}."
                raise CronctlError(f"{config.file}: lint.{key}: unknown rule {id}.{hint}")


def read_application(project: Project) -> "Application":
    """For a command that judges the source. A tree with no job in it is an error, and no pass."""
    from cronctl.lint import Application
    from cronctl.source.read import no_jobs

    path = project.source or project.root
    application = Application.read(path, project.config)
    for problem in application.own_problems:
        complain("warning", f"{problem.file}: {problem.reason}")
    if not application.own_jobs:
        raise CronctlError(no_jobs(path, application.inventory.notices))
    return application
