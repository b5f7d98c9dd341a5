"""Importing an application."""

import filecmp
import sys
import traceback
from importlib import import_module
from pathlib import Path
from types import ModuleType

from cronctl.config import Config
from cronctl.errors import CronctlError
from cronctl.jobs import EXEC
from cronctl.runtime.declaration import JOBS_ATTRIBUTE
from cronctl.runtime.django_setup import chooses_settings, set_up_django, sets_django_up
from cronctl.runtime.log import describe_error, log
from cronctl.schedulers import CRONCTL


def import_named(name: str, config: Config) -> ModuleType:
    """A module by its name, or by the path of its file."""
    for folder in (config.root / "src", config.root):
        if folder.is_dir() and str(folder) not in sys.path and not (folder / "__init__.py").exists():
            sys.path.insert(0, str(folder))
    if name.endswith(".py") and Path(name).is_file():
        file = Path(name).resolve()
        if not sets_django_up(file):
            _set_up_django([folder for folder in file.parents if folder.is_relative_to(config.root)], [], config)
        name = _module_name(file, config.root)
    else:
        _set_up_django([], [name], config)
    try:
        return import_module(name)
    except Exception as error:
        raise CronctlError(f"Importing {name} failed{_failing_line(error)}: {describe_error(error)}") from error


def _set_up_django(folders: list[Path], modules: list[str], config: Config) -> None:
    roots = [config.root, config.root / "src"]
    own_modules = [
        name
        for name in (*modules, *config.scheduler.modules)
        if any(chooses_settings(root / f"{name.replace('.', '/')}.py") for root in roots)
    ]
    try:
        set_up_django([*folders, *roots], own_modules)
    except Exception as error:
        raise CronctlError(f"Setting Django up failed{_failing_line(error)}: {describe_error(error)}") from error


def import_inventoried(config: Config) -> list[ModuleType]:
    """Every module in which the inventory finds a job. A file that may hide one stops the boot."""
    from cronctl.source.project import ProjectPaths
    from cronctl.source.read import read_project
    from cronctl.source.storage import Disk

    paths = ProjectPaths.of(config.root, config)
    # Naming the storage spares the application a fork.
    inventory = read_project(paths, config, Disk(paths.top), jobs_only=True)
    for problem in inventory.problems:
        if problem.may_hold_job and problem.file.endswith(".py"):
            raise CronctlError(f"{problem.file} may hold a job, and could not be read: {problem.reason}")
    for sign in inventory.notices:
        if sign.file.endswith(".py") and not sign.subject:  # another library's jobs are its own to run
            log.warning("%s:%d was passed over: %s", sign.file, sign.line, sign.what)
    jobs = [job for job in inventory.jobs if job.scheduler == CRONCTL.name and job.via != EXEC]
    files = [(config.root / name).resolve() for name in sorted({job.file for job in jobs})]
    files.sort(key=sets_django_up, reverse=True)  # before manage.py can choose other settings
    loaded = _modules_by_file({file.name for file in files})
    modules = [loaded.get(file) or _import_file(file, config) for file in files]
    declared = {declaration.name for module in modules for declaration in vars(module).get(JOBS_ATTRIBUTE, ())}
    for job in jobs:
        if "name" not in job.unread and declared.isdisjoint(job.run_time_names):
            log.warning(
                "%s (%s:%d) will not run: importing its module did not declare it", job.name, job.file, job.line
            )
    return modules


def _modules_by_file(names: set[str]) -> dict[Path, ModuleType]:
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
    if base is None or not _can_import_from(base, top, root):
        base = top.parent
        sys.path.insert(0, str(base))
    return ".".join(file.relative_to(base).with_suffix("").parts).removesuffix(".__init__")


def _can_import_from(base: Path, top: Path, root: Path) -> bool:
    """`top` is the file's outermost package, or else the file. The folders above it would be namespace packages."""
    between = top.parent.relative_to(base).parts
    if not all(folder.isidentifier() for folder in between):  # my-service/jobs.py
        return False
    # backend/shop/__init__.py: its own imports say `shop`, so `backend.shop` would load it a second time.
    is_nested_package = bool(between) and base == root and top.is_dir()
    return not is_nested_package


def _failing_line(error: Exception) -> str:
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.name == "<module>":
            return f" at {frame.filename}:{frame.lineno}"
    return ""
