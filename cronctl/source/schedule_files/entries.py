"""What the kinds of file share: `cronctl exec` in a command, and values that a template fills in."""

import re
import shlex
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from cronctl.errors import CronctlError
from cronctl.jobs import EXEC, State
from cronctl.schedulers import CRONCTL
from cronctl.source.schedule_files.names import LONGEST_COMMAND
from cronctl.source.spec import JobSpec, Unknown, UnknownKind, from_environment
from cronctl.text.times import parse_timeout

NOT_INSTALLED = "the source does not show whether the file is installed"
VARIABLE = re.compile(r"\$[{(]?(\w+)")
PLACEHOLDER = re.compile(r"\{\{|\{%|<%|__[A-Z_]+__|@[A-Z_]+@")
CONDITION = re.compile(r"\{%[-+]?\s*(if|endif)\b")
CALLS_EXEC = re.compile(r"(?<![\w-])cronctl\s+exec\s+(.*?)\s--(?:\s|$)", re.DOTALL)


def unless_filled_in(text: str) -> str | Unknown:
    """The text, unless a template or the environment supplies a part of it."""
    if PLACEHOLDER.search(text):
        return Unknown(UnknownKind.SETTING, "a template fills it in", written=text)
    variable = VARIABLE.search(text)
    if variable:
        return replace(from_environment(f"`{variable[1]}`", variable[1]), written=text)
    return text


def within_template(text: str, spec: JobSpec) -> JobSpec:
    """An entry after `{% if is_primary %}` is only on some hosts."""
    if "{%" not in text:
        return spec
    tags = CONDITION.findall("\n".join(text.split("\n")[: spec.line - 1]))
    if tags.count("if") <= tags.count("endif"):
        return spec
    return replace(spec, state=State.CONDITIONAL, condition="a template's `if`")


def running(command: str, spec: JobSpec) -> JobSpec:
    """The job, or cronctl's own where its command is `cronctl exec NAME -- ...`: it has a lease and history."""
    spec = replace(spec, why_unregistered=NOT_INSTALLED)
    call = CALLS_EXEC.search(command[:LONGEST_COMMAND])
    if not call:
        return spec
    try:
        words = shlex.split(call[1])
    except ValueError:
        return spec
    words = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    options = {option: value for option, value in pairwise(words) if option.startswith("--")}
    names = [word for before, word in pairwise(["", *words]) if before not in options and word not in options]
    if not names:
        return spec
    timeout = None
    with suppress(CronctlError):  # as for `$TIMEOUT`
        timeout = parse_timeout(options.get("--timeout"))
    return replace(
        spec,
        via=EXEC,
        scheduler=CRONCTL,
        dialect=spec.dialect or spec.scheduler.dialect,
        name=unless_filled_in(names[0]),
        symbol=spec.name if isinstance(spec.name, str) else None,
        runs_as=None,
        flag=unless_filled_in(options.get("--flag", "")) or None,
        timeout_seconds=timeout,
    )
