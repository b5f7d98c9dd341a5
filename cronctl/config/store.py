"""The `lease` and `switches` sections."""

from dataclasses import dataclass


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

    def __post_init__(self) -> None:
        if not self.table or not self.key:
            raise ValueError("`table` and `key` cannot be empty")


@dataclass(frozen=True)
class SwitchStorage:
    setting: Setting | None = None
