"""Runs each language's reader over a tree, and joins what they found."""

from dataclasses import fields
from importlib import import_module
from pathlib import Path

from cronctl.config import Config
from cronctl.jobs import Inventory
from cronctl.source.files import Folder, Tree

# Each module has `read(tree, config) -> Inventory`, and is imported only for a tree with its files.
READERS = {
    "cronctl.source.typescript": (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs"),
    "cronctl.source.python": (".py",),
}


def read_inventory(path: Path, config: Config) -> Inventory:
    return read_tree(Folder(path), config)


def read_tree(tree: Tree, config: Config) -> Inventory:
    modules = [import_module(name) for name, ends in READERS.items() if any(path.endswith(ends) for path in tree.paths)]
    parts = [module.read(tree, config) for module in modules if hasattr(module, "read")]
    lists = [field.name for field in fields(Inventory) if field.name != "version"]
    return Inventory(
        version=1, **{name: tuple(item for part in parts for item in getattr(part, name)) for name in lists}
    )
