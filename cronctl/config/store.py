from dataclasses import dataclass


@dataclass(frozen=True)
class LeaseTimes:
    ttl: float = 60
    renew: float = 20


@dataclass(frozen=True)
class Setting:
    table: str = "setting"
    key: str = "disabledProcess"


@dataclass(frozen=True)
class Switches:
    setting: Setting | None = None
