"""Whether the event loop is free to start a job."""

import asyncio
from contextlib import suppress

from cronctl.runtime.chores import NEVER, NOW, Chore
from cronctl.runtime.clock import Clock

PULSE_SECONDS = 1


class Pulse(Chore):
    """A process whose loop is blocked must not claim async jobs, which it would keep from the other processes."""

    def __init__(self, clock: Clock, loop: asyncio.AbstractEventLoop) -> None:
        self._clock, self._loop, self._next = clock, loop, NOW
        self.unanswered_since = NEVER

    @property
    def is_blocked(self) -> bool:
        return self._clock.monotonic() > self.unanswered_since + PULSE_SECONDS / 2

    def due(self) -> float:
        return self._next

    def do(self) -> None:
        now = self._clock.monotonic()
        self._next = now + PULSE_SECONDS
        if self.unanswered_since == NEVER:
            self.unanswered_since = now
            with suppress(RuntimeError):  # a closed loop never answers either
                self._loop.call_soon_threadsafe(self._answer)

    def _answer(self) -> None:
        self.unanswered_since = NEVER
