"""The `lease` and `switches` sections."""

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
