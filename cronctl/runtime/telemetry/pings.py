"""Monitor pings. A monitor's URL is its password, so messages name the variable, and quote no error's text."""

import asyncio
import os
import re
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import cache
from threading import Event, Lock, Thread
from time import monotonic, sleep
from typing import TYPE_CHECKING

from cronctl.errors import CronctlError
from cronctl.runtime.loaded_job import LoadedJob
from cronctl.runtime.log import log
from cronctl.runtime.observer import Observer, RunResult
from cronctl.runtime.run import Run
from cronctl.version import __version__

if TYPE_CHECKING:
    from urllib.request import OpenerDirector

VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
URL = re.compile(r"(?i)https?://(?![^/]*@)[!-~]+")
TIMEOUT_SECONDS = 10
RETRY_DELAYS = (1, 4)  # before each further try
EXIT_WAIT_SECONDS = 3
CAUSES = {
    "gaierror": "its host was not found",
    "TimeoutError": "it timed out",
    "SSLCertVerificationError": "its certificate is not trusted",
}


class Monitor:
    """Has one ping under way at most, on a thread of its own, so a dead monitor holds up no other."""

    def __init__(self, variable: str, url: str) -> None:
        self.variable, self._url = variable, url
        self._lock = Lock()
        self._is_pending = self._is_failing = False
        self.pinged_at = 0.0
        self.failure: str | None = None  # of the latest try
        self.idle = Event()
        self.idle.set()

    def ping(self) -> None:
        with self._lock:
            self._is_pending = True
            self.pinged_at = monotonic()
            if self.idle.is_set():
                Thread(target=self._work, name="cronctl-ping", daemon=True).start()
                self.idle.clear()

    def _work(self) -> None:
        _keep_out_of_traces()
        while self._take_pending():
            self._deliver()
            if self.failure and not self._is_failing:
                log.warning("The monitor in %s was not pinged: %s", self.variable, self.failure)
            elif self._is_failing and not self.failure:
                log.info("The monitor in %s answers again", self.variable)
            self._is_failing = self.failure is not None

    def _take_pending(self) -> bool:
        with self._lock:
            was_pending = self._is_pending
            self._is_pending = False
            if not was_pending:
                self.idle.set()
            return was_pending

    def _deliver(self) -> None:
        for pause in (0, *RETRY_DELAYS):
            sleep(pause)
            try:
                _opener().open(self._url, timeout=TIMEOUT_SECONDS).close()
                self.failure = None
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
            url = _url_in(variable)
            if url:
                self._monitors[variable] = Monitor(variable, url)

    def finished(self, run: Run, result: RunResult) -> None:
        monitor = self._monitors.get(run.job.declaration.monitor or "")
        if monitor and result.outcome.did_its_work:
            monitor.ping()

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


def _url_in(variable: str) -> str | None:
    """A monitor that is not set up must not stop the job. It will alert for the missing pings."""
    url = os.environ.get(variable, "").strip()
    if URL.fullmatch(url):
        return url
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
