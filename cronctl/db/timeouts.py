"""How long cronctl waits for a database."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Timeouts:
    """In seconds. On PostgreSQL, 0 means no limit."""

    connect: float = 5
    lock: float = 5
    statement: float = 15
    idle: float = 30  # within a transaction, so that a frozen cronctl cannot hold locks
