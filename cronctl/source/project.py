"""What is read and what is reported. PATH may be a part of a project, whose other parts still give it meaning."""

import os
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from cronctl.config import Config
from cronctl.errors import CronctlError
from cronctl.findings import Comment
from cronctl.jobs import (
    ConditionalStart,
    Decorator,
    Fault,
    Flag,
    FlagCheck,
    Inventory,
    Job,
    Observation,
    PassedOver,
    Place,
    Problem,
)
from cronctl.source.files import MANIFESTS, FileTree
from cronctl.source.gitignore import Patterns
from cronctl.source.storage import Storage

WORKSPACE_FILES = ("pnpm-workspace.yaml", "lerna.json", "nx.json", "turbo.json", "rush.json", "nest-cli.json")
Located = TypeVar(
    "Located",
    Job,
    Flag,
    FlagCheck,
    Place,
    Decorator,
    Observation,
    Comment,
    Problem,
    PassedOver,
    Fault,
    ConditionalStart,
)


@dataclass(frozen=True)
class ProjectPaths:
    """For `cronctl inventory api/src/jobs`: `top` is api/, and `base` and `reported` are src/jobs/."""

    top: Path  # the enclosing project, all of which is read
    base: str  # the folder that reported paths are relative to; this and the next are as in a Storage
    reported: tuple[str, ...]  # the files and folders whose jobs were asked for
    ignores: tuple[Patterns, ...]  # the .gitignore files above `top`
    excludes: tuple[Patterns, ...]  # cronctl.yaml's

    @classmethod
    def of(cls, path: Path, config: Config) -> "ProjectPaths":
        path = path.resolve()
        folder = path if path.is_dir() else path.parent
        folders = _up_to_repository(folder)
        top = _project_top(folders, config)
        excludes: tuple[Patterns, ...] = ()
        if config.exclude:
            excludes = (Patterns(config.exclude, strip=len(_relative(config.root, top))),)
        return cls(
            top=top,
            base=_relative(folder, top),
            reported=tuple(_relative(part, top) for part in _configured_sources(path, config)),
            ignores=_outer_ignores(folders, top),
            excludes=excludes,
        )

    def relative_to(self, folder: Path) -> "ProjectPaths":
        """The same files, named as seen from another folder of the project."""
        return replace(self, base=_relative(folder, self.top))

    def tree(self, storage: Storage) -> FileTree:
        """`storage` holds the files under `top`."""
        return FileTree(storage, wanted=self.reported, ignores=self.ignores, excludes=self.excludes)

    def covers(self, path: str) -> bool:
        for part in self.reported:
            is_folder = part == "" or part.endswith("/")
            if path == part or (is_folder and path.startswith(part)):
                return True
        return False

    def report(self, whole: Inventory) -> Inventory:
        """The part that was asked for, with the flags and decorators that its jobs take from elsewhere."""
        jobs = self._covered(whole.jobs)
        used_flags = {job.flag for job in jobs}
        used_vias = {job.via for job in jobs}
        flags = [flag for flag in whole.flags if self.covers(flag.file) or flag.value in used_flags]
        decorators = [own for own in whole.decorators if self.covers(own.file) or f"@{own.name}" in used_vias]
        jobs = [self._with_places_rebased(job) for job in jobs]
        flags = [replace(flag, checks=self._sorted_and_rebased(flag.checks)) for flag in flags]
        return Inventory(
            jobs=self._sorted_and_rebased(jobs),
            flags=self._sorted_and_rebased(flags),
            decorators=self._sorted_and_rebased(decorators),
            observations=self._sorted_and_rebased(self._covered(whole.observations)),
            comments=self._sorted_and_rebased(self._covered(whole.comments)),
            problems=self._sorted_and_rebased(self._covered(whole.problems)),
            passed_over=self._sorted_and_rebased(self._covered(whole.passed_over)),
            faults=self._sorted_and_rebased(self._covered(whole.faults)),
        )

    def _with_places_rebased(self, job: Job) -> Job:
        if not self.base and len(job.started_at) < 2 and len(job.faults) < 2:  # nothing to move or to sort
            return job
        return replace(
            job,
            handler=job.handler and self._rebased(job.handler),
            started_at=self._sorted_and_rebased(job.started_at),
            conditional_starts=self._sorted_and_rebased(job.conditional_starts),
            workers_at=self._sorted_and_rebased(job.workers_at),
            faults=self._sorted_and_rebased(job.faults),
        )

    def _covered(self, items: Iterable[Located]) -> list[Located]:
        return [item for item in items if self.covers(item.file)]

    def _sorted_and_rebased(self, items: Iterable[Located]) -> tuple[Located, ...]:
        in_order = sorted(items, key=lambda item: (item.file, getattr(item, "line", 0)))
        return tuple(self._rebased(item) for item in in_order)

    def _rebased(self, item: Located) -> Located:
        if not self.base:
            return item
        return replace(item, file=posixpath.relpath("/" + item.file, "/" + self.base))


def _up_to_repository(folder: Path) -> list[Path]:
    """The folder and its parents, as far as a repository's top. A home folder is never taken for a project."""
    folders = [folder]
    for parent in folder.parents:
        if _is_repository(folders[-1]) or str(parent) in (os.path.expanduser("~"), parent.anchor):
            break
        folders.append(parent)
    return folders


def _project_top(folders: list[Path], config: Config) -> Path:
    """The nearest folder with a manifest, or the outermost workspace around it."""
    in_repository = _is_repository(folders[-1])
    manifests = {folder: {name for name in MANIFESTS if (folder / name).exists()} for folder in folders}
    without_manifest = folders[-1] if in_repository else folders[0]
    nearest = next((folder for folder in folders if manifests[folder]), without_manifest)

    candidates = [nearest]
    if config.file:  # cronctl.yaml above src/
        candidates.append(config.root)
    for folder in folders:
        has_same_manifest = bool(manifests[folder] & manifests[nearest])  # package.json above apps/api/package.json
        if (in_repository and has_same_manifest) or _is_workspace(folder):
            candidates.append(folder)
    return min(candidates, key=lambda folder: len(folder.parts))


def _is_repository(folder: Path) -> bool:
    return (folder / ".git").exists()


def _is_workspace(folder: Path) -> bool:
    if any((folder / name).exists() for name in WORKSPACE_FILES):
        return True
    return '"workspaces"' in _text_or_empty(folder / "package.json")


def _configured_sources(path: Path, config: Config) -> list[Path]:
    """The parts of PATH that `sources` names. A PATH that holds none of them is taken at its word."""
    inside = []
    for written in config.sources:
        source = (config.root / written).resolve()
        if not source.exists():
            raise CronctlError(f"{config.file}: sources names {written}, which does not exist.")
        if not source.is_relative_to(config.root):
            raise CronctlError(f"{config.file}: sources names {written}, which is outside {config.root}.")
        if source.is_relative_to(path):
            inside.append(source)
    return inside or [path]


def _outer_ignores(folders: list[Path], top: Path) -> tuple[Patterns, ...]:
    """The repository's .gitignore files above the project, outermost first."""
    if not _is_repository(folders[-1]):
        return ()
    return tuple(
        Patterns(_text_or_empty(folder / ".gitignore").splitlines(), prefix=_relative(top, folder))
        for folder in reversed(folders)
        if folder in top.parents
    )


def _text_or_empty(file: Path) -> str:
    if os.access(file, os.R_OK) and file.is_file():
        return file.read_text("utf-8-sig", "replace")
    return ""


def _relative(path: Path, top: Path) -> str:
    """As a Storage spells it."""
    if path == top:
        return ""
    relative = path.relative_to(top).as_posix()
    if path.is_dir():
        return f"{relative}/"
    return relative
