"""Whether the lease table is usable, and the heartbeat that says so."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from cronctl.runtime.chores import NOW, Chore
from cronctl.runtime.log import first_line, log
from cronctl.runtime.process import Process

HEARTBEAT_SECONDS = 600


class Health:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._lock = Lock()
        self._failures = 0  # since the last heartbeat
        self._has_beaten = False
        self.error: str | None = None  # stays until an operation gets through

    @contextmanager
    def watching(self, *, proves: bool = True) -> Iterator[None]:
        """Around an operation that leased jobs depend on. Only one on the lease table `proves` it usable."""
        try:
            yield
        except Exception as error:
            self._failed(error)
            raise
        if proves and self.error:
            self.error = None
            log.info("The lease table is usable again")

    def _failed(self, error: Exception) -> None:
        with self._lock:
            was_usable, self.error = not self.error, first_line(error)
            self._failures += 1
        if was_usable and self._has_beaten:
            log.error("No leased job can start until the lease table is usable: %s", self.error)
        self._process.observers.tell(lambda observer: observer.lease_failed(error))

    def beat(self) -> None:
        with self._lock:
            failures, error, self._failures, self._has_beaten = self._failures, self.error, 0, True
        lease = f"unusable: {failures} failure(s) since the last heartbeat, last error: {error}" if error else "ok"
        line = "CronRole %s: heartbeat, %d jobs registered, lease %s"
        log.log(logging.ERROR if error else logging.INFO, line, self._process.role, len(self._process.jobs), lease)


class Heartbeat(Chore):
    """It is no job, so no switch, role or full lane can silence it."""

    def __init__(self, process: Process, health: Health) -> None:
        self._clock, self._health, self._next = process.clock, health, NOW

    def due(self) -> float:
        return self._next

    def do(self) -> None:
        self._next = self._clock.monotonic() + HEARTBEAT_SECONDS
        self._health.beat()
