"""`decorators:` in cronctl.yaml: what a project's own job decorator takes, where inference is not enough."""

import re
from dataclasses import dataclass

FIELDS = ("schedule", "every", "name", "scope", "flag", "timeout", "timeout_ms", "lane", "timezone")
ARGUMENT = re.compile(r"[\w$]+(\.[\w$]+)*")  # 0, 1.scope, cron
NONE = "none"


@dataclass(frozen=True)
class DeclaredDecorator:
    """Each argument is a position (`0`), an option (`1.scope`), a Python keyword, or `none` to undo an inference."""

    schedule: str | int | None = None
    every: str | int | None = None  # milliseconds in TypeScript, seconds in Python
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
        for field, argument in self._written().items():
            if not ARGUMENT.fullmatch(argument):
                problem = f"{field} must say which argument holds it, as 0 or 1.{field}, not {argument!r}."
                if field == "timezone":
                    problem += " For a zone's name, use default_timezone."
                raise ValueError(problem)

    def _written(self) -> dict[str, str]:
        arguments = {field: getattr(self, field) for field in FIELDS}
        return {field: str(argument) for field, argument in arguments.items() if argument is not None}

    def over(self, inferred: dict[str, str]) -> dict[str, str]:
        """The inferred arguments, corrected. An argument that is given to a field here loses its inferred one."""
        written = self._written()
        kept = {field: argument for field, argument in inferred.items() if argument not in written.values()}
        return {field: argument for field, argument in (kept | written).items() if argument != NONE}
