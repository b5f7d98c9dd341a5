"""What the rules judge."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cronctl.config import Config
from cronctl.findings import Finding, Rule, Suppressions
from cronctl.jobs import Inventory, Job, Observation, Sign
from cronctl.source.extent import Extent
from cronctl.source.files import MANIFESTS


@dataclass(frozen=True)
class Application:
    inventory: Inventory
    config: Config
    path: Path  # what was read: resolved, and possibly one part of the project

    @cached_property
    def root(self) -> Path:
        return self.path.parent if self.path.is_file() else self.path

    @cached_property
    def whole(self) -> bool:
        """Whether this is a whole project. Only then can its document be judged, or anything be called unused."""
        if self.config.file:
            sources = [(self.config.root / source).resolve() for source in self.config.sources or ["."]]
            return self.path.is_dir() and all(source.is_relative_to(self.path) for source in sources)
        has_manifest = any((self.path / name).exists() for name in MANIFESTS)
        return has_manifest or Extent.of(self.path, self.config).top == self.path

    @cached_property
    def suppressions(self) -> Suppressions:
        return self.config.lint.suppressions(self.inventory.comments, self.root, self.config.root)

    def observed(self, sign: Sign) -> Iterator[Observation]:
        return (seen for seen in self.inventory.observations if seen.sign is sign)


def about(
    what: Job | Observation, rule: Rule, message: str, *, detail: str | None = None, help: str | None = None
) -> Finding:
    """A finding at a job, or at what a reader observed, with the reader's evidence."""
    subject, detail = (what.name, detail) if isinstance(what, Job) else (what.subject, what.evidence)
    return rule.finding(message, what.file, what.line, detail=detail, help=help, subject=subject)
