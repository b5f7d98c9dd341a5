"""The `queues` section."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Queues:
    redis: str | None = None
    names: tuple[str, ...] = ()  # besides those that the source names
    prefix: str = "bull"
    grace: float = 60  # seconds that a run may be late before it is overdue

    def __post_init__(self) -> None:
        if self.grace < 0:
            raise ValueError(f"grace is a number of seconds, and cannot be {self.grace:g}")
