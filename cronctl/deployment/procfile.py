"""A Procfile's process types as containers."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cronctl.deployment.files import DeploymentFiles, display_path
from cronctl.deployment.processes import Container, Startup
from cronctl.errors import CronctlError
from cronctl.formats.variables import look_up
from cronctl.jobs import Place

PROCESS_TYPE = re.compile(r"(?P<name>[\w-]+)\s*:\s*(?P<command>.+)")  # worker: node dist/main
WHY_INACTIVE = dict.fromkeys(("release", "postdeploy"), "runs only at each release")


def read_procfile(
    path: Path, env_files: Sequence[Path], names: Sequence[str], files: DeploymentFiles
) -> list[Container]:
    """Every process type gets the env files, or else the .env beside the Procfile."""
    if not env_files and path.with_name(".env").is_file():
        env_files = [path.with_name(".env")]
    given = files.dotenv_variables(env_files)
    containers = {}
    for number, line in enumerate(files.text(path).split("\n"), 1):
        line = line.strip()
        if line and not line.startswith("#"):
            place = Place(display_path(path), number)
            match = PROCESS_TYPE.fullmatch(line)
            if not match:
                raise CronctlError(f"{place}: expected `name: command`.")
            name, startup = match["name"], Startup((), ("sh", "-c", match["command"]), given, path.parent)
            container = Container(name, place, look_up(names, given), is_application=True, startup=startup)
            containers[name] = replace(container, why_inactive=WHY_INACTIVE.get(name))
    return list(containers.values())
