"""What the readers yield, and what the rules judge."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from cronctl.findings import Finding, Rule
from cronctl.jobs import Place, Role


class Setting(NamedTuple):
    """A variable as a process receives it."""

    value: str | None  # None: it is unset, for the reason in `note`
    place: Place | None = None
    note: str | None = None  # how it got there, or why it is unset or unknown; never holds a value
    unknown: bool = False  # held where the files do not show it; `value` is then at most a sketch
    private: bool = False  # copied from another variable, so it may be a secret
    guessed: bool = False  # nothing names it: a source that is not here could hold any variable


Variables = Callable[[str], Setting | None]


class Replicas(NamedTuple):
    least: int = 1
    most: int | None = 1  # None: no limit
    place: Place | None = None
    why: str | None = None

    def __str__(self) -> str:
        if self.most is None:
            return f"{self.least} or more"
        return str(self.most) if self.least == self.most else f"{self.least} to {self.most}"


@dataclass(frozen=True)
class Container:
    """Anything that a deployment starts, before it is known whether that is the application."""

    name: str
    place: Place | None
    settings: dict[str, Setting]  # of the role variables alone
    replicas: Replicas = Replicas()  # noqa: RUF009 (a tuple)
    image: str | None = None
    build: str | None = None  # equal for containers that are built alike
    part: str | None = None  # its name within a pod
    inactive: str | None = None  # why it is not started
    certain: bool = False  # its format holds nothing but the application


class Lack(StrEnum):
    OFF = "off"
    MISSING = "none"
    INVALID = "invalid"
    UNRESOLVED = "unresolved"


@dataclass(frozen=True)
class Process:
    name: str
    role: Role | None
    replicas: Replicas = Replicas()  # noqa: RUF009 (a tuple)
    place: Place | None = None  # where it is declared
    source: Place | None = None  # where its role is written
    note: str | None = None  # how the role got there
    lack: Lack | None = None  # why it has no role
    value: str | None = None  # the invalid value, where that is safe to print

    def finding(self, rule: Rule, message: str, place: Place | None, detail: str | None, help: str) -> Finding:
        place = place or self.place
        file, line = (place.file, place.line) if place else (None, None)
        return rule.finding(message, file, line, detail=detail, help=help, subject=self.name)


def at(place: Place) -> str:
    return f"{place.file}:{place.line}"
