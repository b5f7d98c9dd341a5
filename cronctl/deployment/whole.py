"""A deployment's files to its processes, each job's runs per tick, and findings."""

from collections.abc import Sequence
from dataclasses import replace

from cronctl.config.deployment import Roles
from cronctl.deployment.application import (
    application_containers,
    is_plausible,
    may_run_jobs,
    why_nothing,
    with_main_images,
)
from cronctl.deployment.check import CheckedDeployment, check_each
from cronctl.deployment.code import Code
from cronctl.deployment.files import DeploymentFiles, display_path
from cronctl.deployment.firings import Unit
from cronctl.deployment.launch.follow import as_started, programs_of
from cronctl.deployment.needs import Needs
from cronctl.deployment.processes import Container, NoRole, Process, sets_any
from cronctl.deployment.read import read_deployment
from cronctl.deployment.rules import coverage
from cronctl.deployment.rules.runs import gaps, overlaps, stale_memory
from cronctl.deployment.rules.variables import COMMON_GATE, UNREAD_HELP, nothing_sets_role, role_unread
from cronctl.deployment.schedulers import Schedulers
from cronctl.deployment.selection import DEVELOPMENT, SelectedDeployment, files_to_try
from cronctl.errors import CronctlError
from cronctl.jobs import Inventory, Place
from cronctl.rules import MULTIPLE_WORKERS, ROLE_MISSING, UNKNOWN_DISABLED_FLAG
from cronctl.runs import Runs
from cronctl.schedulers import CRONCTL
from cronctl.source.files import CODE_FILE


def check_deployment(
    selected: SelectedDeployment, roles: Roles, inventory: Inventory | None, code: Code | None = None
) -> CheckedDeployment:
    files = DeploymentFiles()
    names, top = (*roles.names, COMMON_GATE), code.top if code else None
    contents = read_deployment(selected, names, files)
    containers = [as_started(container, names, top) for container in contents.containers]
    paths = [display_path(path) for path in contents.paths]
    if not containers:
        raise CronctlError(f"Nothing to check in {', '.join(paths)}: no service, workload or process is declared.")
    unread = _unread(roles, inventory, code)
    has_roles = contents.is_partial or _has_roles(roles, containers, inventory, code, unread)
    deciding = roles.deciding if has_roles else ()
    application = application_containers(containers, deciding, selected.deployment)
    if not application and roles.gate_on is False:  # nothing sets it, so the jobs are on everywhere
        application = application_containers(containers, (), selected.deployment)
    application = with_main_images(application, code)
    if not has_roles and code and inventory and inventory.in_code:
        named = selected.deployment.processes
        application = [one for one in application if one.name in named or may_run_jobs(one, inventory.in_code, code)]
    active = [as_started(one, names, top) if one.assumed_build else one for one in application if not one.why_inactive]
    is_elsewhere = not application and not any(is_plausible(container, code) for container in containers)
    if is_elsewhere or (not active and not has_roles):
        advice = files_to_try(paths) if selected.found_by_search else ""
        raise CronctlError(f"Nothing to check in {', '.join(paths)}: {why_nothing(containers, application)}{advice}")

    checked = check_each(active, roles, inventory) if has_roles else _without_roles(active, roles, inventory)
    checked = replace(checked, name=selected.name, files=paths, comments=files.comments, warnings=files.warnings)
    checked.others = _others(containers, application)
    checked.inactive = [f"{one.name} {one.why_inactive}" for one in application if one.why_inactive]
    if not application and not roles.gate:
        checked.findings.append(nothing_sets_role(roles.deciding[0], containers, paths[0], is_read=not unread))
        return checked
    if roles.role_variable in unread:
        checked.findings = [
            replace(finding, help=UNREAD_HELP) if finding.rule == ROLE_MISSING.id else finding
            for finding in checked.findings
        ]
    for name in unread:
        if name in (roles.variable, roles.gate) or any(sets_any(container, [name]) for container in application):
            checked.findings.append(role_unread(name, application, paths[0]))
    if contents.is_partial:
        return checked

    hints = _hints(checked, roles, has_application=bool(application))
    if inventory:
        units = [
            Unit(container, process, program, has_roles)
            for container, process in zip(active, checked.processes, strict=True)
            for program in programs_of(container, top)
        ]
        schedulers = Schedulers(units, code, deciding, inventory)
        jobs = [schedulers.of(job).on_users_word(selected.deployment.runs_jobs) for job in inventory.jobs]
        checked.may_run_jobs = list(dict.fromkeys(name for runs in jobs for name in runs.candidates))
        checked.ungated.update(one.name for runs in jobs if schedulers.is_ungated(runs.job) for one in runs.firings)
        unlisted = schedulers.of_unlisted()
        is_in_code = any(CODE_FILE.fullmatch(job.file) for job in inventory.jobs)  # unlike a crontab's
        if not is_in_code and not unlisted and not has_roles:
            where = "the jobs are all in schedule files" if inventory.jobs else "the code has no job"
            raise CronctlError(f"Nothing to check: {where}, and no process has a role or runs a scheduler.")
        needs = Needs(jobs, units, code)
        checked.runs = [(runs.job, needs.explained(runs)) for runs in jobs]
        if has_roles and unread:
            why = f"the source never reads {unread[0]}, so the roles may not hold"
            checked.runs = [(job, Runs(None, why)) for job in inventory.jobs]
            checked.may_run_jobs = []
        if not contents.is_image:
            place, is_development = Place(paths[0], 1), _is_development(paths, application)
            checked.findings += gaps(jobs, place, hints, has_roles=has_roles, is_development=is_development)
        checked.findings += overlaps([*jobs, *unlisted], needs)
        checked.findings += stale_memory(jobs, needs)
    if has_roles and not contents.is_image:
        # Where no job was found, there may still be some on a scheduler that cronctl does not read.
        _check_roles(checked, inventory if inventory and inventory.in_code else None, hints)
    return checked


def _unread(roles: Roles, inventory: Inventory | None, code: Code | None) -> list[str]:
    """Those of the role variable and the gate that the source is seen never to read."""
    if not code or not inventory:
        return []
    if any(job.scheduler == CRONCTL.name for job in inventory.in_code):  # its scheduler reads both
        return []
    return [name for name in roles.deciding if not code.reads(name)]


def _has_roles(
    roles: Roles, containers: list[Container], inventory: Inventory | None, code: Code | None, unread: list[str]
) -> bool:
    if not inventory or roles.gate or any(job.scope or job.takes_scope for job in inventory.jobs):
        return True
    is_set = any(sets_any(container, roles.deciding) for container in containers)
    if unread and (inventory.in_code or not is_set):
        return False
    if roles.variable or is_set:
        return True
    return bool(code and code.reads(roles.deciding[0]))


def _without_roles(containers: Sequence[Container], roles: Roles, inventory: Inventory | None) -> CheckedDeployment:
    """A role that is set is still shown, though it decides nothing."""
    checked = check_each(containers, roles, inventory)
    checked.has_roles = False
    checked.findings = [finding for finding in checked.findings if finding.rule == UNKNOWN_DISABLED_FLAG.id]
    for index, process in enumerate(checked.processes):
        if not process.role:
            checked.processes[index] = Process(
                process.name, None, process.replicas, process.place, no_role=NoRole.UNUSED
            )
    return checked


def _hints(checked: CheckedDeployment, roles: Roles, *, has_application: bool) -> list[str]:
    """Why something that might run the jobs does not."""
    hints = list(checked.inactive)
    hints += [f"{one.name} is switched off by {roles.gate}" for one in checked.processes if one.no_role is NoRole.OFF]
    if not has_application:
        hints.append(f"nothing sets {roles.gate}, and unset is off")
    return hints


def _check_roles(checked: CheckedDeployment, inventory: Inventory | None, hints: list[str]) -> None:
    processes = checked.processes
    checked.findings += coverage.scope_uncovered(processes, inventory, hints)
    checked.findings += coverage.all_beside_split(processes)
    is_reported = any(finding.rule == MULTIPLE_WORKERS.id for finding in checked.findings)
    if not is_reported and not (inventory and inventory.complete):  # the jobs that were not read may be worker jobs
        checked.findings += coverage.multiple_workers(processes, inventory)
    checked.findings += coverage.replicated_api_jobs(processes, inventory)


def _is_development(paths: list[str], application: list[Container]) -> bool:
    """By a file's name, a build's target or Dockerfile, or source that is mounted into a container."""
    builds = [container.build for container in application if container.build]
    names = [path.rpartition("/")[2] for path in paths]
    names += [f"{build.target}/{build.dockerfile.name}" for build in builds]
    return any(map(DEVELOPMENT.search, names)) or any(container.mounts_source for container in application)


def _others(containers: list[Container], application: list[Container]) -> list[str]:
    workloads = {container.name.removesuffix(f"/{container.name_in_pod}") for container in application}
    started = dict.fromkeys(container.name for container in containers if not container.why_inactive)
    return [name for name in started if name not in workloads]
