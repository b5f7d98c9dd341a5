"""The database's time, as this process can best tell it."""

import time
from collections.abc import Callable


class Clock:
    """Follows the database from a monotonic clock, so the machine's own time counts only until the first answer."""

    def __init__(self, monotonic: Callable[[], float] = time.monotonic) -> None:
        self.monotonic = monotonic
        self._offset = time.time() - monotonic()

    def now(self) -> float:
        return self.monotonic() + self._offset

    def to_monotonic(self, moment: float) -> float:
        """The monotonic reading at that time."""
        return moment - self._offset

    def sync(self, database_now: float, asked_at: float) -> None:
        """Corrects an estimate that this answer rules out, to the earliest time that it allows."""
        earliest = database_now - self.monotonic()
        latest = database_now - asked_at
        if not earliest <= self._offset <= latest:
            self._offset = earliest
