"""Stopping a replay: at once while a day can still be rolled back, and otherwise after that day's effects."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

from cronctl.runtime.foreground import DUPLICATE_SIGNAL_SECONDS


class GracefulStop:
    """SIGINT and SIGTERM raise KeyboardInterrupt. After `hold`, the first waits for `release`, up to the grace."""

    def __init__(self, grace: float) -> None:
        self._grace = grace
        self._is_held = False
        self._signalled_at: float | None = None
        self._replaced: dict[int, Any] = {}

    @contextmanager
    def handling(self) -> Iterator[None]:
        for number in (signal.SIGINT, signal.SIGTERM):
            self._replaced[number] = signal.signal(number, self._handle)
        try:
            yield
        finally:
            if signal.SIGALRM in self._replaced:
                signal.setitimer(signal.ITIMER_REAL, 0)
            for replaced, handler in self._replaced.items():
                signal.signal(replaced, handler)

    def hold(self) -> None:
        self._is_held = True

    def release(self) -> None:
        self._is_held = False
        if self._signalled_at is not None:
            raise KeyboardInterrupt

    def _handle(self, number: int, frame: object) -> None:
        if self._signalled_at is None:
            self._signalled_at = monotonic()
            if self._is_held and self._grace:
                self._replaced[signal.SIGALRM] = signal.signal(signal.SIGALRM, self._handle)
                signal.setitimer(signal.ITIMER_REAL, self._grace)
                return
        elif number != signal.SIGALRM and monotonic() < self._signalled_at + DUPLICATE_SIGNAL_SECONDS:
            return
        raise KeyboardInterrupt
