"""The things that `cronctl role check` can look at. Each imports only its own readers."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo

from cronctl.commands.project import Project
from cronctl.config.deployment import Roles
from cronctl.deployment.check import Checked, check_deployment, check_own_environment
from cronctl.deployment.request import Request
from cronctl.deployment.stdin import brings_input, may_bring_input
from cronctl.errors import CronctlError
from cronctl.findings import Comment, Finding
from cronctl.jobs import Inventory
from cronctl.output.roles import job_counts, print_processes, processes_json
from cronctl.output.terminal import complain
from cronctl.text.times import parse_time


@dataclass(frozen=True)
class Outcome:
    findings: Sequence[Finding]
    processes: Sequence[dict[str, object]]  # for JSON
    print_tables: Callable[[], None]
    files: Sequence[str] = ()
    comments: Sequence[Comment] = ()


def own_environment(project: Project, roles: Roles) -> Outcome:
    """An entrypoint's first line: source is read only when it is named."""
    inventory = project.inventory if project.source or project.saved else None
    return _outcome([check_own_environment(roles, inventory)], inventory)


def files(project: Project, roles: Roles, request: Request) -> Outcome:
    targets = request.targets(project.config)
    if not targets:
        if not brings_input():
            raise CronctlError(
                "Nothing to check: no Compose file is here. "
                "Name the files, or - for stdin, or list `deployments` in cronctl.yaml."
            )
        targets = replace(request, files=["-"]).targets(project.config)
    elif not request.files and not request.names and may_bring_input():
        complain("note", "Stdin is not read. To check what is piped in, run `cronctl role check -`.")
    inventory = project.inventory_at_hand
    return _outcome([check_deployment(target, roles, inventory) for target in targets], inventory)


def _outcome(results: list[Checked], inventory: Inventory | None) -> Outcome:
    counts = job_counts(inventory)
    for warning in dict.fromkeys(warning for checked in results for warning in checked.warnings):
        complain("warning", warning)

    def print_tables() -> None:
        for checked in results:
            print_processes(checked, counts)

    return Outcome(
        [
            replace(finding, message=f"in {checked.name}, {finding.message}") if len(results) > 1 else finding
            for checked in results
            for finding in checked.findings
        ],
        [process for checked in results for process in processes_json(checked, counts)],
        print_tables,
        list(dict.fromkeys(file for checked in results for file in checked.files)),
        [comment for checked in results for comment in checked.comments],
    )


def live(project: Project, db: str | None) -> Outcome:
    from cronctl.db.database import open_database
    from cronctl.deployment.live import read_fleet
    from cronctl.output.fleet import print_fleet

    database = open_database(db, project.config)
    fleet = read_fleet(database, project.inventory_at_hand)
    return Outcome(list(fleet.findings()), fleet.rows(), lambda: print_fleet(fleet, database.name))


def logs(project: Project, roles: Roles, request: Request, tz: str | None, when: str | None) -> Outcome:
    from cronctl.deployment.log_rules import check_logs
    from cronctl.deployment.logs import is_log, read_logs
    from cronctl.output.role_logs import log_progress, print_running, running_json

    paths = [name for name in request.files if is_log(name)]
    if not paths and os.isatty(0):
        raise CronctlError(
            "No logs to read. Name their files, or pipe them: docker compose logs | cronctl role check --logs"
        )
    zone = _zone(tz) if tz else UTC
    now = parse_time(when, "--now", zone, datetime.now(UTC), past=True) if when else None
    with log_progress() as advance:
        running = read_logs(paths or ["-"], zone, advance)
    now = now or datetime.now(UTC)
    request = replace(request, files=[name for name in request.files if not is_log(name)])
    in_cluster = any(one.writer.container is not None for one in running)
    configured = _configured(project, roles, request, in_cluster=in_cluster)
    for assumed in sorted({one.logged.assumed for one in running if one.logged and one.logged.assumed}):
        complain("note", f"Times without a zone were assumed to be {assumed}. --tz names another.")
    inventory = project.inventory_at_hand
    compared = [*configured.files, *(["the inventory"] if job_counts(inventory) else [])]
    findings = check_logs(running, configured.processes, inventory, now)
    return Outcome(findings, running_json(running), lambda: print_running(running, now, compared), paths or ["stdin"])


def _configured(project: Project, roles: Roles, request: Request, *, in_cluster: bool) -> Checked:
    """The deployment that the logs are compared with. One that was not asked for never stops the check."""
    if request.files or request.names:
        if len(request.names) > 1:
            raise CronctlError("Logs are compared with one deployment. Give --deployment once.")
        return check_deployment(request.targets(project.config)[0], roles, None)
    try:
        targets = [one for one in request.targets(project.config) if not (one.picked and in_cluster)]
        if len(targets) == 1:
            return check_deployment(targets[0], roles, None)
        why = "Choose one of cronctl.yaml's with --deployment." if targets else "Name its files beside the logs."
    except CronctlError as error:
        why = str(error)
    complain("note", f"Running roles were not compared with a deployment. {why}")
    return Checked()


def _zone(name: str) -> tzinfo:
    from cronctl.schedule import load_zone

    return load_zone(name)
