"""A deployment's processes, and what each role registers."""

from collections.abc import Sequence

from cronctl.deployment.check import CheckedDeployment
from cronctl.deployment.processes import NoRole, Process
from cronctl.jobs import Inventory, Role, Scope, State, boot_line
from cronctl.output.table import Cell, print_table
from cronctl.output.terminal import Styled, say, say_wrapped
from cronctl.runs import Runs
from cronctl.text.words import join_truncated, plural


def job_counts(inventory: Inventory | None) -> dict[Role | None, int]:
    """The jobs that each role registers; empty where that is not known."""
    if not inventory or not inventory.complete:
        return {}
    return {role: len(inventory.registrations(role)) for role in Role}


def processes_json(checked: CheckedDeployment, counts: dict[Role | None, int]) -> list[dict[str, object]]:
    return [
        {
            "name": process.name,
            "role": _role_json(process),
            "replicas": process.replicas.most,
            "min_replicas": process.replicas.least,
            "source": process.source and str(process.source),
            "note": process.note,
            "jobs": _job_count(process, counts, checked.ungated[process.name]) if checked.has_roles else None,
            "deployment": checked.name,
        }
        for process in checked.processes
    ]


def jobs_json(checked: CheckedDeployment) -> list[dict[str, object]]:
    return [
        {"name": job.name, "runs_per_tick": runs.count, "why": runs.why, "deployment": checked.name}
        for job, runs in checked.runs
    ]


def _role_json(process: Process) -> str | None:
    if process.no_role is NoRole.OFF:
        return NoRole.OFF
    return process.role or process.invalid_value


def print_deployment(checked: CheckedDeployment, counts: dict[Role | None, int]) -> None:
    what = ", ".join(checked.files) or "this process's environment"
    if checked.name:
        what = f"{checked.name}: {what}"
    say_wrapped(f"Checked {what}", "bold")
    if checked.processes and not checked.has_roles:
        print_table(["PROCESS", "REPLICAS"], [[process.name, str(process.replicas)] for process in checked.processes])
    elif checked.processes:
        rows = [_row(process, counts, checked.ungated[process.name]) for process in checked.processes]
        print_table(["PROCESS", "ROLE", "REPLICAS", "JOBS", "FROM"], rows, prose=["FROM"])
    if checked.inactive:
        say_wrapped(f"Not started: {join_truncated(checked.inactive)}.", "dim")
    if checked.others:
        say_wrapped(f"Not taken for the application: {join_truncated(checked.others)}.", "dim")
    say()
    if checked.runs:
        _print_runs(checked)
        if checked.may_run_jobs:
            say_wrapped(_how_to_settle(checked))
        elif not checked.has_roles and State.CONDITIONAL in {
            job.state for job, runs in checked.runs if runs.count is None
        }:
            say_wrapped("help: if a variable decides where these jobs start, name it as `roles.gate` in cronctl.yaml.")
        say()


def _how_to_settle(checked: CheckedDeployment) -> str:
    names = checked.may_run_jobs
    if len(names) == 1:
        advice, entry = f"if {names[0]} starts these jobs and nothing else does", f"runs_jobs: [{names[0]}]"
    else:
        advice, entry = f"if you know which of {join_truncated(names)} start these jobs", "runs_jobs: [NAME]"
    if checked.name:
        return f"help: {advice}, add `{entry}` to {checked.name} in cronctl.yaml."
    deployment = f"deployments: {{main: {{files: [{', '.join(checked.files)}], {entry}}}}}"
    return f"help: {advice}, add `{deployment}` to cronctl.yaml, and check with no file named."


def _print_runs(checked: CheckedDeployment) -> None:
    names_by_runs: dict[Runs, list[str]] = {}
    for job, runs in checked.runs:
        names_by_runs.setdefault(runs, []).append(job.name)
    rows: list[list[Cell]] = []
    for runs, names in sorted(names_by_runs.items(), key=lambda item: (item[0].count == 1, -len(item[1]))):
        count = Styled("unknown", "yellow") if runs.count is None else Styled(str(runs.count))
        rows.append([count, names[0] if len(names) == 1 else plural(len(names), "job"), runs.why])
    print_table(["RUNS PER TICK", "JOBS", "WHY"], rows, prose=["WHY"])


def _row(process: Process, counts: dict[Role | None, int], ungated: int) -> list[Cell]:
    replicas = str(process.replicas) if process.place else None  # --env knows of no replicas
    count = _job_count(process, counts, ungated)
    jobs = None if count is None else str(count)
    return [process.name, _role_cell(process), replicas, jobs, _source_cell(process)]


def _role_cell(process: Process) -> Cell:
    if process.no_role is NoRole.OFF:
        return Styled(process.no_role, "dim")
    if process.no_role:
        return Styled(process.no_role, "red")
    return process.role


def _source_cell(process: Process) -> Cell:
    if not process.source:
        return None
    if process.note and process.role:
        return f"{process.source} ({process.note})"
    return str(process.source)


def _job_count(process: Process, counts: dict[Role | None, int], ungated: int) -> int | None:
    if process.no_role is NoRole.OFF and counts:
        return ungated
    return counts.get(process.role)


def roles_json(inventory: Inventory, roles: Sequence[Role]) -> dict[str, object]:
    scopes = [job.scope for _, job in inventory.registrations()]
    entries = []
    for role in roles:
        own = inventory.registrations(role)
        entries.append(
            {
                "role": role,
                "registered": len(own),
                "total": len(scopes),
                "scopes": {scope: sum(job.scope == scope for _, job in own) for scope in Scope},
                "line": boot_line(role, scopes),
                "jobs": [name for name, _ in own],
            }
        )
    return {"roles": entries, "complete": inventory.complete, "passed_over": inventory.notices}


def print_roles(inventory: Inventory, roles: Sequence[Role], *, with_jobs: bool) -> None:
    every = inventory.registrations()
    for role in roles:
        say(boot_line(role, [job.scope for _, job in every]))
        own = inventory.registrations(role)
        if with_jobs and own:
            print_table(
                ["JOB", "SCOPE", "FILE"], [[name, job.scope, str(job.place)] for name, job in own], optional=["FILE"]
            )
    caveats = {
        "Counted under every role, since they have no known scope": [name for name, job in every if job.scope is None],
        "Counted, though the source does not show that they register": [
            name for name, job in every if job.registered is None
        ],
        "Not counted, since they never register": [job.name for job in inventory.jobs if job.registered is False],
    }
    for caveat, names in caveats.items():
        if names:
            say_wrapped(f"{caveat}: {join_truncated(names)}.", "dim")
    say_wrapped(inventory.why_short or "", "yellow")
