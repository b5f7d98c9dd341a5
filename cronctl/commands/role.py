"""`cronctl role`."""

import re
from dataclasses import replace
from typing import Annotated

import typer

from cronctl import rules
from cronctl.commands.findings import report
from cronctl.commands.options import (
    PAST_HELP,
    DatabaseOption,
    FindingsFormat,
    FindingsFormatOption,
    Format,
    FormatOption,
    InventoryOption,
    PathArgument,
    SourceOption,
    StrictOption,
    new_app,
)
from cronctl.commands.project import Project
from cronctl.config.deployment import Roles
from cronctl.errors import CronctlError
from cronctl.jobs import Role
from cronctl.output.json import print_json
from cronctl.output.terminal import say_wrapped
from cronctl.text.words import plural

app = new_app("Check that every job runs in exactly the right process.", "cronctl role check compose.yaml")

# The headings of `cronctl role check --help`.
FILES = "Reading a deployment"
LOGS = "Reading logs"
SOUNDS_INVERTED = re.compile(r"(?:^|_)(?:DISABLED?|NO|SKIP|OFF|PAUSED?)(?:_|$)")


def _repeated(name: str, metavar: str, help: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(name, metavar=metavar, help=help, rich_help_panel=FILES)
    return option


@app.command(epilog="Example: cronctl role check compose.yaml compose.prod.yaml")
def check(
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILE",
            help="Compose files, Kubernetes manifests, env files, a Procfile or a Dockerfile; - is stdin. "
            "By default cronctl.yaml's deployments, else the files that Compose would pick.",
        ),
    ] = None,
    env: Annotated[bool, typer.Option("--env", help="Check this process's own environment.")] = False,
    live: Annotated[
        bool, typer.Option("--live", help="Check the processes that cronctl's scheduler has recorded in the database.")
    ] = False,
    db: DatabaseOption = None,
    logs: Annotated[
        bool, typer.Option("--logs", help="The files, or stdin, are logs of what is running.", rich_help_panel=LOGS)
    ] = False,
    tz: Annotated[
        str | None,
        typer.Option("--tz", metavar="ZONE", help="The zone of times without one, if not UTC.", rich_help_panel=LOGS),
    ] = None,
    now: Annotated[
        str | None,
        typer.Option("--now", metavar="TIME", help=f"When a saved log was taken: {PAST_HELP}.", rich_help_panel=LOGS),
    ] = None,
    deployment: Annotated[list[str] | None, _repeated("--deployment", "NAME", "One of cronctl.yaml's.")] = None,
    profile: Annotated[list[str] | None, _repeated("--profile", "NAME", "Enable a Compose profile.")] = None,
    env_file: Annotated[list[str] | None, _repeated("--env-file", "FILE", "Read this in place of .env.")] = None,
    scale: Annotated[list[str] | None, _repeated("--scale", "NAME=N", "Replicas set outside the files.")] = None,
    process: Annotated[list[str] | None, _repeated("--process", "NAME", "This is the application too.")] = None,
    ignore: Annotated[list[str] | None, _repeated("--ignore", "NAME", "This is not the application.")] = None,
    variable: Annotated[
        str | None, typer.Option("--variable", metavar="NAME", help="The role variable, if it is not CRON_ROLE.")
    ] = None,
    gate: Annotated[
        str | None,
        typer.Option("--gate", metavar="NAME", help="An on/off variable. NAME=false where true means off."),
    ] = None,
    source: SourceOption = None,
    inventory: InventoryOption = None,
    strict: StrictOption = False,
    format: FindingsFormatOption = FindingsFormat.TEXT,
) -> None:
    """Check each process's role: in a deployment's files, this environment, logs or the database."""
    from cronctl.commands import role_checks
    from cronctl.deployment.selection import DeploymentOptions

    project = Project(source, inventory, jobs_only=live)
    roles = _roles(project, variable, gate)
    options = DeploymentOptions(
        files=files or (),
        names=deployment or (),
        env_files=env_file or (),
        profiles=profile or (),
        scale=_scales(scale or []),
        processes=process or (),
        ignore=ignore or (),
    )
    if env + logs + live > 1 or ((env or live) and options != DeploymentOptions()):
        raise CronctlError("Check one thing at a time: a deployment's files, --env, --logs or --live.")
    if ((now or tz) and not logs) or (db and not live):
        raise CronctlError("--now and --tz go with --logs, and --db with --live.")
    if env:
        result = role_checks.check_environment(project, roles)
    elif live:
        result = role_checks.check_live(project, db)
    elif logs:
        result = role_checks.check_log_files(project, roles, options, tz, now)
    else:
        result = role_checks.check_files(project, roles, options)
    why_short = result.inventory and result.inventory.why_short
    passed_over = result.inventory.notices if result.inventory else []
    if format is FindingsFormat.TEXT:
        result.print_tables()
        say_wrapped(why_short or "", "yellow")
    checked = plural(len(result.processes), "process", "processes")
    unknown = sum(job["runs_per_tick"] is None for job in result.jobs)
    if unknown:
        checked += f" (how often {plural(unknown, 'job runs', 'jobs run')} is not known)"
    report(
        result.findings,
        rules.ROLE,
        project.config,
        format,
        strict=strict,
        comments=result.comments,
        checked=checked,
        extra={"processes": result.processes, "files": result.files, "jobs": result.jobs, "passed_over": passed_over},
        has_notices=bool(why_short),
    )


def _roles(project: Project, variable: str | None, gate: str | None) -> Roles:
    roles = project.config.roles
    gate_on = roles.gate_on
    if gate:
        gate, _, value = gate.partition("=")
        if value not in ("", "true", "false"):
            raise CronctlError("--gate takes a name, or NAME=false where the jobs run when it is false or unset.")
        if value or gate != roles.gate:
            gate_on = {"true": True, "false": False}.get(value)
    gate = gate or roles.gate
    if gate and gate_on is None and SOUNDS_INVERTED.search(gate):
        raise CronctlError(
            f"{gate} sounds as if true means off. Say with which value the jobs run:\n"
            f"--gate {gate}=false or --gate {gate}=true, or roles.gate_on in cronctl.yaml."
        )
    try:
        return replace(roles, variable=variable or roles.variable, gate=gate, gate_on=gate_on)
    except ValueError as error:
        raise CronctlError(f"The {error}.") from None


def _scales(written: list[str]) -> dict[str, int]:
    pairs = [text.partition("=") for text in written]
    if not all(name and count.isdecimal() and len(count) < 10 for name, _, count in pairs):
        raise CronctlError("--scale takes a name and a number, as in --scale worker=2.")
    return {name: int(count) for name, _, count in pairs}


@app.command(epilog="Example: cronctl role show --role api")
def show(
    path: PathArgument = None,
    role: Annotated[Role | None, typer.Option("--role", help="Only this role, with each of its jobs.")] = None,
    source: SourceOption = None,
    inventory: InventoryOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Print what each role registers, as its boot line will."""
    from cronctl.output.roles import print_roles, roles_json

    project = Project(path or source, inventory)
    if role:
        roles = [role]
    elif project.config.roles.role_variable:
        roles = [Role.ALL, Role.WORKER, Role.API]
    else:
        roles = [Role.ALL]
    if format is Format.JSON:
        print_json(roles_json(project.inventory, roles))
    else:
        print_roles(project.inventory, roles, with_jobs=role is not None)
    if not project.inventory.complete:
        raise CronctlError("A file that may hold jobs was not read, so these counts may be too low.")
