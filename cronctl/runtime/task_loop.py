"""A thread's work as a list of tasks, so that a test can take one step at a time."""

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


class LoopTask(ABC):
    failures = 0  # in a row
    retry_at = NOW

    @abstractmethod
    def next_due(self) -> float:
        """When it next has work, on the monotonic clock."""

    @abstractmethod
    def run(self) -> None:
        """After a DatabaseError, which it has reported itself, it is tried again."""


class TaskLoop:
    """Does its tasks in order. One that fails rests for a moment, and the others go on."""

    def __init__(self, clock: Clock, max_sleep: float) -> None:
        self.tasks: list[LoopTask] = []
        self._clock, self._max_sleep = clock, max_sleep
        self._wakes: SimpleQueue[None] = SimpleQueue()

    def wake(self) -> None:
        """Takes no lock, so a signal handler may call it."""
        if self._wakes.empty():
            self._wakes.put(None)

    def step(self) -> bool:
        """Whether any task was due."""
        any_due = False
        for task in self.tasks:
            if max(task.next_due(), task.retry_at) <= self._clock.monotonic():
                self._attempt(task)
                any_due = True
        return any_due

    def run_until(self, finished: Callable[[], bool]) -> None:
        while not finished():
            if not self.step():
                next_due = min(max(task.next_due(), task.retry_at) for task in self.tasks)
                seconds = max(next_due - self._clock.monotonic(), 0)
                with suppress(Empty):
                    self._wakes.get(timeout=min(seconds, self._max_sleep))

    def _attempt(self, task: LoopTask) -> None:
        try:
            task.run()
            task.failures = 0
        except Exception as error:
            if not task.failures and not isinstance(error, DatabaseError):
                log.exception("This is a bug in cronctl's scheduler, which will keep trying")
            task.failures += 1
            task.retry_at = self._clock.monotonic() + backoff(task.failures, self._max_sleep)
