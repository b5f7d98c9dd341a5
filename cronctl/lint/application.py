"""What the rules judge."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cronctl.config import Config
from cronctl.findings import Finding, Rule, Suppressions
from cronctl.jobs import Inventory, Job, Observation, Problem, Sign
from cronctl.schedule import Timing
from cronctl.source.files import MANIFESTS
from cronctl.source.project import ProjectPaths
from cronctl.source.read import read_inventory, read_project


@dataclass(frozen=True)
class Application:
    inventory: Inventory  # its files are relative to `root`
    config: Config
    path: Path  # what was asked about: resolved, and possibly one part of the project
    whole: bool = False  # the inventory is the whole project's

    @classmethod
    def read(cls, path: Path, config: Config) -> "Application":
        """The whole project around `path`, unless `path` is something that the project leaves out, such as a test."""
        path = path.resolve()
        if not config.file:
            config = Config(_project_folder(path, config))
        paths = ProjectPaths.of(config.root, config).relative_to(_folder(path))
        project = cls(read_project(paths, config), config, path, whole=True)
        if project.own_jobs or path == config.root:
            return project
        return cls(read_inventory(path, config), config, path)

    @cached_property
    def root(self) -> Path:
        return _folder(self.path)

    @cached_property
    def sees_everything(self) -> bool:
        """Only then can the document be judged, or anything be called unused."""
        return self.whole and self.inventory.complete

    def covers(self, file: str) -> bool:
        """Whether this file was asked about."""
        if self.path == self.root:
            return not file.startswith("../")
        return file == self.path.name

    @cached_property
    def own_jobs(self) -> list[Job]:
        return [job for job in self.inventory.jobs if self.covers(job.file)]

    @property
    def own_problems(self) -> list[Problem]:
        return [problem for problem in self.inventory.problems if self.covers(problem.file)]

    def relative(self, file: Path) -> str:
        return Path(os.path.relpath(file, self.root)).as_posix()

    @cached_property
    def suppressions(self) -> Suppressions:
        return self.config.lint.suppressions(self.inventory.comments, self.root, self.config.root)

    @cached_property
    def timings(self) -> list[tuple[Job, Timing]]:
        return [(job, Timing(job)) for job in self.inventory.jobs]

    def observed(self, sign: Sign) -> list[Observation]:
        return [observation for observation in self.inventory.observations if observation.sign is sign]

    def observed_at(self, sign: Sign) -> set[tuple[str, int]]:
        """The file and line of each."""
        return {(observation.file, observation.line) for observation in self.observed(sign)}


def _folder(path: Path) -> Path:
    if path.is_file():
        return path.parent
    return path


def _project_folder(path: Path, config: Config) -> Path:
    """Where cronctl.yaml would be: beside the nearest manifest."""
    top = ProjectPaths.of(path, config).top
    for folder in (path, *path.parents):
        if folder.is_relative_to(top) and any((folder / name).exists() for name in MANIFESTS):
            return folder
    return top


def at_job(job: Job, rule: Rule, message: str, *, detail: str | None = None, help: str) -> Finding:
    return rule.finding(message, job.file, job.line, detail=detail, help=help, subject=job.name)


def at_observation(seen: Observation, rule: Rule, message: str, *, help: str) -> Finding:
    """A finding with the reader's evidence."""
    return rule.finding(message, seen.file, seen.line, detail=seen.evidence, help=help, subject=seen.subject)
