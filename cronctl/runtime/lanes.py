"""Where runs execute, and how many at once."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from threading import Lock, Thread

from cronctl.runtime.awaiting import application_loop
from cronctl.runtime.execution import Execution
from cronctl.runtime.loaded_job import LoadedJob
from cronctl.runtime.process import SchedulerProcess
from cronctl.runtime.thread_calls import track_thread_work


class JobThreadPool:
    """Grows with the runs that really overlap. They are daemons, since a hung job must not keep the process alive."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._lock = Lock()
        self._idle = 0

    def submit(self, call: Callable[[], None]) -> None:
        self._calls.put(call)
        self._keep_one_idle()

    def close(self) -> None:
        self._calls.put(None)

    def _keep_one_idle(self, taken: int = 0) -> None:
        with self._lock, suppress(RuntimeError):  # at the system's limit, a call waits for a thread that exists
            self._idle -= taken
            if not self._idle:
                Thread(target=self._work, name="cronctl-job", daemon=True).start()
                self._idle += 1

    def _work(self) -> None:
        for call in iter(self._calls.get, None):
            self._keep_one_idle(taken=1)
            call()
            with self._lock:
                self._idle += 1
        self.close()  # for the next thread


class Lanes:
    """A place is reserved before the claim, so that a process never holds a lease for a run that it cannot start."""

    def __init__(self, process: SchedulerProcess, loop: asyncio.AbstractEventLoop) -> None:
        self._process, self._loop = process, loop
        self._context = copy_context()
        self._context.run(application_loop.set, loop)
        if any(job.is_async or job.declaration.timeout for job in process.jobs):
            track_thread_work()
        self._threads = JobThreadPool()
        self._lock = Lock()
        self.room = dict(process.capacities)
        self.running: dict[str, Execution] = {}
        self.tasks: set[asyncio.Task[None]] = set()

    @property
    def idle(self) -> bool:
        with self._lock:
            return self.room == self._process.capacities

    def executions(self) -> list[Execution]:
        with self._lock:
            return list(self.running.values())

    def reserve(self, job: LoadedJob) -> bool:
        with self._lock:
            if self._process.stopping or self.room[job.lane] < 1 or job.name in self.running:
                return False
            self.room[job.lane] -= 1
            return True

    def unreserve(self, job: LoadedJob) -> None:
        with self._lock:
            self.room[job.lane] += 1

    def start(self, executions: Sequence[Execution]) -> None:
        """Each takes the place that was reserved for it."""
        with self._lock:
            self.running.update((execution.job.name, execution) for execution in executions)
        awaited = [execution for execution in executions if execution.job.is_async]
        if awaited:
            self._loop.call_soon_threadsafe(self._create_tasks, awaited)
        for execution in executions:
            if not execution.job.is_async:
                self._threads.submit(partial(self._context.copy().run, execution.call))

    def release(self, job: LoadedJob) -> None:
        with self._lock:
            del self.running[job.name]
            self.room[job.lane] += 1

    def close(self) -> None:
        self._threads.close()

    def _create_tasks(self, executions: list[Execution]) -> None:
        for execution in executions:
            task = self._loop.create_task(execution.await_call(), name=execution.job.name, context=self._context.copy())
            self.tasks.add(task)
            task.add_done_callback(self.tasks.discard)
