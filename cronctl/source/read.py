"""Runs the readers over a project, and joins what they found."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cronctl.config import Config
from cronctl.errors import CronctlError
from cronctl.findings import Comment
from cronctl.jobs import Decorator, Fault, Flag, Inventory, Observation, PassedOver, Place, Problem
from cronctl.source.files import FileTree
from cronctl.source.forking import in_background
from cronctl.source.project import ProjectPaths
from cronctl.source.python import PythonReader
from cronctl.source.schedule_files import ScheduleFileReader
from cronctl.source.spec import Found, JobSpec, Reader, build_job
from cronctl.source.storage import Disk, Storage
from cronctl.source.typescript import TypeScriptReader
from cronctl.source.unread import comments_at, unread_schedules, with_dismissals

READERS: tuple[Reader, ...] = (
    TypeScriptReader(),
    PythonReader(),
    ScheduleFileReader(),
)
# A file at a project's top, and the reader that it is then likely to need.
LIKELY_READERS: dict[str, Reader] = {
    "tsconfig.json": TypeScriptReader(),
    "manage.py": PythonReader(),
    "pyproject.toml": PythonReader(),
    "package.json": TypeScriptReader(),
}


def read_inventory(path: Path, config: Config, *, jobs_only: bool = False) -> Inventory:
    return read_project(ProjectPaths.of(path, config), config, jobs_only=jobs_only)


def read_project(
    paths: ProjectPaths, config: Config, storage: Storage | None = None, *, jobs_only: bool = False
) -> Inventory:
    """`storage` holds the files under `paths.top`, where they are not those on disk. Without it, this may fork."""
    _check_dialects(config)
    tree = paths.tree(storage) if storage else _walk_disk(paths)
    sources = tree.sources()
    found: list[Found] = []
    for reader in READERS:
        if any(map(paths.covers, filter(reader.wants, sources))):
            found += reader.read(tree, config, jobs_only=jobs_only)
    found += unread_schedules(tree, {Place(item.file, item.line) for item in found if isinstance(item, JobSpec)})
    found += tree.problems.values()
    inventory = _inventory_of(found)
    if not jobs_only:  # the readers find only those in their own languages
        known = {(comment.file, comment.line) for comment in inventory.comments}
        more = [each for each in comments_at(inventory.passed_over, tree) if (each.file, each.line) not in known]
        inventory = replace(inventory, comments=(*inventory.comments, *more))
    return paths.report(replace(inventory, passed_over=with_dismissals(inventory.passed_over, tree, config, paths.top)))


def _walk_disk(paths: ProjectPaths) -> FileTree:
    """A reader takes about as long to import as a large project takes to walk, so each gets a core."""
    likely = [reader for name, reader in LIKELY_READERS.items() if (paths.top / name).exists()]
    with in_background(lambda: paths.tree(Disk(paths.top)), is_worth_a_fork=bool(likely)) as walked:
        if likely:
            likely[0].frameworks()
        return walked()


def no_jobs(path: Path, notices: Sequence[PassedOver] = ()) -> str:
    """What to say of a tree in which nothing was found."""
    lines = [f"No scheduled jobs were found in {path}."]
    lines += [f"Passed over: {sign.file}:{sign.line}: {sign.what}." for sign in notices]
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
