"""A thread's work as a list of chores, so that a test can take one step at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from math import inf
from queue import Empty, SimpleQueue

from cronctl.db.failures import DatabaseError
from cronctl.runtime.clock import Clock
from cronctl.runtime.log import log

NOW, NEVER = -inf, inf


def backoff(tries: int, longest: float = 1.0) -> float:
    return min(0.02 * 2.0 ** min(tries, 20), longest)


class Chore(ABC):
    failures = 0  # in a row
    resting_until = NOW

    @abstractmethod
    def due(self) -> float:
        """When it next has work, on the monotonic clock."""

    @abstractmethod
    def do(self) -> None:
        """After a DatabaseError, which it has reported itself, it is tried again."""


class Routine:
    """Does its chores in order. One that fails rests for a moment, and the others go on."""

    def __init__(self, clock: Clock, longest_rest: float) -> None:
        self.chores: list[Chore] = []
        self._clock, self._longest_rest = clock, longest_rest
        self._wakes: SimpleQueue[None] = SimpleQueue()

    def wake(self) -> None:
        """Takes no lock, so a signal handler may call it."""
        if self._wakes.empty():
            self._wakes.put(None)

    def step(self) -> bool:
        """Whether any chore was due."""
        done = False
        for chore in self.chores:
            if max(chore.due(), chore.resting_until) <= self._clock.monotonic():
                self._attempt(chore)
                done = True
        return done

    def run_until(self, finished: Callable[[], bool]) -> None:
        while not finished():
            if not self.step():
                next_due = min(max(chore.due(), chore.resting_until) for chore in self.chores)
                with suppress(Empty):
                    self._wakes.get(timeout=min(max(next_due - self._clock.monotonic(), 0), self._longest_rest))

    def _attempt(self, chore: Chore) -> None:
        try:
            chore.do()
            chore.failures = 0
        except Exception as error:
            if not chore.failures and not isinstance(error, DatabaseError):
                log.exception("This is a bug in cronctl's scheduler, which will keep trying")
            chore.failures += 1
            chore.resting_until = self._clock.monotonic() + backoff(chore.failures, self._longest_rest)
