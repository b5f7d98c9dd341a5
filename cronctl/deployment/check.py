"""One deployment's containers to its processes and findings."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from cronctl.config.deployment import Roles
from cronctl.deployment.processes import Container, NoRole, Process
from cronctl.deployment.rules.coverage import check_coverage
from cronctl.deployment.rules.variables import COMMON_GATE, known_flags, nothing_sets_role, resolve_role, unknown_flags
from cronctl.deployment.selection import SelectedDeployment
from cronctl.errors import CronctlError
from cronctl.findings import Comment, Finding
from cronctl.formats.variables import EnvValue
from cronctl.jobs import Inventory


@dataclass
class CheckedDeployment:
    name: str | None = None  # in cronctl.yaml
    files: list[str] = field(default_factory=list)
    processes: list[Process] = field(default_factory=list)
    others: list[str] = field(default_factory=list)  # what is started and is not the application
    inactive: list[str] = field(default_factory=list)  # "worker is behind the profile jobs"
    findings: list[Finding] = field(default_factory=list)
    comments: list[Comment] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def check_own_environment(roles: Roles, inventory: Inventory | None) -> CheckedDeployment:
    variables = {name: EnvValue(os.environ[name]) for name in roles.names if name in os.environ}
    return _check_each([Container("this process", None, variables)], roles, inventory)


def check_deployment(selected: SelectedDeployment, roles: Roles, inventory: Inventory | None) -> CheckedDeployment:
    # Imported here so that `--env`, an entrypoint's first line, loads no YAML.
    from cronctl.deployment.application import application_containers
    from cronctl.deployment.files import DeploymentFiles, display_path
    from cronctl.deployment.read import read_deployment

    files = DeploymentFiles()
    contents = read_deployment(selected, (*roles.names, COMMON_GATE), files)
    paths = [display_path(path) for path in contents.paths]
    if not contents.containers:
        raise CronctlError(f"Nothing to check in {', '.join(paths)}: no service, workload or process is declared.")
    application = application_containers(contents.containers, roles.deciding, selected.deployment)

    checked = _check_each([container for container in application if not container.why_inactive], roles, inventory)
    checked.name = selected.name
    checked.files = paths
    checked.comments = files.comments
    checked.warnings = files.warnings
    checked.others = _others(contents.containers, application)
    for container in application:
        if container.why_inactive:
            checked.inactive.append(f"{container.name} {container.why_inactive}")

    if not application and not roles.gate:
        checked.findings.append(nothing_sets_role(roles.deciding[0], contents.containers, paths[0], inventory))
    elif not contents.is_partial:
        hints = list(checked.inactive)
        for process in checked.processes:
            if process.no_role is NoRole.OFF:
                hints.append(f"{process.name} has {roles.gate} off")
        if not application:
            hints.append(f"nothing sets {roles.gate}, and unset is off")
        checked.findings += check_coverage(checked.processes, inventory, hints)
    return checked


def _check_each(containers: Sequence[Container], roles: Roles, inventory: Inventory | None) -> CheckedDeployment:
    """The rules that concern one process alone."""
    checked = CheckedDeployment()
    flags = known_flags(inventory)
    for container in containers:
        process, finding = resolve_role(container, roles)
        checked.processes.append(process)
        if finding:
            checked.findings.append(finding)
        checked.findings += unknown_flags(process, roles.disabled, container.variables.get(roles.disabled), flags)
    return checked


def _others(containers: list[Container], application: list[Container]) -> list[str]:
    workloads = {container.name.removesuffix(f"/{container.name_in_pod}") for container in application}
    started = dict.fromkeys(container.name for container in containers if not container.why_inactive)
    return [name for name in started if name not in workloads]
