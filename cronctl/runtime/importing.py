"""Importing an application."""

import filecmp
import sys
import traceback
from importlib import import_module
from pathlib import Path
from types import ModuleType

from cronctl.config import Config
from cronctl.errors import CronctlError
from cronctl.runtime.declaration import JOBS_ATTRIBUTE
from cronctl.runtime.log import describe_error, log
from cronctl.schedulers import CRONCTL


def import_named(name: str, config: Config) -> ModuleType:
    """A module by its name, or by the path of its file."""
    for folder in (config.root / "src", config.root):
        if folder.is_dir() and str(folder) not in sys.path and not (folder / "__init__.py").exists():
            sys.path.insert(0, str(folder))
    if name.endswith(".py") and Path(name).is_file():
        name = _module_name(Path(name).resolve(), config.root)
    try:
        return import_module(name)
    except Exception as error:
        raise CronctlError(f"Importing {name} failed{_place(error)}: {describe_error(error)}") from error


def import_inventoried(config: Config) -> list[ModuleType]:
    """Every module in which the inventory finds a job. A file that may hide one stops the boot."""
    from cronctl.source.read import read_inventory

    inventory = read_inventory(config.root, config)
    for problem in inventory.problems:
        if problem.may_hold_job and problem.file.endswith(".py"):
            raise CronctlError(f"{problem.file} may hold a job, and could not be read: {problem.reason}")
    jobs = [job for job in inventory.jobs if job.scheduler == CRONCTL.name]
    files = [(config.root / name).resolve() for name in sorted({job.file for job in jobs})]
    loaded = _loaded({file.name for file in files})
    modules = [loaded.get(file) or _import_file(file, config) for file in files]
    declared = {declaration.name for module in modules for declaration in vars(module).get(JOBS_ATTRIBUTE, ())}
    for job in jobs:
        if "name" not in job.unread and declared.isdisjoint(job.runs_as or [job.name]):
            log.warning(
                "%s (%s:%d) will not run: importing its module did not declare it", job.name, job.file, job.line
            )
    return modules


def _loaded(names: set[str]) -> dict[Path, ModuleType]:
    """A file that is loaded under any name, such as `__main__`, must not run a second time."""
    files = ((vars(module).get("__file__"), module) for module in loaded_modules().values())
    return {Path(file).resolve(): module for file, module in files if file and Path(file).name in names}


def loaded_modules() -> dict[str, ModuleType]:
    """Only plain ones: looking into a lazy module would load it."""
    return {name: module for name, module in sys.modules.copy().items() if type(module) is ModuleType}


def _import_file(file: Path, config: Config) -> ModuleType:
    """An installed copy of the same file will do."""
    module = import_named(str(file), config)
    if not (module.__file__ and filecmp.cmp(module.__file__, file, shallow=False)):
        raise CronctlError(
            f"The jobs of {file} cannot be imported: the name {module.__name__} means {module.__file__}."
        )
    return module


def _module_name(file: Path, root: Path) -> str:
    """From the nearest folder above its package that is on the path. For a package, that folder is put there."""
    top = file
    while (top.parent / "__init__.py").exists() and top.parent != top.parent.parent:
        top = top.parent
    on_path = {Path(entry).resolve() for entry in sys.path}
    base = next((folder for folder in top.parents if folder in on_path), None)
    between = top.parent.relative_to(base).parts if base else ()
    if base is None or not all(map(str.isidentifier, between)) or (between and base == root and top != file):
        base = top.parent
        sys.path.insert(0, str(base))
    return ".".join(file.relative_to(base).with_suffix("").parts).removesuffix(".__init__")


def _place(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    frame = next((frame for frame in reversed(frames) if frame.name == "<module>"), None)
    return f" at {frame.filename}:{frame.lineno}" if frame else ""
