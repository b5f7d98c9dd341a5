"""`cronctl scope`."""

from dataclasses import replace

from cronctl import rules
from cronctl.commands.options import (
    FindingsFormat,
    FindingsFormatOption,
    OptionalJobArgument,
    SourceOption,
    StrictOption,
    new_app,
)
from cronctl.commands.project import Project
from cronctl.job_names import find_jobs

app = new_app()


@app.command(epilog="Example: cronctl scope PayoutService::processOrders")
def scope(
    job: OptionalJobArgument = None,
    source: SourceOption = None,
    format: FindingsFormatOption = FindingsFormat.TEXT,
    strict: StrictOption = False,
) -> None:
    """Work out which NestJS jobs must run once, and which where requests are served. JOB shows its evidence."""
    from cronctl.commands.findings import read_application, report
    from cronctl.lint.placement import place, placement_findings
    from cronctl.output.scope import coverage, placement_json, print_evidence, print_groups

    application = read_application(Project(source))
    asked = find_jobs(application.own_jobs, job) if job else application.own_jobs
    everything = place(application, in_full=asked if job else ())
    wanted = set(map(id, asked))
    placements = [placement for placement in everything if id(placement.job) in wanted]
    places = {(one.file, one.line) for one in asked}
    findings = [
        replace(finding, jobs=tuple(one for one in finding.jobs if (one.file, one.line) in places))
        for finding in placement_findings(everything)
    ]

    if format is FindingsFormat.TEXT:
        if job:
            print_evidence(placements)
        else:
            print_groups(placements)
    report(
        [finding for finding in findings if finding.jobs],
        rules.SCOPE,
        application.config,
        format,
        strict=strict,
        root=application.root,
        comments=application.inventory.comments,
        checked=coverage(placements),
        extra={"jobs": [placement_json(placement, with_evidence=bool(job)) for placement in placements]},
        complete=not any(problem.may_hold_job for problem in application.own_problems),
        has_notices=not job and any(application.covers(sign.file) for sign in application.inventory.notices),
    )
