"""From one container's variables to its role, with the rules that concern it alone."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from shlex import quote

from cronctl.config.deployment import BadRole, Roles
from cronctl.deployment.processes import Container, Lack, Process, Setting
from cronctl.errors import did_you_mean
from cronctl.findings import Finding
from cronctl.jobs import Inventory
from cronctl.rules import ROLE_INVALID, ROLE_MISSING, ROLE_UNRESOLVED, UNKNOWN_DISABLED_FLAG

STRAY = " \t\r\n\"'"
# What a value holds when a stray quote or indent has made it swallow the next variable.
ANOTHER_ENTRY = re.compile(r"=|: |\n")
LONGEST_PRINTED = 100


def resolve(container: Container, roles: Roles) -> tuple[Process, Finding | None]:
    settings = container.settings
    known = {name: one.value for name, one in settings.items() if one.value is not None and not one.unknown}
    try:
        role, problem = roles.role_in(known), None
        variable = roles.deciding[-1 if role else 0]
    except BadRole as bad:
        role, problem, variable = None, bad, bad.variable
    setting = settings.get(variable, Setting(None))
    process = Process(container.name, role, container.replicas, container.place, setting.place, setting.note)
    if setting.unknown:
        message = f"{variable} of {process.name} cannot be resolved from these files"
        help = f"pass the file that holds it, or set {variable} on {process.name} itself"
        return replace(process, lack=Lack.UNRESOLVED), process.finding(
            ROLE_UNRESOLVED, message, setting.place, setting.note, help
        )
    if not problem:
        return process if role else replace(process, lack=Lack.OFF), None
    if problem.value is None:
        message = f"{process.name} is given no {variable}, and there is no default"
        help = f"set it to {problem.expected}"
        if container.place and not container.certain:
            help += f", or pass --ignore {quote(process.name)} if it never starts the jobs"
        return replace(process, lack=Lack.MISSING), process.finding(
            ROLE_MISSING, message, setting.place, setting.note, help
        )
    shown = problem.value if _is_printable(problem.value, setting, problem.allowed) else None
    return replace(process, lack=Lack.INVALID, value=shown), _invalid(process, problem, setting, shown)


def _is_printable(value: str, setting: Setting, allowed: Collection[str]) -> bool:
    """What was copied from another variable is printed only where it is plainly an attempt at an allowed value."""
    word = value.strip(STRAY).casefold()
    if len(value) > LONGEST_PRINTED or ANOTHER_ENTRY.search(word):
        return False
    return not setting.private or word in ("", *map(str.casefold, allowed))


def _invalid(process: Process, problem: BadRole, setting: Setting, shown: str | None) -> Finding:
    word = (shown or "").strip(STRAY)
    if shown is None:
        state, why = "invalid", "the value is not printed, since it may hold another variable's"
    elif word in problem.allowed:
        state, why = repr(shown), "the quotes or spaces are part of the value"
    elif word.lower() in problem.allowed:
        state, why = repr(shown), "letter case counts"
    else:
        state, why = repr(shown) if shown else "empty", None
    message = f"{problem.variable} of {process.name} is {state}"
    detail = "\n".join(filter(None, (setting.note, why))) or None
    expected = word.lower() if word.lower() in problem.allowed else problem.expected
    return process.finding(ROLE_INVALID, message, setting.place, detail, f"set it to {expected}")


def known_flags(inventory: Inventory | None) -> dict[str, str]:
    """Each flag's value, with its key. Empty where the flags are not known."""
    if not inventory or not inventory.complete:
        return {}
    if not inventory.flags and any("flag" in job.unread for job in inventory.jobs):
        return {}
    return {job.flag: job.flag for job in inventory.jobs if job.flag} | {one.value: one.key for one in inventory.flags}


def unknown_flags(process: Process, variable: str, setting: Setting | None, flags: dict[str, str]) -> Iterator[Finding]:
    """The application splits the list at commas, trims nothing, and takes `*` only as the whole value."""
    if not flags or not setting or setting.unknown or setting.value in (None, "*"):
        return
    if ANOTHER_ENTRY.search((setting.value or "").strip()):
        setting = setting._replace(private=True)
    for item in (setting.value or "").split(","):
        if not item or item in flags:
            continue
        word = item.strip(STRAY)
        printable = _is_printable(item, setting, [*flags, *flags.values(), "*"])
        if value := next((value for value, key in flags.items() if word in (value, key)), None):
            help = f"write {value}: the flag's value, without spaces or quotes"
        elif word == "*":
            help = "* must be the whole value"
        else:
            help = (did_you_mean(word, flags).strip() if printable else "") or "`cronctl inventory` lists the flags"
        held = repr(item) if printable else "a value"
        message = f"{variable} of {process.name} holds {held}, which switches nothing off"
        yield process.finding(UNKNOWN_DISABLED_FLAG, message, setting.place, setting.note, help)
