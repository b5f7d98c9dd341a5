"""The `decorators`, `registries` and `scope` sections: what a team knows of its code, where inference is not enough."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from cronctl.text.units import SECONDS, unit_in_name

FIELDS = ("schedule", "every", "name", "scope", "flag", "timeout", "timeout_ms", "lane", "timezone", "handler")
ARGUMENT = re.compile(r"[\w$]+(\.[\w$]+)*")  # 0, 1.scope, cron
NONE = "none"


@dataclass(frozen=True)
class DeclaredDecorator:
    """Each argument is a position (`0`), an option (`1.scope`), a Python keyword, or `none` to undo an inference."""

    schedule: str | int | None = None
    every: str | int | None = None
    unit: str | None = None  # of `every`
    handler: str | int | None = None
    name: str | int | None = None
    scope: str | int | None = None
    flag: str | int | None = None
    timeout: str | int | None = None
    timeout_ms: str | int | None = None
    lane: str | int | None = None
    timezone: str | int | None = None
    dialect: str | None = None
    default_timezone: str | None = None  # the zone of the jobs that give none

    def __post_init__(self) -> None:
        if self.unit and self.unit not in SECONDS:
            raise ValueError(f"unit is {self.unit}; expected one of {', '.join(SECONDS)}.")
        for field, argument in self._written().items():
            if not ARGUMENT.fullmatch(argument):
                problem = f"{field} must say which argument holds it, as 0 or 1.{field}, not {argument!r}."
                if field == "timezone":
                    problem += " For a zone's name, use default_timezone."
                raise ValueError(problem)

    def unit_seconds(self, usual_unit: str) -> float:
        """How long 1 is, as the argument `every`. Without `unit`, a name such as `minutes` tells."""
        return SECONDS[self.unit or unit_in_name(str(self.every)) or usual_unit]

    def _written(self) -> dict[str, str]:
        arguments = {field: getattr(self, field) for field in FIELDS}
        return {field: str(argument) for field, argument in arguments.items() if argument is not None}

    def over(self, inferred: dict[str, str]) -> dict[str, str]:
        """The inferred arguments, corrected. An argument that is given to a field here loses its inferred one."""
        written = self._written()
        kept = {field: argument for field, argument in inferred.items() if argument not in written.values()}
        return {field: argument for field, argument in (kept | written).items() if argument != NONE}


@dataclass(frozen=True)
class ScopeHints:
    """Calls that `cronctl scope` cannot follow.

    Each is `Class.method`, a function, a decorator or a call as it is written. `*` is any text.
    """

    writes: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    guards: tuple[str, ...] = ()

    @staticmethod
    def match(patterns: Sequence[str], names: Sequence[str]) -> bool:
        return any(fnmatchcase(name, pattern.removeprefix("@")) for pattern in patterns for name in names)
