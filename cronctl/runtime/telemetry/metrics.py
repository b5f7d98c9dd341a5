"""The scheduler's OpenTelemetry metrics."""

from collections import Counter, deque
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cache
from threading import Lock

from opentelemetry.metrics import CallbackOptions, MeterProvider, Observation

from cronctl.db.database import Database
from cronctl.db.failures import DatabaseError
from cronctl.db.outcomes import ClaimVerdict, Outcome
from cronctl.db.registry import read_last_successes
from cronctl.runtime.loaded_job import LoadedJob
from cronctl.runtime.observer import Observer, RunResult
from cronctl.runtime.run import Run
from cronctl.runtime.telemetry.loop_monitor import LoopMonitor
from cronctl.runtime.telemetry.providers import SINGLE_RUN_ROLES, tally_of
from cronctl.version import __version__

# The SDK's default buckets are meant for milliseconds.
DURATIONS = (0.01, 0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600, 14_400)
DELAYS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
PRESET_OUTCOMES = (Outcome.SUCCEEDED, Outcome.FAILED)
MAX_UNRECORDED = 2000


class Instruments:
    """One set a provider, since it keeps only the first callback of each name."""

    def __init__(self, provider: MeterProvider) -> None:
        meter = provider.get_meter("cronctl", __version__)
        self.runs: Counter[tuple[str, Outcome]] = Counter()  # far cheaper than the SDK's counter
        self.last_successes: dict[str, float] = {}
        self.lock = Lock()
        self.loops: dict[LoopMonitor, str] = {}  # with the role
        meter.create_observable_counter("cronctl.runs", [self._observe_runs], "{run}", "Runs that have ended")
        meter.create_observable_gauge(
            "cronctl.event_loop.utilization",
            [self._observe_loops],
            "1",
            "The share of the time that the event loop was busy",
        )
        meter.create_observable_gauge(
            "cronctl.run.last_success", [self._observe_successes], "s", "When a run last did its work, since the epoch"
        )
        self.skips = meter.create_counter("cronctl.skips", "{tick}", "Ticks that were used up without a run")
        self.failures = meter.create_counter("cronctl.lease.failures", "{call}", "Failed calls to the lease table")
        self.losses = meter.create_counter("cronctl.lease.losses", "{run}", "Runs that lost their lease")
        histogram_factory = tally_of(provider) or meter
        self.duration, self.lag, self.delay = (
            histogram_factory.create_histogram(name, "s", description, explicit_bucket_boundaries_advisory=buckets)
            for name, description, buckets in (
                ("cronctl.run.duration", "How long a run took", DURATIONS),
                ("cronctl.run.lag", "From when a run was due to when it began", DELAYS),
                ("cronctl.event_loop.delay", "How late a timer on the event loop fired", DELAYS),
            )
        )

    def _observe_runs(self, options: CallbackOptions) -> Iterator[Observation]:
        with self.lock:
            counts = list(self.runs.items())
        for (name, outcome), count in counts:
            yield Observation(count, {"cronctl.job": name, "cronctl.outcome": outcome.value})

    def _observe_successes(self, options: CallbackOptions) -> Iterator[Observation]:
        for name, moment in self.last_successes.copy().items():
            yield Observation(moment, {"cronctl.job": name})

    def _observe_loops(self, options: CallbackOptions) -> Iterator[Observation]:
        for monitor, role in self.loops.copy().items():
            yield Observation(monitor.utilisation(), {"cronctl.role": role})


instruments_of = cache(Instruments)


class Metrics(Observer):
    def __init__(self, provider: MeterProvider, role: str, jobs: Sequence[LoadedJob]) -> None:
        self._instruments, self._role = instruments_of(provider), role
        self._names = [job.name for job in jobs]
        self._unrecorded: deque[tuple[LoadedJob, float, float]] = deque()
        # A series that first appears at 1 shows no increase, and an alert would miss a job's first failure.
        self._instruments.failures.add(0, {"cronctl.role": role})
        self._instruments.losses.add(0, {"cronctl.role": role})
        with self._instruments.lock:
            self._instruments.runs.update({(job.name, each): 0 for job in jobs for each in PRESET_OUTCOMES})

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        monitor = None
        if self._role not in SINGLE_RUN_ROLES:
            monitor = LoopMonitor(self._on_probe)
            self._instruments.loops[monitor] = self._role
        try:
            yield
        finally:
            self._record_times()
            if monitor:
                del self._instruments.loops[monitor]
                monitor.close()

    def registered(self, database: Database) -> None:
        """Or a restart would leave a monthly job without its gauge for a month."""
        with suppress(DatabaseError):
            for name, moment in read_last_successes(database, self._names).items():
                self._instruments.last_successes.setdefault(name, moment)

    def _on_probe(self, delay: float) -> None:
        self._instruments.delay.record(delay, {"cronctl.role": self._role})
        self._record_times()

    def finished(self, run: Run, result: RunResult) -> None:
        """The run still has its place in the lane, so the histograms are left to the next probe."""
        with self._instruments.lock:
            self._instruments.runs[run.name, result.outcome] += 1
        if result.outcome.did_its_work:
            self._instruments.last_successes[run.name] = run.state.process.clock.now()
        if result.lag is not None:
            self._unrecorded.append((run.job, result.duration, result.lag))
            if len(self._unrecorded) > MAX_UNRECORDED:  # the loop is blocked
                self._record_times()

    def _record_times(self) -> None:
        with suppress(IndexError):
            for _ in range(len(self._unrecorded)):
                job, duration, lag = self._unrecorded.popleft()
                self._instruments.duration.record(duration, {"cronctl.job": job.name})
                self._instruments.lag.record(lag, {"cronctl.lane": job.lane})

    def skipped(self, job: LoadedJob, verdict: ClaimVerdict) -> None:
        self._instruments.skips.add(1, {"cronctl.job": job.name, "cronctl.reason": verdict.value})

    def lease_failed(self, error: Exception) -> None:
        self._instruments.failures.add(1, {"cronctl.role": self._role})

    def lease_lost(self, run: Run) -> None:
        self._instruments.losses.add(1, {"cronctl.role": self._role})
