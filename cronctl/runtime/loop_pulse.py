"""Whether the event loop is free to start a job."""

import asyncio
from contextlib import suppress

from cronctl.runtime.chores import NEVER, NOW, Chore
from cronctl.runtime.clock import Clock
from cronctl.runtime.log import log

PULSE_SECONDS = 1
HUNG_SECONDS = 60


class Pulse(Chore):
    """A process whose loop is blocked must not claim async jobs, which it would keep from the other processes."""

    def __init__(self, clock: Clock, loop: asyncio.AbstractEventLoop) -> None:
        self._clock, self._loop, self._next = clock, loop, NOW
        self.unanswered_since = self._complain_at = NEVER

    @property
    def is_blocked(self) -> bool:
        return self._clock.monotonic() > self.unanswered_since + PULSE_SECONDS / 2

    def due(self) -> float:
        return self._next

    def do(self) -> None:
        now = self._clock.monotonic()
        self._next = now + PULSE_SECONDS
        if self.unanswered_since == NEVER:
            self.unanswered_since, self._complain_at = now, now + HUNG_SECONDS
            with suppress(RuntimeError):  # a closed loop never answers either
                self._loop.call_soon_threadsafe(self._answer)
        elif now >= self._complain_at:
            self._complain_at = NEVER
            line = "The event loop has been blocked for %d s. Until it is free, no async job here can start or time out"
            log.error(line, HUNG_SECONDS)

    def _answer(self) -> None:
        self.unanswered_since = NEVER
