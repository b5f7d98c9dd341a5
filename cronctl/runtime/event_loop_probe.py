"""Whether the event loop is free to start a job."""

import asyncio
from contextlib import suppress

from cronctl.runtime.clock import Clock
from cronctl.runtime.log import log
from cronctl.runtime.task_loop import NEVER, NOW, LoopTask

PROBE_SECONDS = 1
HUNG_SECONDS = 60


class EventLoopProbe(LoopTask):
    """A process whose loop is blocked must not claim async jobs, which it would keep from the other processes."""

    def __init__(self, clock: Clock, loop: asyncio.AbstractEventLoop) -> None:
        self._clock = clock
        self._loop = loop
        self._next = NOW
        self.unanswered_since = self._log_at = NEVER

    @property
    def is_blocked(self) -> bool:
        return self._clock.monotonic() > self.unanswered_since + PROBE_SECONDS / 2

    def next_due(self) -> float:
        return self._next

    def run(self) -> None:
        now = self._clock.monotonic()
        self._next = now + PROBE_SECONDS
        if self.unanswered_since == NEVER:
            self.unanswered_since = now
            self._log_at = now + HUNG_SECONDS
            with suppress(RuntimeError):  # a closed loop never answers either
                self._loop.call_soon_threadsafe(self._answer)
        elif now >= self._log_at:
            self._log_at = NEVER
            line = "The event loop has been blocked for %d s. Until it is free, no async job here can start or time out"
            log.error(line, HUNG_SECONDS)

    def _answer(self) -> None:
        self.unanswered_since = NEVER
