"""The scheduler's OpenTelemetry metrics."""

from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from functools import cache, partial
from threading import Lock

from opentelemetry.metrics import CallbackOptions, MeterProvider, Observation

from cronctl import __version__
from cronctl.runtime.bound import BoundJob
from cronctl.runtime.loop_watch import LoopWatch
from cronctl.runtime.observer import Ending, Observer
from cronctl.runtime.providers import SINGLE_RUNS
from cronctl.runtime.run import Run
from cronctl.store.outcomes import Outcome, Verdict

# The SDK's default buckets are meant for milliseconds.
DURATIONS = (0.01, 0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600, 14_400)
DELAYS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
SEEDED = (Outcome.SUCCEEDED, Outcome.FAILED)


class Instruments:
    """One set a provider, since it keeps only the first callback of each name."""

    def __init__(self, provider: MeterProvider) -> None:
        meter = provider.get_meter("cronctl", __version__)
        self.runs: Counter[tuple[str, Outcome]] = Counter()  # added up here, at a twentieth of the SDK's cost
        self.lock = Lock()
        self.loops: dict[LoopWatch, str] = {}  # with the role
        meter.create_observable_counter("cronctl.runs", [self._runs], "{run}", "Runs that have ended")
        meter.create_observable_gauge(
            "cronctl.event_loop.utilization", [self._loops], "1", "The share of the time that the event loop was busy"
        )
        self.skips = meter.create_counter("cronctl.skips", "{tick}", "Ticks that were used up without a run")
        self.failures = meter.create_counter("cronctl.lease.failures", "{call}", "Failed calls to the lease table")
        self.losses = meter.create_counter("cronctl.lease.losses", "{run}", "Runs that lost their lease")
        self.duration, self.lag, self.delay = (
            meter.create_histogram(name, "s", description, explicit_bucket_boundaries_advisory=buckets)
            for name, description, buckets in (
                ("cronctl.run.duration", "How long a run took", DURATIONS),
                ("cronctl.run.lag", "From when a run was due to when it began", DELAYS),
                ("cronctl.event_loop.delay", "How late a timer on the event loop fired", DELAYS),
            )
        )

    def _runs(self, options: CallbackOptions) -> Iterator[Observation]:
        with self.lock:
            counts = list(self.runs.items())
        for (name, outcome), count in counts:
            yield Observation(count, {"cronctl.job": name, "cronctl.outcome": outcome.value})

    def _loops(self, options: CallbackOptions) -> Iterator[Observation]:
        for watch, role in self.loops.copy().items():
            yield Observation(watch.utilisation(), {"cronctl.role": role})


instruments_of = cache(Instruments)


class Metrics(Observer):
    def __init__(self, provider: MeterProvider, role: str, jobs: Sequence[BoundJob]) -> None:
        self._instruments, self._role = instruments_of(provider), role
        # A series that first appears at 1 shows no increase, and an alert would miss a job's first failure.
        self._instruments.failures.add(0, {"cronctl.role": role})
        self._instruments.losses.add(0, {"cronctl.role": role})
        with self._instruments.lock:
            self._instruments.runs.update({(job.name, each): 0 for job in jobs for each in SEEDED})

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        if self._role in SINGLE_RUNS:
            yield
            return
        watch = LoopWatch(partial(self._instruments.delay.record, attributes={"cronctl.role": self._role}))
        self._instruments.loops[watch] = self._role
        try:
            yield
        finally:
            del self._instruments.loops[watch]
            watch.close()

    def finished(self, run: Run, ending: Ending) -> None:
        instruments, job = self._instruments, run.job
        with instruments.lock:
            instruments.runs[job.name, ending.outcome] += 1
        if ending.lag is not None:
            instruments.duration.record(ending.duration, {"cronctl.job": job.name})
            instruments.lag.record(ending.lag, {"cronctl.lane": job.lane})

    def skipped(self, job: BoundJob, verdict: Verdict) -> None:
        self._instruments.skips.add(1, {"cronctl.job": job.name, "cronctl.reason": verdict.value})

    def lease_failed(self, error: Exception) -> None:
        self._instruments.failures.add(1, {"cronctl.role": self._role})

    def lease_lost(self, run: Run) -> None:
        self._instruments.losses.add(1, {"cronctl.role": self._role})
