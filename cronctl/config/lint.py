"""The `lint` section, which every command that reports findings obeys."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from cronctl.findings import OFF, Comment, Severity, Suppression, Suppressions


@dataclass(frozen=True)
class Ignore:
    rule: str
    reason: str
    name: str | None = None  # of the job, flag or process
    file: str | None = None  # or a folder, relative to cronctl.yaml

    def __post_init__(self) -> None:
        if not self.reason.strip():
            raise ValueError("`reason` must say why the finding is acceptable")


@dataclass(frozen=True)
class Lint:
    strict: bool = False
    levels: dict[str, str] = field(default_factory=dict)
    ignore: tuple[Ignore, ...] = ()

    def __post_init__(self) -> None:
        for rule, level in self.levels.items():
            if level not in (*Severity, OFF):
                raise ValueError(f"the level of {rule} must be error, warning or off, not {level!r}")

    def suppressions(self, comments: Iterable[Comment], root: Path, config_root: Path) -> Suppressions:
        """The entries in their order, then the comments, for findings whose files are relative to `root`."""
        base = Path(os.path.relpath(root, config_root)).as_posix()
        suppressions = [
            Suppression(entry.rule, entry.reason, name=entry.name, file=entry.file, base=base) for entry in self.ignore
        ]
        for comment in comments:
            suppressions += comment.suppressions()
        return Suppressions(suppressions)
