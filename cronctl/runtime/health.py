"""Whether the lease table is usable, and the heartbeat that says so."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from cronctl.runtime.log import error_line, log
from cronctl.runtime.observer import Observers
from cronctl.runtime.process import SchedulerProcess
from cronctl.runtime.task_loop import NOW, LoopTask

HEARTBEAT_SECONDS = 600


class LeaseHealth:
    def __init__(self, process: SchedulerProcess, observers: Observers) -> None:
        self._process = process
        self._observers = observers
        self._lock = Lock()
        self._failures = 0  # since the last heartbeat
        self._has_logged_heartbeat = False
        self.error: str | None = None  # stays until an operation gets through

    @contextmanager
    def tracking(self, *, uses_lease_table: bool = True) -> Iterator[None]:
        """Around an operation that leased jobs depend on. Only one that uses the lease table proves it usable."""
        try:
            yield
        except Exception as error:
            self._failed(error)
            raise
        if uses_lease_table and self.error:
            self.error = None
            log.info("The lease table is usable again")

    def _failed(self, error: Exception) -> None:
        with self._lock:
            was_usable = not self.error
            self.error = error_line(error)
            self._failures += 1
        if was_usable and self._has_logged_heartbeat:
            log.error("No leased job can start until the lease table is usable: %s", self.error)
        self._observers.notify(lambda observer: observer.lease_failed(error))

    def log_heartbeat(self) -> None:
        with self._lock:
            failures, error = self._failures, self.error
            self._failures = 0
            self._has_logged_heartbeat = True
        level, lease = logging.INFO, "ok"
        if error:
            level = logging.ERROR
            lease = f"unusable: {failures} failure(s) since the last heartbeat, last error: {error}"
        line = "CronRole %s: heartbeat, %d jobs registered, lease %s"
        log.log(level, line, self._process.role, len(self._process.jobs), lease)


class HeartbeatTask(LoopTask):
    """It is no job, so no switch, role or full lane can silence it."""

    def __init__(self, process: SchedulerProcess, health: LeaseHealth) -> None:
        self._clock = process.clock
        self._health = health
        self._next = NOW

    def next_due(self) -> float:
        return self._next

    def run(self) -> None:
        self._next = self._clock.monotonic() + HEARTBEAT_SECONDS
        self._health.log_heartbeat()
