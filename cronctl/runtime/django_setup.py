"""Setting Django up before a module of jobs imports its models."""

import os
import re
import runpy
import sys
from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

SETTINGS_VARIABLE = "DJANGO_SETTINGS_MODULE"
CALLS_SETUP = re.compile(rb"^django\.setup\(", re.MULTILINE)  # at the top level, and not under `if __name__`


def set_up_django(folders: Iterable[Path], own_modules: Iterable[str]) -> None:
    """With the first `manage.py` in these folders, or else the variable. Does nothing in any other project.

    `own_modules` go first, since the settings that they choose need not be those of manage.py.
    """
    if _has_begun():
        return
    manage = next((folder / "manage.py" for folder in folders if _mentions(folder / "manage.py", b"django")), None)
    if not (manage or os.environ.get(SETTINGS_VARIABLE)) or not find_spec("django"):
        return
    if manage and str(manage.parent) not in sys.path:
        sys.path.insert(0, str(manage.parent))
    for name in own_modules:
        import_module(name)
    if manage and not _has_begun():
        _run_preamble(manage)
    if not _has_begun():
        import_module("django").setup()


def chooses_settings(file: Path) -> bool:
    """As config/asgi.py does."""
    return _mentions(file, SETTINGS_VARIABLE.encode())


def sets_django_up(file: Path) -> bool:
    """As a module of jobs does that also runs as a script."""
    return chooses_settings(file) and CALLS_SETUP.search(file.read_bytes()) is not None


def _has_begun() -> bool:
    registry = getattr(sys.modules.get("django.apps"), "apps", None)
    return bool(registry and registry.loading)  # stays true once it is ready


def _mentions(file: Path, word: bytes) -> bool:
    """Flask projects have a manage.py too."""
    return file.is_file() and word in file.read_bytes()


def _run_preamble(manage: Path) -> None:
    """Runs it without its command. Besides naming the settings, it may read a .env file or add to the path."""
    from django.core.management import ManagementUtility

    execute, arguments = ManagementUtility.execute, sys.argv
    ManagementUtility.execute = lambda utility: None
    sys.argv = [str(manage), "check"]
    try:
        runpy.run_path(str(manage), run_name="__main__")
    except SystemExit as exit:  # sys.exit(main())
        if exit.code:
            raise RuntimeError(f"{manage} exited with {exit.code}") from exit
    finally:
        ManagementUtility.execute, sys.argv = execute, arguments
