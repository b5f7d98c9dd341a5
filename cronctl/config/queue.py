"""The `queues` section."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Queues:
    redis: str | None = None
    names: tuple[str, ...] = ()  # besides those that the source names
    prefix: str = "bull"
    grace: float = 60  # seconds that a run may be late before it is overdue
    redbeat_prefix: str = "redbeat:"  # the application's redbeat_key_prefix
    redbeat_loop: float = 300  # its beat_max_loop_interval: a live beat renews its lock at least this often

    def __post_init__(self) -> None:
        if self.grace < 0:
            raise ValueError(f"grace is a number of seconds, and cannot be {self.grace:g}")
        if self.redbeat_loop <= 0:
            raise ValueError(f"redbeat_loop is a number of seconds above 0, and cannot be {self.redbeat_loop:g}")
