"""A deployment's processes, and what each role registers."""

from collections.abc import Sequence

from cronctl.deployment.check import Checked
from cronctl.deployment.processes import Lack, Process, at
from cronctl.jobs import Inventory, Role, Scope, boot_line
from cronctl.output.prose import say_wrapped
from cronctl.output.table import Cell, print_table
from cronctl.output.terminal import Styled, say
from cronctl.text.words import join_truncated


def job_counts(inventory: Inventory | None) -> dict[Role | None, int]:
    """The jobs that each role registers; empty where that is not known."""
    if not inventory or not inventory.complete:
        return {}
    return {role: len(inventory.registrations(role)) for role in Role}


def processes_json(checked: Checked, counts: dict[Role | None, int]) -> list[dict[str, object]]:
    return [
        {
            "name": process.name,
            "role": process.role or (Lack.OFF if process.lack is Lack.OFF else process.value),
            "replicas": process.replicas.most,
            "min_replicas": process.replicas.least,
            "source": at(process.source) if process.source else None,
            "note": process.note,
            "jobs": _jobs(process, counts),
            "deployment": checked.name,
        }
        for process in checked.processes
    ]


def print_processes(checked: Checked, counts: dict[Role | None, int]) -> None:
    what = ", ".join(checked.files) or "this process's environment"
    say_wrapped(f"Checked {checked.name}: {what}" if checked.name else f"Checked {what}", "bold")
    if checked.processes:
        rows = [_row(process, counts) for process in checked.processes]
        print_table(["PROCESS", "ROLE", "REPLICAS", "JOBS", "FROM"], rows, prose=["FROM"])
    if checked.idle:
        say_wrapped(f"Not started: {join_truncated(checked.idle)}.", "dim")
    if checked.others:
        say_wrapped(f"Not taken for the application: {join_truncated(checked.others)}.", "dim")
    say()


def _row(process: Process, counts: dict[Role | None, int]) -> list[Cell]:
    source = at(process.source) if process.source else None
    origin = f"{source} ({process.note})" if source and process.note and process.role else source
    jobs = _jobs(process, counts)
    replicas = str(process.replicas) if process.place else None
    return [process.name, _role(process), replicas, None if jobs is None else str(jobs), origin]


def _role(process: Process) -> Cell:
    return Styled(process.lack, "dim" if process.lack is Lack.OFF else "red") if process.lack else process.role


def _jobs(process: Process, counts: dict[Role | None, int]) -> int | None:
    return 0 if process.lack is Lack.OFF and counts else counts.get(process.role)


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
    return {"roles": entries, "complete": inventory.complete}


def print_roles(inventory: Inventory, roles: Sequence[Role], *, with_jobs: bool) -> None:
    every = inventory.registrations()
    for role in roles:
        say(boot_line(role, [job.scope for _, job in every]))
        if with_jobs and (own := inventory.registrations(role)):
            print_table(["JOB", "SCOPE", "FILE"], [[name, job.scope, f"{job.file}:{job.line}"] for name, job in own])
    caveats = {
        "Counted under every role, for want of a readable scope": [name for name, job in every if job.scope is None],
        "Counted, though the source does not show that they register": [
            name for name, job in every if job.registered is None
        ],
        "Not counted, since they never register": [job.name for job in inventory.jobs if job.registered is False],
    }
    for caveat, names in caveats.items():
        if names:
            say_wrapped(f"{caveat}: {join_truncated(names)}.", "dim")
