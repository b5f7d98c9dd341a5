"""Where an application keeps its tenants' days and its notices. Every name is a quoted identifier."""

import csv
from dataclasses import dataclass, field


def table_parts(name: str) -> list[str]:
    """[table] or [schema, table]. Double quotes keep a dot inside a name."""
    parts = next(csv.reader([name], delimiter="."))
    if not 1 <= len(parts) <= 2 or not all(parts):
        raise ValueError(f"`table` must be a name or schema.name, got {name!r}")
    return parts


def _check_columns(*names: str) -> None:
    if not all(names) or len(set(names)) < len(names):
        raise ValueError(f"each column needs a name of its own, got {', '.join(map(repr, names))}")


@dataclass(frozen=True)
class Tenants:
    table: str
    day: str  # the stamp: the last local day whose pass fully succeeded
    id: str = "id"
    timezone: str = "timezone"

    def __post_init__(self) -> None:
        table_parts(self.table)
        _check_columns(self.id, self.timezone, self.day)


@dataclass(frozen=True)
class Notices:
    table: str
    column: str
    stages: tuple[str | int | None, ...]  # in order, beginning with the value that means "nothing sent yet"
    id: str = "id"

    def __post_init__(self) -> None:
        table_parts(self.table)
        _check_columns(self.id, self.column)
        if len(self.stages) < 2 or len(set(self.stages_as_text)) < len(self.stages):
            raise ValueError("`stages` must list at least two values, each once")

    @property
    def stages_as_text(self) -> list[str | None]:
        return [None if stage is None else str(stage) for stage in self.stages]


@dataclass(frozen=True)
class Lifecycle:
    tenants: Tenants | None = None
    schedule: str | None = None  # when the application's own pass ticks, in UTC
    passes: dict[str, str] = field(default_factory=dict)  # a daily pass's name -> its own stamp column
    notices: Notices | None = None

    def __post_init__(self) -> None:
        if self.tenants:
            _check_columns(self.tenants.id, self.tenants.timezone, *self.passes.values())
