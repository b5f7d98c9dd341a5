"""The result of a check, and the rules for one process. `--env`, an entrypoint's first line, loads no more."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from cronctl.config.deployment import Roles
from cronctl.deployment.processes import Container, Process
from cronctl.deployment.rules.variables import known_flags, resolve_role, unknown_flags
from cronctl.findings import Comment, Finding
from cronctl.formats.variables import EnvValue
from cronctl.jobs import Inventory, Job
from cronctl.runs import Runs


@dataclass
class CheckedDeployment:
    name: str | None = None  # in cronctl.yaml
    files: list[str] = field(default_factory=list)
    has_roles: bool = True
    processes: list[Process] = field(default_factory=list)
    others: list[str] = field(default_factory=list)  # what is started and is not the application
    inactive: list[str] = field(default_factory=list)  # "worker is behind the profile jobs"
    runs: list[tuple[Job, Runs]] = field(default_factory=list)  # each job's, per tick
    ungated: Counter[str] = field(default_factory=Counter)  # by process, the jobs that run though its gate is off
    may_run_jobs: list[str] = field(default_factory=list)  # naming one in `runs_jobs` settles an unknown count
    findings: list[Finding] = field(default_factory=list)
    comments: list[Comment] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def check_own_environment(roles: Roles, inventory: Inventory | None) -> CheckedDeployment:
    variables = {name: EnvValue(os.environ[name]) for name in roles.names if name in os.environ}
    return check_each([Container("this process", None, variables)], roles, inventory)


def check_each(containers: Sequence[Container], roles: Roles, inventory: Inventory | None) -> CheckedDeployment:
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
