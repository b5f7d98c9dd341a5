"""The observers that a process gets. Nothing is imported for one that nobody asked for."""

from collections.abc import Sequence

from cronctl.runtime.loaded_job import LoadedJob
from cronctl.runtime.observer import Observer
from cronctl.runtime.telemetry.providers import FlushOnExit, meter_provider, tracer_provider


def observers_for(role: str, jobs: Sequence[LoadedJob]) -> list[Observer]:
    """They stop in reverse, so the last export has every figure, and the last ping is under way during it."""
    observers: list[Observer] = []
    if any(job.declaration.monitor for job in jobs):
        from cronctl.runtime.telemetry.pings import Pings

        observers.append(Pings(jobs))
    meters, tracers = meter_provider(role), tracer_provider(role)
    if meters or tracers:
        observers.append(FlushOnExit())
    if meters:
        from cronctl.runtime.telemetry.metrics import Metrics

        observers.append(Metrics(meters, role, jobs))
    if tracers:
        from cronctl.runtime.telemetry.spans import Spans

        observers.append(Spans(tracers, role))
    return observers
