"""The `scheduler` section."""

from dataclasses import dataclass, field

DEFAULT_LANE = "default"
DEFAULT_CAPACITY = 200


@dataclass(frozen=True)
class HistoryRetention:
    days: float = 30
    runs: int = 10_000  # of each job

    def __post_init__(self) -> None:
        if not 0 < self.days <= 36_500 or not 1 <= self.runs <= 10**9:
            raise ValueError("expected 0 < days <= 36500, and 1 <= runs <= 1000000000")


@dataclass(frozen=True)
class Scheduling:
    lanes: dict[str, int] = field(default_factory=dict)  # how many runs of each a process holds at once
    modules: tuple[str, ...] = ()  # imported besides those with jobs, for the instances that they make
    grace: float = 10  # seconds that a shutdown waits for runs
    connections: int = 10  # runs of one lane that may be inside run.transaction() at once
    history: HistoryRetention = HistoryRetention()
    catch_up: float | None = None  # seconds, for the jobs that give none
    application: str | None = None  # tells apart the applications on one database

    def __post_init__(self) -> None:
        for lane, capacity in self.lanes.items():
            if capacity < 1:
                raise ValueError(f"lane {lane} needs a capacity of 1 or more, got {capacity}")
        if not 0 <= self.grace <= 86_400 or self.connections < 1:
            raise ValueError("expected 0 <= grace <= 86400, and connections >= 1")
        if self.catch_up is not None and not self.catch_up >= 0:
            raise ValueError(f"expected catch_up >= 0, got {self.catch_up}")

    @property
    def capacities(self) -> dict[str, int]:
        return {DEFAULT_LANE: DEFAULT_CAPACITY} | self.lanes
