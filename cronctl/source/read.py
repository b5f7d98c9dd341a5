"""Runs each language's reader over a project, and joins what they found."""

from dataclasses import fields
from importlib import import_module
from pathlib import Path

from cronctl.config import Config
from cronctl.errors import CronctlError
from cronctl.jobs import Inventory
from cronctl.source.extent import Extent
from cronctl.source.forking import meanwhile
from cronctl.source.storage import Disk, Storage

# Each module has `read(tree, config) -> Inventory`, and is imported only for a tree with its files.
READERS = {
    "cronctl.source.typescript": (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs"),
    "cronctl.source.python": (".py",),
}
FILES_WORTH_A_FORK = 300  # of each language


def read_inventory(path: Path, config: Config) -> Inventory:
    extent = Extent.of(path, config)
    return read_storage(Disk(extent.top), extent, config)


def read_storage(storage: Storage, extent: Extent, config: Config) -> Inventory:
    """`storage` holds the files under `extent.top`, as they are or as they were."""
    _check_dialects(config)
    tree = extent.tree(storage)
    counts = {name: sum(map(extent.covers, tree.sources(ends))) for name, ends in READERS.items()}
    names = [name for name in READERS if counts[name]]

    def read(readers: list[str]) -> list[Inventory]:
        parts = [import_module(name).read(tree, config) for name in readers]
        return [*parts, Inventory(problems=tuple(tree.problems.values()))]

    # Two processes cannot share one pipe to git.
    is_large = isinstance(storage, Disk) and min(counts.values()) >= FILES_WORTH_A_FORK
    with meanwhile(lambda: read(names[:-1]), is_worth_it=is_large) as others:
        last = read(names[-1:])
        parts = others() + last
    lists = [field.name for field in fields(Inventory) if field.name != "version"]
    joined = {name: tuple(item for part in parts for item in getattr(part, name)) for name in lists}
    joined["problems"] = tuple(dict.fromkeys(joined["problems"]))
    return extent.report(Inventory(version=Inventory.version, **joined))


def _check_dialects(config: Config) -> None:
    for name, declared in config.decorators.items():
        from cronctl.schedule import DIALECTS

        if declared.dialect and declared.dialect not in DIALECTS:
            known = ", ".join(DIALECTS)
            raise CronctlError(
                f"{config.file}: decorators.{name}.dialect is {declared.dialect}; expected one of {known}."
            )
