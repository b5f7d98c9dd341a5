from dataclasses import dataclass


@dataclass(frozen=True)
class Scheduling:
    grace: float = 10
