"""How late an event loop is, and how much of its time it is not free to take work."""

import asyncio
from collections.abc import Callable
from selectors import BaseSelector
from time import monotonic, thread_time
from typing import Any

PROBE_SECONDS = 0.05


class LoopMonitor:
    """Made and closed on the loop. `utilisation` may be read from any thread, even while the loop is blocked.

    asyncio's loop is idle exactly while it waits in its selector. Other loops, such as uvloop, show only their CPU
    time and the probe's delay, which miss some of a blocking call that is shorter than the probe's period.
    """

    def __init__(self, on_delay: Callable[[float], None]) -> None:
        self._loop, self._on_delay = asyncio.get_running_loop(), on_delay
        # Seconds so far, and since when it is busy again. One value, so that another thread reads a matching pair.
        self._busy: tuple[float, float | None] = (0.0, monotonic())
        self._last_reading = (monotonic(), 0.0)
        selector = getattr(self._loop, "_selector", None)
        self._selector: BaseSelector | None = None
        if isinstance(selector, BaseSelector):
            self._selector = selector
            self._select = self._selector.select
            vars(self._selector)["select"] = self._timed_select
        self._schedule()

    def close(self) -> None:
        self._timer.cancel()
        if self._selector:
            vars(self._selector)["select"] = self._select

    def utilisation(self) -> float:
        """From 0 to 1, since the last reading."""
        busy = self._busy_seconds()
        now = monotonic()
        then, busy_then = self._last_reading
        self._last_reading = now, busy
        return min(max((busy - busy_then) / (now - then), 0), 1)

    def _busy_seconds(self) -> float:
        busy, since = self._busy
        if since is None:
            return busy
        return busy + max(monotonic() - since, 0)

    def _timed_select(self, timeout: float | None = None) -> Any:
        busy = self._busy_seconds()
        self._busy = busy, None
        try:
            return self._select(timeout)
        finally:
            self._busy = busy, monotonic()

    def _schedule(self, busy: float = 0.0) -> None:
        due = monotonic() + PROBE_SECONDS
        self._timer = self._loop.call_later(PROBE_SECONDS, self._probe, due, thread_time())
        if not self._selector:
            self._busy = self._busy[0] + busy, due

    def _probe(self, due: float, cpu_before: float) -> None:
        delay = max(monotonic() - due, 0)
        self._schedule(busy=max(delay, thread_time() - cpu_before))
        self._on_delay(delay)
