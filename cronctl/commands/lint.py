"""`cronctl lint`."""

from pathlib import Path
from typing import Annotated

import typer

from cronctl import rules
from cronctl.commands.options import FindingsFormat, FindingsFormatOption, PathArgument, StrictOption, new_app
from cronctl.commands.project import Project
from cronctl.output.terminal import complain
from cronctl.text.words import plural

app = new_app()


@app.command(epilog="Example: cronctl lint --strict --format github")
def lint(
    path: PathArgument = None,
    format: FindingsFormatOption = FindingsFormat.TEXT,
    strict: StrictOption = False,
    baseline: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Accept the findings in this saved output of `lint --format json`."),
    ] = None,
    deep: Annotated[bool, typer.Option("--deep", help="Also follow calls, for the findings of `scope`.")] = False,
) -> None:
    """Find jobs that never run, run twice or cannot be switched off."""
    from cronctl.commands.findings import read_application, report
    from cronctl.lint import check
    from cronctl.lint.baseline import load_baseline

    accepted = load_baseline(baseline) if baseline else []
    application = read_application(Project(path))
    complete = not any(problem.may_hold_job for problem in application.own_problems)
    if complete and not application.sees_everything:
        if application.whole:
            why = "a file elsewhere in the project was not read"
        else:
            why = f"the project leaves out {path}"
        complain("note", f"unused-flag and the stale rules were skipped, since {why}.")
    checked = plural(len(application.own_jobs), "job")
    dynamic = sum(job.dynamic for job in application.own_jobs)
    if dynamic:
        checked += f" ({plural(dynamic, 'schedule')} set at run time, and not checked)"
    deep_findings = None
    if deep:
        from cronctl.lint.placement import place, placement_findings

        placements = place(application)
        deep_findings = placement_findings(placements)
        unplaced = sum(one.side is None for one in placements if application.covers(one.job.file))
        if unplaced:
            checked += f" ({unplaced} that `cronctl scope` could not place)"
    report(
        check(application, deep_findings),
        [*rules.LINT, *rules.SCOPE] if deep else rules.LINT,
        application.config,
        format,
        strict=strict,
        root=application.root,
        comments=application.inventory.comments,
        checked=checked,
        baseline=accepted,
        complete=complete,
        has_notices=any(application.covers(sign.file) for sign in application.inventory.notices),
    )
