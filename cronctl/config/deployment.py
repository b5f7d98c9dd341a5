from dataclasses import dataclass


@dataclass(frozen=True)
class Roles:
    variable: str = "CRON_ROLE"
    gate: str | None = None
    disabled: str = "DISABLED_PROCESSES"


@dataclass(frozen=True)
class Deployment:
    files: tuple[str, ...]
