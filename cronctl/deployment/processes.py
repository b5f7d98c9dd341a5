"""What the readers yield, and what the rules judge."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, StrEnum, auto
from pathlib import Path
from typing import NamedTuple

from cronctl.findings import Finding, Rule
from cronctl.formats.variables import EnvValue, Variables
from cronctl.jobs import Place, Role


@dataclass(frozen=True)
class Replicas:
    least: int = 1
    most: int | None = 1  # None: no limit
    place: Place | None = None
    why: str | None = None

    def __str__(self) -> str:
        if self.most is None:
            return f"{self.least} or more"
        if self.least == self.most:
            return str(self.most)
        return f"{self.least} to {self.most}"

    @property
    def words(self) -> str:
        """`3`, `up to 3` or `several`."""
        if self.most is None:
            return "several"
        if self.least == self.most:
            return str(self.most)
        return f"up to {self.most}"

    @property
    def may_be_several(self) -> bool:
        return self.most is None or self.most > 1

    def times(self, other: "Replicas") -> "Replicas":
        if self.most is None or other.most is None:
            return Replicas(self.least * other.least, None)
        return Replicas(self.least * other.least, self.most * other.most)


def total(counts: Sequence[Replicas]) -> Replicas:
    least = sum(count.least for count in counts)
    if any(count.most is None for count in counts):
        return Replicas(least, None)
    return Replicas(least, sum(count.most or 0 for count in counts))


@dataclass(frozen=True)
class Build:
    context: Path
    dockerfile: Path
    target: str | None = None


@dataclass(frozen=True)
class Startup:
    """How a container starts. What is None is left to its image."""

    entrypoint: tuple[str, ...] | None = None
    command: tuple[str, ...] | None = None
    variables: Variables = lambda name: None  # before its command changes any
    folder: Path | None = None  # where its paths start, if it has no image
    place: Place | None = None  # of its command
    is_private: bool = False  # a variable was copied into its command, so that may hold a secret


@dataclass(frozen=True)
class Container:
    """Anything that a deployment starts, before it is known whether that is the application."""

    name: str
    place: Place | None
    variables: dict[str, EnvValue]  # only those that were asked for
    replicas: Replicas = Replicas()
    image: str | None = None
    build: Build | None = None
    name_in_pod: str | None = None
    why_inactive: str | None = None  # None: it is started
    is_application: bool = False  # for certain, since its format holds nothing else
    startup: Startup = Startup()
    mounts_source: bool = False
    is_main_image: bool = False  # its image is surely made of this source
    assumed_build: Build | None = None  # of such an image, where the deployment only pulls it


class Start(IntEnum):
    """When a process reaches a line. Of several ways there, the first in this order decides."""

    IN_EACH_WORKER = auto()
    AT_IMPORT = auto()  # so a server that preloads runs it once
    UNKNOWN = auto()
    UNSEEN = auto()  # nothing in the source leads there, though a server's own hook may
    NEVER = auto()


class Entry(NamedTuple):
    """The Python module that a process is given."""

    path: str
    is_script: bool  # it runs as __main__
    has_condition: bool  # the job's condition is judged apart, so an `if` on the way to it is no doubt


class NoRole(StrEnum):
    """Why a process has no role."""

    OFF = "off"
    MISSING = "none"
    INVALID = "invalid"
    UNRESOLVED = "unresolved"
    UNUSED = "-"  # the application has no roles


@dataclass(frozen=True)
class Process:
    name: str
    role: Role | None
    replicas: Replicas = Replicas()
    place: Place | None = None  # where it is declared
    source: Place | None = None  # where its role is written
    note: str | None = None  # how the role got there
    no_role: NoRole | None = None
    invalid_value: str | None = None  # where that is safe to print

    @property
    def description(self) -> str:
        """`worker: worker, 1 to 4 replicas, HorizontalPodAutoscaler worker`."""
        replicas = self.replicas
        role = f"{self.role}, " if self.role else ""
        noun = "replica" if replicas.least == replicas.most == 1 else "replicas"
        why = f", {replicas.why}" if replicas.why else ""
        return f"{self.name}: {role}{replicas} {noun}{why}"

    def finding(
        self, rule: Rule, message: str, *, place: Place | None = None, detail: str | None = None, help: str
    ) -> Finding:
        """At `place`, else where the process is declared."""
        return finding_at(place or self.place, rule, message, detail=detail, help=help, subject=self.name)


def finding_at(
    place: Place | None, rule: Rule, message: str, *, detail: str | None = None, help: str, subject: str | None = None
) -> Finding:
    file, line = (place.file, place.line) if place else (None, None)
    return rule.finding(message, file, line, detail=detail, help=help, subject=subject)


def sets_any(container: Container, names: Sequence[str]) -> bool:
    return any(name in names and not value.guessed for name, value in container.variables.items())
