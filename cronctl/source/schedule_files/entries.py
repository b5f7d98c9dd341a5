"""What the kinds of file share: a command as a name, `cronctl exec` in it, and values that a template fills in."""

import re
import shlex
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from cronctl.errors import CronctlError
from cronctl.jobs import EXEC
from cronctl.schedulers import CRONCTL
from cronctl.source.spec import JobSpec, Unknown, UnknownKind, from_environment
from cronctl.text.secrets import HIDDEN, hide_secrets
from cronctl.text.times import parse_duration

LONGEST_NAME = 80
LONGEST_COMMAND = 4000
NOT_INSTALLED = "the source does not show whether the file is installed"
VARIABLE = re.compile(r"\$[{(]?(\w+)")
PLACEHOLDER = re.compile(r"\{\{|\{%|<%|__[A-Z_]+__|@[A-Z_]+@")
CALLS_EXEC = re.compile(r"(?<![\w-])cronctl\s+exec\s+(.*?)\s--(?:\s|$)", re.DOTALL)
PREPARATION = re.compile(r"""^(?:(?:cd|\.|source) \S+ ?(?:&&|;) ?|\w+=(?:"[^"]*"|'[^']*'|\$\([^)]*\)|\S)*+ )+""")
REDIRECTION = re.compile(r" ?(?:(?<= )[\d&])?>>?(?:&\d| ?[^\s;&|)]+)| \| ?(?:\S*/)?(?:logger|tee|ts)\b[^;&|]*")
FOLDERS = re.compile(r"(?<!\S)[.~]?/(?:[\w.@+-]+/)*(?=[\w.-]+\.(?:py|sh|php|[cm]?js|ts|rb)\b)|^[.~]?/(?:[\w.@+-]+/)*")
# A monitor's ping address and a bare token are secrets with no name beside them.
UNNAMED_SECRET = re.compile(
    r"\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b|(?<![^\W_])(?=[A-Za-z]*\d)[A-Za-z\d]{16,}", re.IGNORECASE
)


def name_of_command(command: str) -> str:
    """`cd /srv && /usr/bin/python /srv/manage.py bill >> /log 2>&1` is `python manage.py bill`."""
    name = PREPARATION.sub("", " ".join(command[:LONGEST_COMMAND].split()))
    name = FOLDERS.sub("", REDIRECTION.sub("", hide_secrets(name)))
    name = UNNAMED_SECRET.sub(HIDDEN, name).strip()
    if len(name) > LONGEST_NAME:
        return name[: LONGEST_NAME - 3] + "..."
    return name


def unless_filled_in(text: str) -> str | Unknown:
    """The text, unless a template or the environment supplies a part of it."""
    if PLACEHOLDER.search(text):
        return Unknown(UnknownKind.SETTING, "a template fills it in", written=text)
    variable = VARIABLE.search(text)
    if variable:
        return replace(from_environment(f"`{variable[1]}`", variable[1]), written=text)
    return text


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
    with suppress(CronctlError, KeyError, ValueError):
        given = options["--timeout"]
        timeout = float(given) if given.isdecimal() else parse_duration(given, "--timeout").total_seconds()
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
