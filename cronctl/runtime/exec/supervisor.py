"""A command as the body of a job: it is started, sent cronctl's signals, and ended when its run is told to stop."""

import asyncio
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from math import inf
from threading import Thread
from time import monotonic

from cronctl.db.failures import DatabaseError
from cronctl.db.processes import mark_stopped
from cronctl.runtime.exec.child import Child
from cronctl.runtime.exec.job_control import Terminal
from cronctl.runtime.run import Run
from cronctl.runtime.run_state import LEASE_UNCONFIRMED

TERMINATING = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
FOR_THE_GROUP = (*TERMINATING, signal.SIGTSTP, signal.SIGWINCH)
FOR_THE_COMMAND = (signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM)  # they would kill its helpers
NOT_RUNNABLE, NOT_FOUND = 126, 127
POLL_SECONDS = 0.02
DYING_SECONDS = 1  # after SIGKILL, for the rest of the group to go


class Supervisor:
    def __init__(self, child: Child) -> None:
        self._child, self._terminal = child, Terminal(child.pid)
        self._changed = asyncio.Event()
        self._received: set[int] = set()
        self._run: Run | None = None
        self._guard_acts_at = inf  # monotonic
        self.status: int | None = None  # an exit code, or minus a signal
        self.start_error: str | None = None

    def listen(self, cancel: Callable[[], object]) -> None:
        """A signal that would have ended the command calls it off, if it comes first. An ignored one stays ignored."""
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGCHLD, self._changed.set)
        for number in (*FOR_THE_GROUP, *FOR_THE_COMMAND):
            if signal.getsignal(number) != signal.SIG_IGN:
                loop.add_signal_handler(number, self._pass_on, number, cancel)

    def _pass_on(self, number: int, cancel: Callable[[], object]) -> None:
        if not self._run:
            if number in TERMINATING and self.status is None:
                self.status = -number
                cancel()
        elif self.status is None and number in FOR_THE_GROUP:
            if number == signal.SIGTERM and number not in self._received:
                Thread(target=_announce_stop, args=(self._run,), daemon=True).start()
            self._received.add(number)
            self._child.signal_group(number)
            if number in TERMINATING:
                self._child.signal_group(signal.SIGCONT)
        elif self._child.status is None:
            with suppress(PermissionError):
                os.kill(self._child.pid, number)

    async def __call__(self, run: Run) -> None:
        if self.status is not None:
            raise ChildProcessError(f"cronctl got {_signal_name(-self.status)} before the command began")
        self._run = run
        try:
            self._start(run)
            await self._wait(run)
            if (self._child.status or 0) < 0 or self._received.intersection(TERMINATING):
                await self._end_group(run)  # a shell dies at once, while what it started may still be working
        except asyncio.CancelledError:
            await self._end_group(run)
            raise
        finally:
            self._terminal.take_back()
        self.status = status = self._child.status
        if status and status > 0:
            raise ChildProcessError(f"the command exited with code {status}")
        if status:
            raise ChildProcessError(f"the command was ended by {_signal_name(-status)}")

    def _start(self, run: Run) -> None:
        variables = {"CRONCTL_JOB": run.name, "CRONCTL_FENCE": str(run.fence), "CRONCTL_TICK": run.tick.isoformat()}
        if "cronctl.runtime.telemetry.spans" in sys.modules:
            from cronctl.runtime.telemetry.spans import trace_variables

            variables |= trace_variables()
        self._update_guard(run)
        self._terminal.lend()
        try:
            self._child.start(variables)
        except OSError as error:
            self.status = NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_RUNNABLE
            self.start_error = f"{self._child.program} could not be started: {error.strerror}"
            raise ChildProcessError(self.start_error) from None

    async def _wait(self, run: Run) -> None:
        while True:
            suspended_by = self._child.reap()
            if monotonic() >= self._guard_acts_at:  # after a freeze, a renewal may succeed though the guard has killed
                run.state.stop(LEASE_UNCONFIRMED)
            if self._child.status is not None:
                return
            if suspended_by and self._terminal.follow_suspension(suspended_by):
                await asyncio.sleep(POLL_SECONDS)  # where no shell can resume cronctl, suspending it does nothing
                if run.lost:  # it must not go on even for a moment
                    self._child.kill()
                self._child.signal_group(signal.SIGCONT)
            await self._pause(run, min(_margin(run), 1))

    async def _end_group(self, run: Run) -> None:
        """SIGTERM, and SIGKILL after the grace period. The lease is kept until every process has gone."""
        if signal.SIGTERM not in self._received:
            self._child.signal_group(signal.SIGTERM)
        self._child.signal_strays(signal.SIGTERM)
        self._child.signal_group(signal.SIGCONT)
        began, grace = monotonic(), run.config.scheduler.grace
        while self._is_alive():
            if run.lost and not run.state.cancelled_by:
                grace = min(grace, _margin(run) / 2)
            late = monotonic() - began - grace
            if late > DYING_SECONDS and self._child.status is not None:
                return
            if late >= 0:
                self._child.kill()
            with suppress(asyncio.CancelledError):  # a lease may be lost after the timeout
                await self._pause(run, POLL_SECONDS)

    def _is_alive(self) -> bool:
        self._child.reap()
        return self._child.status is None or self._child.signal_group(0) or self._child.signal_strays(0)

    async def _pause(self, run: Run, seconds: float) -> None:
        self._update_guard(run)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()
        self._changed.clear()

    def _update_guard(self, run: Run) -> None:
        """The guard acts after cronctl would have, and before the lease expires."""
        self._guard_acts_at = run.state.trusted_until + _margin(run) * 0.75
        self._child.kill_at(self._guard_acts_at)


def _announce_stop(run: Run) -> None:
    """Kubernetes starts the next pod while this one is still ending. That call must wait, and not skip."""
    with suppress(DatabaseError):
        mark_stopped(run.database, run.state.process.id)


def _margin(run: Run) -> float:
    """Seconds from when an unconfirmed run is told to stop, to when its lease expires."""
    return run.config.lease.ttl - run.state.process.trust_seconds


def _signal_name(number: int) -> str:
    if number in set(signal.Signals):
        return signal.Signals(number).name
    return f"signal {number}"
