"""How metrics, traces and monitor pings watch the scheduler."""

from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    ExitStack,
    asynccontextmanager,
    contextmanager,
    nullcontext,
)
from typing import NamedTuple

from cronctl.db.database import Database
from cronctl.db.outcomes import ClaimVerdict, Outcome
from cronctl.runtime.loaded_job import LoadedJob
from cronctl.runtime.log import log
from cronctl.runtime.run import Run

NO_CONTEXT = nullcontext()


class RunResult(NamedTuple):
    outcome: Outcome
    duration: float
    lag: float | None  # from when it was due to when it began; none if it never did
    error: str | None
    failed_rows: int


class Observer:
    """Its methods are called on any thread, and must not block."""

    def serving(self) -> AbstractAsyncContextManager[object]:
        """Entered on the event loop, from before the first run until after the last."""
        return nullcontext()

    def registered(self, database: Database) -> None:
        """The process has reached its database. This alone may make a call to it."""

    def around(self, run: Run) -> AbstractContextManager[object]:
        """Entered in the run's own task or thread. It sees the job's exception, and must let it pass."""
        return nullcontext()

    def finished(self, run: Run, result: RunResult) -> None: ...

    def skipped(self, job: LoadedJob, verdict: ClaimVerdict) -> None:
        """This process used a tick up without a run, for a verdict that `is_skip`."""

    def lease_failed(self, error: Exception) -> None: ...

    def lease_lost(self, run: Run) -> None: ...


class Observers:
    """Keeps an observer's failure away from the jobs."""

    def __init__(self, members: Sequence[Observer]) -> None:
        self._members = members
        self._wrapping = [member for member in members if type(member).around is not Observer.around]

    def notify(self, event: Callable[[Observer], None]) -> None:
        for member in self._members:
            try:
                event(member)
            except Exception:
                log.exception("%s failed", type(member).__name__)

    def refused(self, job: LoadedJob, verdict: ClaimVerdict) -> None:
        if verdict.is_skip:
            self.notify(lambda observer: observer.skipped(job, verdict))

    def around(self, run: Run) -> AbstractContextManager[object]:
        if not self._wrapping:
            return NO_CONTEXT
        return self._around(run)

    @contextmanager
    def _around(self, run: Run) -> Iterator[None]:
        with ExitStack() as stack:
            for member in self._wrapping:
                try:
                    stack.enter_context(member.around(run))
                except Exception:
                    log.exception("%s failed", type(member).__name__)
            yield

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for member in self._members:
                await stack.enter_async_context(member.serving())
            yield
