from dataclasses import dataclass


@dataclass(frozen=True)
class Tenants:
    table: str
    day: str
    id: str = "id"
    timezone: str = "timezone"


@dataclass(frozen=True)
class Lifecycle:
    tenants: Tenants | None = None
