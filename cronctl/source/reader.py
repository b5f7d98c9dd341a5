"""Runs each language's reader over a project, and joins what they found."""

from dataclasses import fields
from importlib import import_module
from pathlib import Path

from cronctl.config import Config
from cronctl.errors import CronctlError
from cronctl.jobs import Inventory
from cronctl.source.extent import Extent
from cronctl.source.storage import Disk, Storage

# Each module has `read(tree, config) -> Inventory`, and is imported only for a tree with its files.
READERS = {
    "cronctl.source.typescript": (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs"),
    "cronctl.source.python": (".py",),
}


def read_inventory(path: Path, config: Config) -> Inventory:
    extent = Extent.of(path, config)
    return read_storage(Disk(extent.top), extent, config)


def read_storage(storage: Storage, extent: Extent, config: Config) -> Inventory:
    """`storage` holds the files under `extent.top`, as they are or as they were."""
    _check_dialects(config)
    tree = extent.tree(storage)
    modules = [import_module(name) for name, ends in READERS.items() if any(map(extent.covers, tree.sources(ends)))]
    parts = [module.read(tree, config) for module in modules]
    parts.append(Inventory(problems=tuple(tree.problems.values())))
    lists = [field.name for field in fields(Inventory) if field.name != "version"]
    joined = {name: tuple(item for part in parts for item in getattr(part, name)) for name in lists}
    return extent.report(Inventory(version=Inventory.version, **joined))


def _check_dialects(config: Config) -> None:
    for name, declared in config.decorators.items():
        from cronctl.schedule import DIALECTS

        if declared.dialect and declared.dialect not in DIALECTS:
            known = ", ".join(DIALECTS)
            raise CronctlError(
                f"{config.file}: decorators.{name}.dialect is {declared.dialect}; expected one of {known}."
            )
