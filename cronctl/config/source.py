from dataclasses import dataclass


@dataclass(frozen=True)
class DeclaredDecorator:
    schedule: str | int | None = None
    dialect: str | None = None
