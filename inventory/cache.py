"""Process-local state that never depends on a job having run in this process."""

from collections.abc import Callable
from threading import Lock
from time import monotonic
from typing import Generic, TypeVar

from sqlalchemy import Connection

from cronctl import Database

T = TypeVar("T")


class Cache(Generic[T]):
    def __init__(self, load: Callable[[Connection], T], *, seconds: float) -> None:
        self._load, self._seconds = load, seconds
        self._loading = Lock()
        self._entry: tuple[T, float] | None = None

    def get(self, database: Database) -> T:
        """Loads on demand. Requests that arrive meanwhile wait for that one load."""
        with self._loading:
            if self._entry and monotonic() < self._entry[1]:
                return self._entry[0]
            return self.refresh(database)

    def refresh(self, database: Database) -> T:
        with database.reading() as db:
            value = self._load(db)
        self._entry = value, monotonic() + self._seconds
        return value
