"""Runs the readers over a project, and joins what they found."""

from collections.abc import Sequence
from pathlib import Path

from cronctl.config import Config
from cronctl.errors import CronctlError
from cronctl.findings import Comment
from cronctl.jobs import Decorator, Fault, Flag, Inventory, Observation, PassedOver, Problem
from cronctl.source.files import Disk, Storage
from cronctl.source.project import ProjectPaths
from cronctl.source.python import PythonReader
from cronctl.source.schedule_files import ScheduleFileReader
from cronctl.source.spec import Found, JobSpec, Reader, build_job
from cronctl.source.typescript import TypeScriptReader

READERS: tuple[Reader, ...] = (
    TypeScriptReader(),
    PythonReader(),
    ScheduleFileReader(),
)


def read_inventory(path: Path, config: Config, *, jobs_only: bool = False) -> Inventory:
    return read_project(ProjectPaths.of(path, config), config, jobs_only=jobs_only)


def read_project(
    paths: ProjectPaths, config: Config, storage: Storage | None = None, *, jobs_only: bool = False
) -> Inventory:
    """`storage` holds the files under `paths.top`, where they are not those on disk."""
    _check_dialects(config)
    tree = paths.tree(storage or Disk(paths.top))
    asked_for = [path for path in tree.sources() if paths.covers(path)]
    found: list[Found] = []
    for reader in READERS:
        if any(map(reader.wants, asked_for)):
            found += reader.read(tree, config, jobs_only=jobs_only)
    found += tree.problems.values()
    return paths.report(_inventory_of(found))


def no_jobs(path: Path) -> str:
    """What to say of a tree in which nothing was found."""
    lines = [f"No scheduled jobs were found in {path}."]
    for reader in READERS:
        titles = ", ".join(framework.title for framework in reader.frameworks())
        lines.append(f"cronctl looked in {reader.title} for: {titles}.")
    lines.append("It skips tests, build output and what .gitignore names.")
    return "\n".join(lines)


def _inventory_of(found: Sequence[Found]) -> Inventory:
    return Inventory(
        jobs=tuple(build_job(item) for item in found if isinstance(item, JobSpec)),
        flags=tuple(item for item in found if isinstance(item, Flag)),
        decorators=tuple(item for item in found if isinstance(item, Decorator)),
        observations=tuple(item for item in found if isinstance(item, Observation)),
        comments=tuple(item for item in found if isinstance(item, Comment)),
        problems=tuple(dict.fromkeys(item for item in found if isinstance(item, Problem))),
        passed_over=tuple(dict.fromkeys(item for item in found if isinstance(item, PassedOver))),
        faults=tuple(dict.fromkeys(item for item in found if isinstance(item, Fault))),
    )


def _check_dialects(config: Config) -> None:
    if not config.decorators:
        return
    from cronctl.schedule import DIALECTS

    for name, declared in config.decorators.items():
        if declared.dialect and declared.dialect not in DIALECTS:
            section = "registries" if name in config.registries else "decorators"
            key, known = f"{section}.{name}.dialect", ", ".join(DIALECTS)
            raise CronctlError(f"{config.file}: {key} is {declared.dialect}; expected one of {known}.")
