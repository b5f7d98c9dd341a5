"""A Procfile's process types as containers."""

import re
from collections.abc import Sequence
from pathlib import Path

from cronctl.deployment.env_file import application_variables
from cronctl.deployment.files import Files, shown
from cronctl.deployment.processes import Container, Setting
from cronctl.deployment.start_command import after_command
from cronctl.errors import CronctlError
from cronctl.jobs import Place

PROCESS_TYPE = re.compile(r"([\w-]+)\s*:\s*(.+)")
RUNS_ONCE = ("release", "postdeploy")


def read_procfile(path: Path, env_files: Sequence[Path], names: Sequence[str], files: Files) -> list[Container]:
    """Every process type gets the env files, or else the .env beside the Procfile."""
    env_files = env_files or [one for one in [path.with_name(".env")] if one.is_file()]
    variables = application_variables(env_files, files)
    containers = {}
    for number, line in enumerate(map(str.strip, files.text(path).split("\n")), 1):
        if not line or line.startswith("#"):
            continue
        if not (match := PROCESS_TYPE.fullmatch(line)):
            raise CronctlError(f"{shown(path)}:{number}: expected `name: command`.")
        place, words = Place(shown(path), number), ["sh", "-c", match[2]]
        found = {name: after_command(words, Setting("", place), name, variables.own(name)) for name in names}
        settings = {name: setting for name, setting in found.items() if setting}
        inactive = "runs only at each release" if match[1] in RUNS_ONCE else None
        containers[match[1]] = Container(match[1], place, settings, inactive=inactive, certain=True)
    return list(containers.values())
