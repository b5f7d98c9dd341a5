"""A span for each run."""

from contextlib import AbstractContextManager

from opentelemetry import propagate
from opentelemetry.context import Context
from opentelemetry.trace import Span, StatusCode, TracerProvider, use_span

from cronctl.runtime.observer import Observer, RunResult
from cronctl.runtime.run import Run
from cronctl.version import __version__


class Spans(Observer):
    def __init__(self, provider: TracerProvider, role: str) -> None:
        self._tracer, self._role = provider.get_tracer("cronctl", __version__), role
        self._open: dict[Run, Span] = {}

    def around(self, run: Run) -> AbstractContextManager[object]:
        """Each is a trace's root: jobs inherit the context of the boot, whose span would otherwise hold them all."""
        attributes: dict[str, str | int] = {
            "cronctl.job": run.name,
            "cronctl.role": self._role,
            "cronctl.lane": run.job.lane,
            "cronctl.fence": run.fence,
            "cronctl.tick": run.tick.isoformat(),
        }
        span = self._open[run] = self._tracer.start_span(run.name, Context(), attributes=attributes)
        return use_span(span, record_exception=False, set_status_on_exception=False)

    def finished(self, run: Run, result: RunResult) -> None:
        """It gets the error as history does, with passwords hidden, and not the exception."""
        span = self._open.pop(run, None)
        if span:
            span.set_attribute("cronctl.outcome", result.outcome.value)
            span.set_attribute("cronctl.lag", result.lag or 0.0)
            span.set_attribute("cronctl.failed_rows", result.failed_rows)
            if not result.outcome.did_its_work:
                span.set_status(StatusCode.ERROR, result.error)
            span.end()


def trace_variables() -> dict[str, str]:
    """TRACEPARENT and its kin, with which a command can continue the current trace."""
    carrier: dict[str, str] = {}
    propagate.inject(carrier)
    return {name.upper().replace("-", "_"): value for name, value in carrier.items()}
