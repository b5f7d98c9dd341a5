"""One deployment's containers to its processes and findings."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from cronctl.config.deployment import Roles
from cronctl.deployment.process_rules import known_flags, resolve, unknown_flags
from cronctl.deployment.processes import Container, Lack, Process, Setting
from cronctl.deployment.request import Target
from cronctl.deployment.rules import check_processes
from cronctl.errors import CronctlError
from cronctl.findings import Comment, Finding
from cronctl.jobs import Inventory
from cronctl.rules import ROLE_MISSING

COMMON_GATE = "CRONS_ENABLED"


@dataclass
class Checked:
    name: str | None = None  # in cronctl.yaml
    files: list[str] = field(default_factory=list)
    processes: list[Process] = field(default_factory=list)
    others: list[str] = field(default_factory=list)  # what is started and is not the application
    idle: list[str] = field(default_factory=list)  # why each application process that is not started is not
    findings: list[Finding] = field(default_factory=list)
    comments: list[Comment] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def check_own_environment(roles: Roles, inventory: Inventory | None) -> Checked:
    settings = {name: Setting(os.environ[name]) for name in roles.names if name in os.environ}
    return _check_each([Container("this process", None, settings)], roles, inventory)


def _check_each(containers: Sequence[Container], roles: Roles, inventory: Inventory | None) -> Checked:
    """The rules that concern one process alone."""
    checked, flags = Checked(), known_flags(inventory)
    for container in containers:
        process, finding = resolve(container, roles)
        checked.processes.append(process)
        checked.findings += [finding] if finding else []
        checked.findings += unknown_flags(process, roles.disabled, container.settings.get(roles.disabled), flags)
    return checked


def check_deployment(target: Target, roles: Roles, inventory: Inventory | None) -> Checked:
    # Imported here so that `--env`, an entrypoint's first line, loads no YAML.
    from cronctl.deployment.application import application
    from cronctl.deployment.files import Files, shown
    from cronctl.deployment.reader import read_deployment

    files = Files()
    reading = read_deployment(target, (*roles.names, COMMON_GATE), files)
    paths = [shown(path) for path in reading.paths]
    if not reading.containers:
        raise CronctlError(f"Nothing to check in {', '.join(paths)}: no service, workload or process is declared.")
    own = application(reading.containers, roles.deciding, target.deployment)
    checked = _check_each([one for one in own if not one.inactive], roles, inventory)
    checked.name, checked.files = target.name, paths
    checked.comments, checked.warnings = files.comments, files.warnings
    checked.idle = [f"{one.name} {one.inactive}" for one in own if one.inactive]
    listed = {one.name.removesuffix(f"/{one.part}") for one in own}
    started = dict.fromkeys(one.name for one in reading.containers if not one.inactive)
    checked.others = [name for name in started if name not in listed]
    if not own and not roles.gate:
        checked.findings.append(_nothing_sets(roles.deciding[0], reading.containers, paths[0], inventory))
    elif not reading.lone:
        gates = [f"{one.name} has {roles.gate} off" for one in checked.processes if one.lack is Lack.OFF]
        gates = gates if own else [f"nothing sets {roles.gate}, and unset is off"]
        checked.findings += check_processes(checked.processes, inventory, checked.idle + gates)
    return checked


def _nothing_sets(variable: str, containers: list[Container], file: str, inventory: Inventory | None) -> Finding:
    help = "set it on each application process; if it has another name, set roles.variable in cronctl.yaml"
    if inventory and inventory.complete and not any(job.scope for job in inventory.jobs):
        help = "no job has a scope, so the application may have no roles; if it has, pass --variable or --gate"
    if any((gate := one.settings.get(COMMON_GATE)) and not gate.guessed for one in containers):
        help = f"if {COMMON_GATE} switches the jobs on, pass --gate {COMMON_GATE} or set roles.gate in cronctl.yaml"
    return ROLE_MISSING.finding(f"nothing in this deployment sets {variable}", file, 1, help=help)
