"""The application that a command is about: its configuration and its jobs."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from cronctl.config import Config, load_config
from cronctl.errors import CronctlError
from cronctl.jobs import Inventory
from cronctl.output.terminal import complain

PROJECT_FILES = ("package.json", "pyproject.toml", "setup.py", "requirements.txt", ".git")
SOURCE_SUFFIXES = (".py", ".ts")


@dataclass
class Project:
    source: Path | None = None
    saved: Path | None = None  # --inventory
    jobs_only: bool = False  # quicker, for a command that shows no flag checks, observations or comments
    has_no_jobs: bool = field(default=False, init=False)  # `inventory_at_hand` looked, and found none
    _wait_for_source: Callable[[], Inventory] | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if self.source and not self.source.exists():
            raise CronctlError(f"{self.source} does not exist.")

    @cached_property
    def config(self) -> Config:
        return load_config(self.source)

    @cached_property
    def root(self) -> Path:
        """The folder that the jobs' files are relative to."""
        if self.source is None:
            return self.config.root
        if self.source.is_file():
            return self.source.resolve().parent
        return self.source.resolve()

    @cached_property
    def inventory(self) -> Inventory:
        """Warns of the files that were not read. The caller decides what an incomplete inventory means."""
        if self.saved:
            from cronctl.source.saved import load_inventory

            inventory = load_inventory(self.saved)
        elif self._wait_for_source:
            inventory = self._wait_for_source()
        else:
            inventory = self._read_source()
        for problem in inventory.problems:
            complain("warning", f"{problem.file}: {problem.reason}")
        return inventory

    def _read_source(self) -> Inventory:
        from cronctl.source.read import read_inventory

        return read_inventory(self.source or self.root, self.config, jobs_only=self.jobs_only)

    @contextmanager
    def reading_ahead(self) -> Iterator[None]:
        """A second core reads the source while the block loads drivers and connects. Unused, that read is dropped."""
        from cronctl.source.forking import in_background

        if self.saved:
            self.inventory  # noqa: B018 - it loads quickly, and a bad one is an error even where it is not needed
        with in_background(self._read_source, is_worth_a_fork=self._is_at_hand and not self.saved) as wait:
            self._wait_for_source = wait
            try:
                yield
            finally:
                self._wait_for_source = None

    @property
    def _is_at_hand(self) -> bool:
        """A home folder or `/` is never searched for jobs."""
        return bool(self.config.file or self.source or self.saved) or _looks_like_a_project(self.root)

    @cached_property
    def inventory_at_hand(self) -> Inventory | None:
        """For commands that also work without source."""
        if not self._is_at_hand:
            return None
        try:
            inventory = self.inventory
        except CronctlError as error:
            if self.source or self.saved:
                raise
            complain("warning", f"{error} Going on without the source.")
            return None
        if inventory.complete and not inventory.jobs:
            self.has_no_jobs = True
            return None
        return inventory

    def job_name(self, given: str, names: Collection[str]) -> str:
        """The one of these run-time names that a word means, or the word, for the caller to refuse."""
        if given in names:
            return given
        from cronctl.operate.stored_jobs import stored_name

        return stored_name(given, names, lambda: self.inventory_at_hand)


def _looks_like_a_project(folder: Path) -> bool:
    if any((folder / name).exists() for name in PROJECT_FILES):
        return True
    # A stray script does not make a project of a folder that holds all kinds of things.
    if folder == Path.home().resolve() or len(folder.parts) <= 2:
        return False
    return any(file.suffix in SOURCE_SUFFIXES for file in folder.glob("*"))
