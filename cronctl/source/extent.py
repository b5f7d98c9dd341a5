"""What is read and what is reported. PATH may be a part of a project, whose other parts still give it meaning."""

import os
import posixpath
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from cronctl.config import Config
from cronctl.errors import CronctlError
from cronctl.findings import Comment
from cronctl.jobs import Decorator, Flag, Inventory, Job, Observation, Place, Problem
from cronctl.source.files import MANIFESTS, FileTree
from cronctl.source.gitignore import Patterns
from cronctl.source.storage import Storage

WORKSPACE_FILES = ("pnpm-workspace.yaml", "lerna.json", "nx.json", "turbo.json", "rush.json", "nest-cli.json")
Located = TypeVar("Located", Job, Flag, Place, Decorator, Observation, Comment, Problem)


@dataclass(frozen=True)
class Extent:
    top: Path  # the enclosing project, all of which is read
    base: str  # the folder that reported paths are relative to; this and the next are as in a Storage
    reported: tuple[str, ...]
    ignores: tuple[Patterns, ...]
    excludes: tuple[Patterns, ...]

    @classmethod
    def of(cls, path: Path, config: Config) -> "Extent":
        path = path.resolve()
        folder = path if path.is_dir() else path.parent
        folders = _up_to_repository(folder)
        top = _project_top(folders, config)
        excludes = Patterns(config.exclude, strip=len(_relative(config.root, top))) if config.exclude else None
        return cls(
            top,
            _relative(folder, top),
            tuple(_relative(part, top) for part in _narrowed(path, config)),
            _outer_ignores(folders, top),
            (excludes,) if excludes else (),
        )

    def tree(self, storage: Storage) -> FileTree:
        """`storage` holds the files under `top`."""
        return FileTree(storage, wanted=self.reported, ignores=self.ignores, excludes=self.excludes)

    def covers(self, path: str) -> bool:
        return any(path.startswith(part) if part[-1:] in "/" else path == part for part in self.reported)

    def report(self, whole: Inventory) -> Inventory:
        """The part that was asked for, with the flags and decorators that its jobs take from elsewhere."""
        jobs = [job for job in whole.jobs if self.covers(job.file)]
        used_flags, used_decorators = {job.flag for job in jobs}, {job.via.removeprefix("@") for job in jobs}
        flags = [flag for flag in whole.flags if self.covers(flag.file) or flag.value in used_flags]
        return Inventory(
            jobs=self._placed([self._with_handler_placed(job) for job in jobs]),
            flags=self._placed([replace(flag, checks=self._placed(list(flag.checks))) for flag in flags]),
            decorators=self._placed([d for d in whole.decorators if self.covers(d.file) or d.name in used_decorators]),
            observations=self._placed([seen for seen in whole.observations if self.covers(seen.file)]),
            comments=self._placed([comment for comment in whole.comments if self.covers(comment.file)]),
            problems=self._placed([problem for problem in whole.problems if self.covers(problem.file)]),
        )

    def _with_handler_placed(self, job: Job) -> Job:
        if job.handler is None or not self.base:
            return job
        return replace(job, handler=self._placed([job.handler])[0])

    def _placed(self, items: list[Located]) -> tuple[Located, ...]:
        items.sort(key=lambda item: (item.file, getattr(item, "line", 0)))
        if not self.base:
            return tuple(items)
        return tuple(replace(item, file=posixpath.relpath("/" + item.file, "/" + self.base)) for item in items)


def _up_to_repository(folder: Path) -> list[Path]:
    """The folder and its parents, as far as a repository's top. A home folder is never taken for a project."""
    folders = [folder]
    for parent in folder.parents:
        if (folders[-1] / ".git").exists() or str(parent) in (os.path.expanduser("~"), parent.anchor):
            break
        folders.append(parent)
    return folders


def _project_top(folders: list[Path], config: Config) -> Path:
    """The nearest folder with a manifest, or the outermost workspace around it."""
    in_repository = (folders[-1] / ".git").exists()
    manifests = {folder: {name for name in MANIFESTS if (folder / name).exists()} for folder in folders}
    nearest = next((folder for folder in folders if manifests[folder]), folders[-1 if in_repository else 0])
    tops = [nearest, *([config.root] if config.file else [])]
    for folder in folders:
        if (in_repository and manifests[folder] & manifests[nearest]) or _is_workspace(folder):
            tops.append(folder)
    return min(tops, key=lambda folder: len(folder.parts))


def _is_workspace(folder: Path) -> bool:
    listed = any((folder / name).exists() for name in WORKSPACE_FILES)
    return listed or '"workspaces"' in _text(folder / "package.json")


def _narrowed(path: Path, config: Config) -> list[Path]:
    """The parts of PATH that `sources` names. A PATH that holds none of them is taken at its word."""
    sources = [(config.root / source).resolve() for source in config.sources]
    for written, source in zip(config.sources, sources, strict=True):
        if not source.exists():
            raise CronctlError(f"{config.file}: sources names {written}, which does not exist.")
        if not source.is_relative_to(config.root):
            raise CronctlError(f"{config.file}: sources names {written}, which is outside {config.root}.")
    return [source for source in sources if source.is_relative_to(path)] or [path]


def _outer_ignores(folders: list[Path], top: Path) -> tuple[Patterns, ...]:
    """The repository's .gitignore files above the project."""
    outer = [folder for folder in folders[::-1] if folder in top.parents and (folders[-1] / ".git").exists()]
    return tuple(Patterns(_text(up / ".gitignore").splitlines(), prefix=_relative(top, up)) for up in outer)


def _text(file: Path) -> str:
    return file.read_text("utf-8-sig", "replace") if os.access(file, os.R_OK) and file.is_file() else ""


def _relative(path: Path, top: Path) -> str:
    return "" if path == top else path.relative_to(top).as_posix() + "/" * path.is_dir()
