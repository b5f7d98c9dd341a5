"""`cronctl lint`."""

from cronctl.commands.options import FindingsFormat, FindingsFormatOption, PathArgument, StrictOption, new_app
from cronctl.commands.project import Project
from cronctl.errors import CronctlError
from cronctl.findings import counted
from cronctl.output.terminal import complain

app = new_app()


@app.command(epilog="Example: cronctl lint --strict --format github")
def lint(
    path: PathArgument = None, format: FindingsFormatOption = FindingsFormat.TEXT, strict: StrictOption = False
) -> None:
    """Find jobs that never run, run twice or cannot be switched off."""
    from cronctl.commands.findings import known_rule_ids, report
    from cronctl.lint import RULES, Application, check
    from cronctl.source.selection import no_jobs

    project = Project(path)
    inventory = project.inventory
    if not inventory.jobs:
        raise CronctlError(no_jobs(path or project.root))
    application = Application(inventory, project.config, (path or project.root).resolve())
    if not application.whole:
        complain(
            "note", f"{path or project.root} is part of a project: unused-flag and the stale rules need the whole."
        )
    known = known_rule_ids({suppression.rule for suppression in application.suppressions.all}, RULES)
    report(
        check(application, known),
        RULES,
        project.config,
        format,
        strict=strict,
        root=project.root,
        comments=inventory.comments,
        checked=counted(len(inventory.jobs), "job"),
        complete=inventory.complete,
    )
