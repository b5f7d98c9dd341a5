"""The `lease`, `switches` and `queues` sections."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class LeaseTimes:
    ttl: float = 60
    renew: float = 20

    def __post_init__(self) -> None:
        if not 0 < self.renew < self.ttl <= 86_400:
            raise ValueError("expected seconds with 0 < renew < ttl <= 86400, so that a lease is renewed in time")


@dataclass(frozen=True)
class Setting:
    """The row in which an application keeps its own JSON list of disabled flags."""

    table: str = "setting"
    key: str = "disabledProcess"
    refresh: float = 30  # seconds between the application's reads of it

    def __post_init__(self) -> None:
        if not self.table or not self.key:
            raise ValueError("`table` and `key` cannot be empty")
        if not 0 <= self.refresh <= 86_400:
            raise ValueError("`refresh` is from 0 to 86400 seconds")


@dataclass(frozen=True)
class SwitchStorage:
    setting: Setting | None = None
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict)  # one name for several flags or jobs

    def __post_init__(self) -> None:
        if not all(self.groups.values()):
            raise ValueError("a group cannot be empty")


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
