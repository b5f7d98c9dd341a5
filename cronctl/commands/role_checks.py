"""The things that `cronctl role check` can look at. Each imports only its own readers."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo

from cronctl.commands.project import Project
from cronctl.config.deployment import Roles
from cronctl.deployment.check import CheckedDeployment, check_own_environment
from cronctl.deployment.selection import DeploymentOptions, cluster_folders, files_to_try
from cronctl.deployment.stdin import brings_input, may_bring_input
from cronctl.errors import CronctlError
from cronctl.findings import Comment, Finding
from cronctl.jobs import Inventory
from cronctl.output.roles import job_counts, jobs_json, print_deployment, processes_json
from cronctl.output.terminal import complain
from cronctl.text.times import parse_time
from cronctl.text.words import join_truncated


@dataclass(frozen=True)
class RoleCheck:
    findings: Sequence[Finding]
    processes: Sequence[dict[str, object]]  # for JSON
    print_tables: Callable[[], None]
    files: Sequence[str] = ()
    comments: Sequence[Comment] = ()
    jobs: Sequence[dict[str, object]] = ()  # for JSON
    inventory: Inventory | None = None  # whose jobs were judged


def check_environment(project: Project, roles: Roles) -> RoleCheck:
    """An entrypoint's first line: source is read only when it is named."""
    inventory = None
    if project.source or project.saved:
        inventory = project.inventory
    return _combine([check_own_environment(roles, inventory)], inventory)


def check_files(project: Project, roles: Roles, options: DeploymentOptions) -> RoleCheck:
    from cronctl.deployment.code import Code
    from cronctl.deployment.whole import check_deployment

    selected = options.select(project.config, project.source)
    if not selected:
        if not brings_input():
            raise CronctlError(
                "Nothing to check: no Compose file or Procfile is here. "
                "Name the files, or - for stdin, or list `deployments` in cronctl.yaml." + files_to_try()
            )
        selected = replace(options, files=["-"]).select(project.config)
    elif not options.files and not options.names and may_bring_input():
        complain("note", "Stdin is not read. To check what is piped in, run `cronctl role check -`.")
    inventory = project.inventory_at_hand
    judged = project.inventory if project.has_no_jobs else inventory
    code = None
    if judged and not project.saved:
        code = Code(project.root, project.config)
    results = [check_deployment(deployment, roles, judged, code) for deployment in selected]
    unread = cluster_folders() if selected[0].found_by_search else []
    if unread:
        complain("note", f"Not checked: {join_truncated(unread, 4)}. Name a folder of manifests, or pipe in a chart's.")
    return _seen_from_here(_combine(results, inventory), project, inventory)


def _seen_from_here(result: RoleCheck, project: Project, inventory: Inventory | None) -> RoleCheck:
    """Adds the source's comments, so that a job can be accepted where it is declared. All paths then start here."""

    def moved(file: str) -> str:
        return os.path.relpath(project.root / file).replace(os.sep, "/")

    findings = [
        replace(finding, jobs=tuple(replace(job, file=moved(job.file)) for job in finding.jobs))
        for finding in result.findings
    ]
    comments = [replace(comment, file=moved(comment.file)) for comment in (inventory.comments if inventory else ())]
    return replace(
        result,
        inventory=project.inventory if project.has_no_jobs else inventory,
        findings=findings,
        comments=[*result.comments, *comments],
    )


def _combine(results: list[CheckedDeployment], inventory: Inventory | None) -> RoleCheck:
    counts = job_counts(inventory)
    for warning in dict.fromkeys(warning for checked in results for warning in checked.warnings):
        complain("warning", warning)

    def print_tables() -> None:
        for checked in results:
            print_deployment(checked, counts)

    findings = []
    for checked in results:
        for finding in checked.findings:
            if len(results) > 1:
                finding = replace(finding, message=f"in {checked.name}, {finding.message}")
            findings.append(finding)
    return RoleCheck(
        findings,
        [process for checked in results for process in processes_json(checked, counts)],
        print_tables,
        list(dict.fromkeys(file for checked in results for file in checked.files)),
        [comment for checked in results for comment in checked.comments],
        [job for checked in results for job in jobs_json(checked)],
    )


def check_live(project: Project, db: str | None) -> RoleCheck:
    with project.reading_ahead():
        from cronctl.backends.registry import open_stores
        from cronctl.db.database import open_database
        from cronctl.operate.fleet import read_fleet
        from cronctl.output.fleet import print_fleet

        database = open_database(db, project.config)
        inventory = project.inventory_at_hand
    with open_stores(database, project.config) as stores:
        fleet = read_fleet(stores, inventory)
    return RoleCheck(list(fleet.findings()), fleet.rows(), lambda: print_fleet(fleet, database.name))


def check_log_files(
    project: Project, roles: Roles, options: DeploymentOptions, tz: str | None, when: str | None
) -> RoleCheck:
    from cronctl.deployment.logs.read import is_log, read_logs
    from cronctl.deployment.rules.heartbeats import check_logs
    from cronctl.output.role_logs import log_progress, print_running, running_json

    paths = [name for name in options.files if is_log(name)]
    if not paths and os.isatty(0):
        raise CronctlError(
            "No logs to read. Name their files, or pipe them: docker compose logs | cronctl role check --logs"
        )
    zone = _zone(tz)
    now = None
    if when:
        now = parse_time(when, "--now", zone, datetime.now(UTC), past=True)
    with log_progress() as advance:
        running = read_logs(paths or ["-"], zone, advance)
    now = now or datetime.now(UTC)
    options = replace(options, files=[name for name in options.files if not is_log(name)])
    in_cluster = any(logged.writer.container is not None for logged in running)
    configured = _configured(project, roles, options, in_cluster=in_cluster)
    for assumed in sorted({logged.at.assumed for logged in running if logged.at and logged.at.assumed}):
        complain("note", f"Times without a zone were assumed to be {assumed}. --tz names another.")
    inventory = project.inventory_at_hand
    compared = list(configured.files)
    if job_counts(inventory):
        compared.append("the inventory")
    findings = check_logs(running, configured.processes, inventory, now)
    return RoleCheck(findings, running_json(running), lambda: print_running(running, now, compared), paths or ["stdin"])


def _configured(project: Project, roles: Roles, options: DeploymentOptions, *, in_cluster: bool) -> CheckedDeployment:
    """The deployment that the logs are compared with. One that was not asked for never stops the check."""
    from cronctl.deployment.whole import check_deployment

    if options.files or options.names:
        if len(options.names) > 1:
            raise CronctlError("Logs are compared with one deployment. Give --deployment once.")
        return check_deployment(options.select(project.config)[0], roles, None)
    try:
        selected = options.select(project.config)
        if in_cluster:  # a Compose file that happens to be here does not describe pods
            selected = [deployment for deployment in selected if not deployment.found_by_search]
        if len(selected) == 1:
            return check_deployment(selected[0], roles, None)
        why = "Name its files beside the logs."
        if selected:
            why = "Choose one of cronctl.yaml's with --deployment."
    except CronctlError as error:
        why = str(error)
    complain("note", f"Running roles were not compared with a deployment. {why}")
    return CheckedDeployment()


def _zone(name: str | None) -> tzinfo:
    if not name:
        return UTC
    from cronctl.schedule import load_zone

    return load_zone(name)
