"""Runs the readers over a project, and joins what they found."""

from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from cronctl.config import Config
from cronctl.errors import CronctlError
from cronctl.findings import Comment
from cronctl.jobs import Decorator, Flag, Inventory, Job, Observation, Problem
from cronctl.source.extent import Extent
from cronctl.source.files import FileTree
from cronctl.source.saved import with_scheduler
from cronctl.source.spec import Found, Framework, JobSpec, Reader, build_job
from cronctl.source.storage import Disk, Storage


class _ModuleReader:
    """A language whose module has `read(tree, config) -> Inventory`."""

    def __init__(self, title: str, module: str, suffixes: tuple[str, ...]) -> None:
        self.title, self.module, self.suffixes = title, module, suffixes

    def wants(self, path: str) -> bool:
        return path.endswith(self.suffixes)

    def frameworks(self) -> Sequence[Framework[Any, Any]]:
        return ()

    def read(self, tree: FileTree, config: Config, *, jobs_only: bool) -> Iterable[Found]:
        part = import_module(self.module).read(tree, config)
        jobs: Any = map(with_scheduler, part.jobs)
        return (*jobs, *part.flags, *part.decorators, *part.observations, *part.comments, *part.problems)


JAVASCRIPT = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")
READERS: tuple[Reader, ...] = (
    _ModuleReader("TypeScript and JavaScript", "cronctl.source.typescript", JAVASCRIPT),
    # Python is listed second.
    _ModuleReader("Python", "cronctl.source.python", (".py",)),
)


def read_inventory(path: Path, config: Config, *, jobs_only: bool = False) -> Inventory:
    extent = Extent.of(path, config)
    return read_storage(Disk(extent.top), extent, config, jobs_only=jobs_only)


def read_storage(storage: Storage, extent: Extent, config: Config, *, jobs_only: bool = False) -> Inventory:
    """`storage` holds the files under `extent.top`, as they are or as they were."""
    _check_dialects(config)
    tree = extent.tree(storage)
    sources = tree.sources(("",))
    found: list[Found] = []
    for reader in READERS:
        if any(reader.wants(path) and extent.covers(path) for path in sources):
            found += reader.read(tree, config, jobs_only=jobs_only)
    found += tree.problems.values()
    return extent.report(_inventory_of(found))


def _inventory_of(found: Sequence[object]) -> Inventory:
    jobs = [build_job(item) if isinstance(item, JobSpec) else item for item in found]
    return Inventory(
        jobs=tuple(item for item in jobs if isinstance(item, Job)),
        flags=tuple(item for item in found if isinstance(item, Flag)),
        decorators=tuple(item for item in found if isinstance(item, Decorator)),
        observations=tuple(item for item in found if isinstance(item, Observation)),
        comments=tuple(item for item in found if isinstance(item, Comment)),
        problems=tuple(dict.fromkeys(item for item in found if isinstance(item, Problem))),
    )


def _check_dialects(config: Config) -> None:
    for name, declared in config.decorators.items():
        from cronctl.schedule import DIALECTS

        if declared.dialect and declared.dialect not in DIALECTS:
            known = ", ".join(DIALECTS)
            raise CronctlError(
                f"{config.file}: decorators.{name}.dialect is {declared.dialect}; expected one of {known}."
            )
