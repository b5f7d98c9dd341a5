"""Which versions of a library a project may run, by its lock file or else by its requirements."""

import posixpath
import re
from typing import NamedTuple

from cronctl.source.python.lang.memo import memoized
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.values import Expr

Version = tuple[int, ...]
NEWEST: Version = (10**6,)

LOCK_FILES = ("poetry.lock", "uv.lock", "pdm.lock", "pylock.toml", "Pipfile.lock")
MANIFEST = re.compile(
    r"(?P<folder>(?:.*?/)??)"
    r"(?:(?:poetry|uv|pdm|Pipfile)\.lock|pylock\.toml|pyproject\.toml|Pipfile|setup\.(?:py|cfg)"
    r"|[\w.-]*(?:requirements|constraints)[\w.-]*(?:/[\w.-]+)?\.(?:txt|in))"
)
CLAUSE = r"(?:[=<>!~]=|[<>^~])\s*\d[\w.*]*"
SPELLINGS = (
    r'^name = "{name}"\s+version = "([^"]+)"',  # poetry.lock and uv.lock
    r'"{name}": \{{[^{{}}]*"version": "([^"]+)"',  # Pipfile.lock
    r'^{name} *= *(?:\{{[^\n]*version *= *)?"([^"]+)"',  # celery = "^5.3", celery = {version = "^5.3"}
    rf"""(?:^[ \t]*|["']){{name}}(?:\[[^]]*\])? *\(?({CLAUSE}(?: *, *{CLAUSE})*)""",  # celery[redis]>=5.3,<6
)


class Versions(NamedTuple):
    lowest: Version = ()
    limit: Version = NEWEST  # the first that is too new
    evidence: str = ""  # "uv.lock has celery 5.4.0"

    def is_before(self, *version: int) -> bool | None:
        """None where it may be either."""
        if self.limit <= version:
            return True
        if self.lowest >= version:
            return False
        return None


def versions_of(package: str, at: Expr) -> Versions:
    """By the nearest folder around this code that names the package."""
    folder = at.module.path
    while folder:
        folder = posixpath.dirname(folder)
        found = _versions_in(at.program, package, folder)
        if found:
            return found
    return Versions(evidence=f"no lock or requirements file gives the version of {package}")


def is_required(package: str, program: PythonProgram) -> bool:
    """Whether any lock or requirements file has this in it."""
    paths = [path for paths in _manifests(program).values() for path in paths]
    return any(package.encode() in program.files.tree.read(path).lower() for path in paths)


@memoized
def _versions_in(program: PythonProgram, package: str, folder: str) -> Versions | None:
    pattern = "|".join(spelling.format(name=re.escape(package)) for spelling in SPELLINGS)
    locked, required = [], []
    for path in _manifests(program).get(folder, ()):
        content = program.files.tree.read(path).decode(errors="replace")
        for match in re.finditer(pattern, content, re.IGNORECASE | re.MULTILINE):
            specifier = next(filter(None, match.groups()))
            versions = _parse(specifier)._replace(evidence=f"{path} has {package} {specifier.removeprefix('==')}")
            if posixpath.basename(path) in LOCK_FILES or specifier.startswith("=="):
                locked.append(versions)
            else:
                required.append(versions)
    found = locked or required
    if not found:
        return None
    # Files that disagree leave each of their versions possible.
    evidence = ", and ".join(dict.fromkeys(versions.evidence for versions in found))
    return Versions(min(each.lowest for each in found), max(each.limit for each in found), evidence)


@memoized
def _manifests(program: PythonProgram) -> dict[str, list[str]]:
    by_folder: dict[str, list[str]] = {}
    for path in program.files.tree.sources((".lock", ".toml", ".txt", ".in", ".cfg", "Pipfile", "setup.py")):
        match = MANIFEST.fullmatch(path)
        if match:
            by_folder.setdefault(match["folder"].rstrip("/"), []).append(path)
    return by_folder


def _parse(specifier: str) -> Versions:
    lowest: Version = ()
    limit = NEWEST
    for operator, number, star in re.findall(r"([=<>!~^]*)\s*(\d+(?:\.\d+)*)(\.\*)?\w*", specifier):
        version = tuple(map(int, number.split(".")))
        if operator not in ("<", "<=", "!="):
            lowest = max(lowest, version)
        if operator == "<":
            limit = min(limit, _without_zeros(version))
        elif operator == "^":  # ^5.3 is below 6
            limit = min(limit, _after(version[:1]))
        elif operator == "~":  # ~5.3.1 is below 5.4
            limit = min(limit, _after(version[:2]))
        elif operator == "~=":  # ~=5.3 is below 6, and ~=5.3.1 below 5.4
            limit = min(limit, _after(version[:-1] or version))
        elif star and operator != "!=":  # ==5.*
            limit = min(limit, _after(version))
        elif operator in ("", "==", "<="):
            limit = min(limit, (*version, 0, 0, 1))
    return Versions(lowest, limit)


def _after(prefix: Version) -> Version:
    return *prefix[:-1], prefix[-1] + 1


def _without_zeros(version: Version) -> Version:
    """5.7.0 is 5.7, which a tuple would put after it."""
    while version[-1:] == (0,):
        version = version[:-1]
    return version
