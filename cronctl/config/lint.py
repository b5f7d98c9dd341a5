from dataclasses import dataclass


@dataclass(frozen=True)
class Lint:
    strict: bool = False
