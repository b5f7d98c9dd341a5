"""From one container's variables to its role, with the rules that concern it alone."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from shlex import quote

from cronctl import rules
from cronctl.config.deployment import BadRole, Roles
from cronctl.deployment.processes import Container, NoRole, Process, finding_at, sets_any
from cronctl.errors import did_you_mean
from cronctl.findings import Finding
from cronctl.formats.variables import EnvValue
from cronctl.jobs import Inventory, Place

COMMON_GATE = "CRONS_ENABLED"
SPACES_AND_QUOTES = " \t\r\n\"'"
# What a value holds when a stray quote or indent has made it swallow the next variable.
ANOTHER_ENTRY = re.compile(r"=|: |\n")
UNREAD_HELP = "the source never reads it: pass the variable that decides the scopes as --variable"
MAX_PRINTED = 100


def resolve_role(container: Container, roles: Roles) -> tuple[Process, Finding | None]:
    variables = container.variables
    known = {name: found.value for name, found in variables.items() if found.value is not None and not found.unknown}
    role = None
    problem = None
    try:
        role = roles.role_in(known)
        # With a role, the last variable consulted has decided. Without one, the gate has.
        name = roles.deciding[-1] if role else roles.deciding[0]
    except BadRole as bad:
        problem = bad
        name = bad.variable
    found = variables.get(name, EnvValue(None))
    process = Process(container.name, role, container.replicas, container.place, found.place, found.note)

    if found.unknown:
        return replace(process, no_role=NoRole.UNRESOLVED), _role_unresolved(process, name)
    if role:
        return process, None
    if not problem:
        return replace(process, no_role=NoRole.OFF), None
    if problem.value is None:
        return replace(process, no_role=NoRole.MISSING), _role_missing(process, problem, container)
    process = replace(process, no_role=NoRole.INVALID)
    if _is_printable(problem.value, found.private, problem.allowed):
        process = replace(process, invalid_value=problem.value)
    return process, _role_invalid(process, problem)


def _is_printable(value: str, private: bool, allowed: Collection[str]) -> bool:
    """What was copied from another variable is printed only where it is plainly an attempt at an allowed value."""
    word = value.strip(SPACES_AND_QUOTES).casefold()
    if len(value) > MAX_PRINTED or ANOTHER_ENTRY.search(word):
        return False
    return not private or word in ("", *map(str.casefold, allowed))


def _role_unresolved(process: Process, variable: str) -> Finding:
    return process.finding(
        rules.ROLE_UNRESOLVED,
        f"{variable} of {process.name} cannot be resolved from these files",
        place=process.source,
        detail=process.note,
        help=f"pass the file that holds it, or set {variable} on {process.name} itself",
    )


def _role_missing(process: Process, problem: BadRole, container: Container) -> Finding:
    message = f"{process.name} is given no {problem.variable}, and there is no default"
    help = f"set it to {problem.expected}"
    if container.place and not container.is_application:
        help += f", or pass --ignore {quote(process.name)} if it never starts the jobs"
    return process.finding(rules.ROLE_MISSING, message, place=process.source, detail=process.note, help=help)


def _role_invalid(process: Process, problem: BadRole) -> Finding:
    value = process.invalid_value
    word = (value or "").strip(SPACES_AND_QUOTES)
    state = repr(value)
    expected = problem.expected
    why = None
    if value is None:
        state = "invalid"
        why = "the value is not printed, since it may hold another variable's"
    elif value == "":
        state = "empty"
    elif word in problem.allowed:  # '"worker"'
        expected = word
        why = "the quotes or spaces are part of the value"
    elif word.lower() in problem.allowed:  # 'Worker'
        expected = word.lower()
        why = "letter case counts"
    return process.finding(
        rules.ROLE_INVALID,
        f"{problem.variable} of {process.name} is {state}",
        place=process.source,
        detail="\n".join(filter(None, (process.note, why))) or None,
        help=f"set it to {expected}",
    )


def nothing_sets_role(variable: str, containers: list[Container], file: str, *, is_read: bool) -> Finding:
    gates = [container.variables.get(COMMON_GATE) for container in containers]
    if any(gate and not gate.guessed for gate in gates):
        help = f"if {COMMON_GATE} switches the jobs on, pass --gate {COMMON_GATE} or set roles.gate in cronctl.yaml"
    elif not is_read:
        help = UNREAD_HELP
    else:
        help = "set it on each application process; if it has another name, set roles.variable in cronctl.yaml"
    return rules.ROLE_MISSING.finding(f"nothing in this deployment sets {variable}", file, 1, help=help)


def role_unread(variable: str, containers: list[Container], file: str) -> Finding:
    values = [container.variables[variable] for container in containers if sets_any(container, [variable])]
    return finding_at(
        next((value.place for value in values if value.place), Place(file, 1)),
        rules.ROLE_UNREAD,
        f"the source never reads {variable}, so it keeps no job out of any process",
        help="if another variable decides where the jobs run, pass that as --variable or --gate",
        subject=variable,
    )


def known_flags(inventory: Inventory | None) -> dict[str, str]:
    """Each flag's value, with its key. Empty where the flags are not known."""
    if not inventory or not inventory.complete:
        return {}
    if not inventory.flags and any("flag" in job.unread for job in inventory.jobs):
        return {}
    on_jobs = {job.flag: job.flag for job in inventory.jobs if job.flag}
    return on_jobs | {flag.value: flag.key for flag in inventory.flags}


def unknown_flags(process: Process, variable: str, found: EnvValue | None, flags: dict[str, str]) -> Iterator[Finding]:
    """The application splits the list at commas, trims nothing, and takes `*` only as the whole value."""
    if not flags or not found or found.unknown or found.value is None or found.value == "*":
        return
    private = found.private or bool(ANOTHER_ENTRY.search(found.value.strip()))
    for item in found.value.split(","):
        if not item or item in flags:
            continue
        printable = _is_printable(item, private, [*flags, *flags.values(), "*"])
        held = repr(item) if printable else "a value"
        yield process.finding(
            rules.UNKNOWN_DISABLED_FLAG,
            f"{variable} of {process.name} holds {held}, which switches nothing off",
            place=found.place,
            detail=found.note,
            help=_flag_help(item.strip(SPACES_AND_QUOTES), flags, printable=printable),
        )


def _flag_help(word: str, flags: dict[str, str], *, printable: bool) -> str:
    for value, key in flags.items():
        if word in (value, key):  # ` PayIn`, or PAY_IN
            return f"write {value}: the flag's value, without spaces or quotes"
    if word == "*":
        return "* must be the whole value"
    suggestion = printable and did_you_mean(word, flags).strip()
    return suggestion or "`cronctl inventory` lists the flags"
