"""Hearing of triggers, cancels and retries: by a notice where the database can send one, and by polling."""

from concurrent.futures import Future, wait
from contextlib import suppress

from cronctl.db.failures import Busy, DatabaseError, Unreachable
from cronctl.db.requests import ExtraRun, Glance, Waiting, glance, listen, read_waiting
from cronctl.runtime.health import LeaseHealth
from cronctl.runtime.lanes import Lanes
from cronctl.runtime.log import error_line, log
from cronctl.runtime.process import SchedulerProcess
from cronctl.runtime.task_loop import NEVER, LoopTask, TaskLoop

POLL_SECONDS = 4.2  # a little over that of the switches, whose poll then serves both
SOON_SECONDS = 0.05  # long enough for a run's report to have been sent
CONNECT_SECONDS = 0.4  # before each try, so that a quick single run opens no second connection


class RequestPoller(LoopTask):
    """It passes cancels on itself, and keeps the runs that wait for whoever starts them."""

    def __init__(self, process: SchedulerProcess, health: LeaseHealth, lanes: Lanes, loop: TaskLoop) -> None:
        self._process, self._health, self._lanes, self._loop = process, health, lanes, loop
        self._has_leased_jobs = any(job.is_leased for job in process.jobs)
        self._is_listening = False
        self._has_warned = False
        self._polled = process.clock.monotonic()
        self._asked_for = self._polled + CONNECT_SECONDS
        self.waiting: list[ExtraRun] = []

    def poll_soon(self) -> None:
        self._asked_for = min(self._asked_for, self._process.clock.monotonic() + SOON_SECONDS)
        self._loop.wake()

    def note(self, seen: Glance) -> None:
        """For a poll that another task has made."""
        if seen.anything_waits:
            self.poll_soon()
        else:
            self._polled = self._process.clock.monotonic()

    def next_due(self) -> float:
        if self._health.error or not self._has_leased_jobs:
            return NEVER
        interval = self._process.config.lease.renew if self._is_listening else POLL_SECONDS
        return min(self._polled + interval, self._asked_for)

    def run(self) -> None:
        self._polled = self._process.clock.monotonic()
        self._asked_for = NEVER
        try:
            waiting = Waiting([], [])
            if glance(self._process.database).anything_waits:
                waiting = read_waiting(self._process.database)
        except (Unreachable, Busy):
            self.poll_soon()
            raise
        except DatabaseError as error:
            if not self._has_warned:
                log.error("No trigger, cancel or retry can reach this process: %s", error_line(error))
            self._has_warned = True
            raise
        self.waiting = waiting.runs
        for cancel in waiting.cancels:
            execution = self._lanes.running.get(cancel.job)
            if execution and execution.state.fence == cancel.fence:
                execution.cancel(cancel.actor)

    def listen(self, closed: Future[None]) -> None:
        """On a thread of its own, until `closed`."""
        if self._process.database.is_sqlite or not self._has_leased_jobs:
            return
        while not wait([closed], CONNECT_SECONDS).done:
            if not self._health.error:
                with suppress(DatabaseError):  # the heartbeat reports it
                    listen(self._process.database, self._on_notice, closed.done)
                    return
                self._is_listening = False

    def _on_notice(self) -> None:
        self._is_listening = True
        self.poll_soon()
