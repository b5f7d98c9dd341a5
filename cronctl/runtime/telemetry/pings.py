"""Monitor pings. A monitor's URL is its password, so messages name the variable, and quote no error's text."""

import asyncio
import os
import re
import sys
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, suppress
from functools import cache
from math import inf
from threading import Event, Lock, Thread
from time import monotonic, sleep
from typing import TYPE_CHECKING

from cronctl.errors import CronctlError
from cronctl.runtime.loaded_job import LoadedJob
from cronctl.runtime.log import log
from cronctl.runtime.observer import NO_CONTEXT, Observer, RunResult
from cronctl.runtime.run import Run
from cronctl.runtime.telemetry.monitor_urls import MonitorUrls, monitor_urls
from cronctl.version import __version__

if TYPE_CHECKING:
    from urllib.request import OpenerDirector

VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
URL = re.compile(r"(?i)https?://(?![^/]*@)[!-~]+")
TIMEOUT_SECONDS = 10
RETRY_DELAYS = (1, 4)  # before each further try
EXIT_WAIT_SECONDS = 3
ANSWER_BYTES = 64
# Healthchecks.io answers these with a 200.
IGNORED_PINGS = {
    b"OK (not found)": "it knows no such check",
    b"OK (rate limited)": "it gets too many pings, and dropped this one",
}
CAUSES = {
    "gaierror": "its host was not found",
    "TimeoutError": "it timed out",
    "SSLCertVerificationError": "its certificate is not trusted",
}


class Monitor:
    """Has one ping under way at most, on a thread of its own, so a dead monitor holds up no other."""

    def __init__(self, variable: str, urls: MonitorUrls) -> None:
        self.variable, self._urls = variable, urls
        self._lock = Lock()
        self._pending: deque[str] = deque(maxlen=2)  # in order: the latest start and result
        self._is_failing = False
        self._next_start = -inf
        self.pinged_at = 0.0
        self.failure: str | None = None  # of the latest try
        self.idle = Event()
        self.idle.set()

    def started(self) -> None:
        if self._urls.start and monotonic() >= self._next_start:
            self._next_start = monotonic() + self._urls.start_interval
            self._ping(self._urls.start)

    def ended(self, *, did_its_work: bool) -> None:
        url = self._urls.success if did_its_work else self._urls.failure
        if url:
            self._ping(url)

    def _ping(self, url: str) -> None:
        with self._lock:
            if url in self._pending:
                self._pending.remove(url)
            self._pending.append(url)
            self.pinged_at = monotonic()
            if self.idle.is_set():
                Thread(target=self._work, name="cronctl-ping", daemon=True).start()
                self.idle.clear()

    def _work(self) -> None:
        _keep_out_of_traces()
        for url in iter(self._take_pending, None):
            self._deliver(url)
            if self.failure and not self._is_failing:
                log.warning("The monitor in %s was not pinged: %s", self.variable, self.failure)
            elif self._is_failing and not self.failure:
                log.info("The monitor in %s answers again", self.variable)
            self._is_failing = self.failure is not None

    def _take_pending(self) -> str | None:
        with self._lock:
            if self._pending:
                return self._pending.popleft()
            self.idle.set()
            return None

    def _deliver(self, url: str) -> None:
        delays = () if url == self._urls.start else RETRY_DELAYS  # a start must not hold up the result
        for pause in (0, *delays):
            sleep(pause)
            try:
                with _opener().open(url, timeout=TIMEOUT_SECONDS) as answer:
                    self.failure = IGNORED_PINGS.get(answer.read(ANSWER_BYTES).strip())
                return
            except Exception as error:
                self.failure = _cause(error)
                code = getattr(error, "code", None)
                if code and code < 500 and code != 429:  # another try would get the same answer
                    return


class Pings(Observer):
    def __init__(self, jobs: Sequence[LoadedJob]) -> None:
        variables = dict.fromkeys(_variable(job) for job in jobs if job.declaration.monitor)
        self._monitors: dict[str, Monitor] = {}
        for variable in variables:
            urls = _urls_in(variable)
            if urls:
                self._monitors[variable] = Monitor(variable, urls)

    def around(self, run: Run) -> AbstractContextManager[object]:
        monitor = self._monitors.get(run.job.declaration.monitor or "")
        if monitor:
            monitor.started()
        return NO_CONTEXT

    def finished(self, run: Run, result: RunResult) -> None:
        monitor = self._monitors.get(run.job.declaration.monitor or "")
        if monitor:
            monitor.ended(did_its_work=result.outcome.did_its_work)

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            await asyncio.to_thread(self._wait_for_last_pings)

    def _wait_for_last_pings(self) -> None:
        """The runs are recorded and their leases given back by now."""
        for monitor in self._monitors.values():
            if not monitor.idle.wait(monitor.pinged_at + EXIT_WAIT_SECONDS - monotonic()):
                cause = monitor.failure or "it has not answered"
                line = "The monitor in %s did not confirm its ping in %g s: %s"
                log.warning(line, monitor.variable, EXIT_WAIT_SECONDS, cause)


def _variable(job: LoadedJob) -> str:
    variable = job.declaration.monitor or ""
    if not VARIABLE.fullmatch(variable):
        raise CronctlError(f"Job {job.name}: `monitor` takes the name of an environment variable, not the URL itself.")
    return variable


def _urls_in(variable: str) -> MonitorUrls | None:
    """A monitor that is not set up must not stop the job. It will alert for the missing pings."""
    url = os.environ.get(variable, "").strip()
    if URL.fullmatch(url):
        with suppress(ValueError):  # such as http://[x
            return monitor_urls(url)
    problem = "does not hold a plain http:// or https:// URL" if url else "is not set"
    log.warning("%s %s, so its monitor is not pinged", variable, problem)
    return None


@cache
def _opener() -> "OpenerDirector":
    from urllib.request import build_opener

    opener = build_opener()
    opener.addheaders = [("User-Agent", f"cronctl/{__version__}")]
    return opener


def _cause(error: Exception) -> str:
    code = getattr(error, "code", None)
    if code:
        return f"it answered {code}"
    cause = getattr(error, "reason", None)  # urllib wraps the socket's error
    if not isinstance(cause, Exception):
        cause = error
    if isinstance(cause, ConnectionError) and cause.errno:
        return os.strerror(cause.errno)
    return CAUSES.get(type(cause).__name__, type(cause).__name__)


def _keep_out_of_traces() -> None:
    """An application that instruments urllib would put the URL in a span. Its exporters opt out in the same way."""
    context = sys.modules.get("opentelemetry.context")
    if context:
        context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
