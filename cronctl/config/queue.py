from dataclasses import dataclass


@dataclass(frozen=True)
class Queues:
    redis: str | None = None
    names: tuple[str, ...] = ()
