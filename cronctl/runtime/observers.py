"""The observers that a process gets. Nothing is imported for one that nobody asked for."""

from collections.abc import Sequence

from cronctl.runtime.bound import BoundJob
from cronctl.runtime.observer import Observer
from cronctl.runtime.pings import Pings
from cronctl.runtime.providers import LastExport, meter_provider, tracer_provider


def observers_for(role: str, jobs: Sequence[BoundJob]) -> list[Observer]:
    """They stop in reverse, so the last ping is under way during the last export."""
    observers: list[Observer] = [Pings(jobs)] if any(job.declaration.monitor for job in jobs) else []
    if meters := meter_provider(role):
        from cronctl.runtime.metrics import Metrics

        observers.append(Metrics(meters, role, jobs))
    if tracers := tracer_provider(role):
        from cronctl.runtime.spans import Spans

        observers.append(Spans(tracers, role))
    return [*observers, LastExport()] if meters or tracers else observers
