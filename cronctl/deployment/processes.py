"""What the readers yield, and what the rules judge."""

from dataclasses import dataclass
from enum import StrEnum

from cronctl.findings import Finding, Rule
from cronctl.formats.variables import EnvValue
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


@dataclass(frozen=True)
class Container:
    """Anything that a deployment starts, before it is known whether that is the application."""

    name: str
    place: Place | None
    variables: dict[str, EnvValue]  # only those that were asked for
    replicas: Replicas = Replicas()
    image: str | None = None
    build: str | None = None  # equal for containers that are built alike
    name_in_pod: str | None = None
    why_inactive: str | None = None  # None: it is started
    is_application: bool = False  # for certain, since its format holds nothing else


class NoRole(StrEnum):
    """Why a process has no role."""

    OFF = "off"
    MISSING = "none"
    INVALID = "invalid"
    UNRESOLVED = "unresolved"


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

    def finding(
        self, rule: Rule, message: str, *, place: Place | None = None, detail: str | None = None, help: str
    ) -> Finding:
        """At `place`, else where the process is declared."""
        return finding_at(place or self.place, rule, message, detail=detail, help=help, subject=self.name)


def finding_at(
    place: Place | None, rule: Rule, message: str, *, detail: str | None, help: str, subject: str | None
) -> Finding:
    if not place:
        return rule.finding(message, detail=detail, help=help, subject=subject)
    return rule.finding(message, place.file, place.line, detail=detail, help=help, subject=subject)
