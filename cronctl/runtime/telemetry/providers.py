"""Whose OpenTelemetry providers are used: the application's, else ours where OTEL_* asks for an export, else none.

Ours are never made the global ones, since that can be done only once, and the application may yet want to.
"""

import asyncio
import logging
import os
import socket
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.util import find_spec
from inspect import signature
from threading import Thread
from time import monotonic
from typing import TYPE_CHECKING, Any

from cronctl.db.outcomes import ProcessKind
from cronctl.errors import CronctlError, missing_extra
from cronctl.runtime.log import log
from cronctl.runtime.observer import Observer
from cronctl.text.secrets import HIDDEN

if TYPE_CHECKING:
    from opentelemetry.metrics import MeterProvider
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.trace import TracerProvider

    from cronctl.runtime.telemetry.tally import Tally

OTLP_EXPORTERS = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}
SINGLE_RUN_ROLES = (ProcessKind.EXEC, ProcessKind.ONCE)  # the roles of processes that live for one run
FLUSH_SECONDS = 3
_own_providers: dict[str, Any] = {}  # by signal; one a process, so that a run by hand adds to its scheduler's series
_tallies: dict["MeterProvider", "Tally"] = {}


def meter_provider(role: str) -> "MeterProvider | None":
    api = sys.modules.get("opentelemetry.metrics")
    return _choose("metrics", api and api.get_meter_provider(), role, _build_meters)  # type: ignore[no-any-return]


def tracer_provider(role: str) -> "TracerProvider | None":
    api = sys.modules.get("opentelemetry.trace")
    return _choose("traces", api and api.get_tracer_provider(), role, _build_tracers)  # type: ignore[no-any-return]


def tally_of(provider: "MeterProvider") -> "Tally | None":
    return _tallies.get(provider)


def _choose(signal: str, current: Any, role: str, build: Callable[[list[Any], "Resource"], Any]) -> Any:
    """Until the application sets a provider, the current one is a proxy that will pass on to it."""
    if _setting("OTEL_SDK_DISABLED").lower() == "true":
        return None
    if current and "Proxy" not in type(current).__name__:
        return current
    names = _exporters_asked_for(signal)
    if names and signal not in _own_providers:
        try:
            _own_providers[signal] = build([_exporter(signal, name) for name in names], _resource(role))
        except Exception as error:  # a platform may set these variables for everything, and must not stop the jobs
            log.warning("No %s are exported: %s", signal, error)
    if _own_providers:
        return _own_providers.get(signal)
    return current


def _setting(*names: str) -> str:
    """The first that is set. To OpenTelemetry, an empty variable is an unset one."""
    for name in names:
        value = os.environ.get(name, "").strip()
        if value:
            return value
    return ""


def _otlp_setting(signal: str, name: str) -> str:
    return _setting(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{name}", f"OTEL_EXPORTER_OTLP_{name}")


def _exporters_asked_for(signal: str) -> list[str]:
    setting = _setting(f"OTEL_{signal.upper()}_EXPORTER")
    if not setting and _otlp_setting(signal, "ENDPOINT"):
        return ["otlp"]
    names = [name.strip() for name in setting.lower().split(",")]
    return [name for name in names if name not in ("", "none")]


def _exporter(signal: str, name: str) -> Any:
    from importlib.metadata import entry_points

    if not find_spec("opentelemetry") or not find_spec("opentelemetry.sdk"):
        raise missing_extra("otel")
    if name == "otlp":
        protocol = _otlp_setting(signal, "PROTOCOL") or "http/protobuf"
        if protocol not in OTLP_EXPORTERS:
            raise CronctlError(f"the OTLP protocol must be {' or '.join(OTLP_EXPORTERS)}, not {protocol}.")
        name = OTLP_EXPORTERS[protocol]
        logging.getLogger("opentelemetry.util.re").addFilter(_hide_header)
    for entry in entry_points(group=f"opentelemetry_{signal}_exporter", name=name):
        exporter = entry.load()
        logging.getLogger(exporter.__module__).addFilter(_hide_credentials)
        return exporter()
    raise CronctlError(f"the package opentelemetry-exporter-{name.replace('_', '-')} is not installed.")


def _hide_credentials(record: logging.LogRecord) -> bool:
    """An exporter quotes an endpoint that it cannot use, even one that is too broken to be recognised as a URL."""
    message = record.getMessage()
    for signal in ("metrics", "traces"):
        credentials = _otlp_setting(signal, "ENDPOINT").split("://", 1)[-1].rpartition("@")[0]  # bob:hunter2
        if credentials:
            message = message.replace(f"{credentials}@", f"{HIDDEN}@")
    record.msg, record.args = message, ()
    return True


def _hide_header(record: logging.LogRecord) -> bool:
    """The SDK's warning quotes a header that it cannot read, and that is usually an API key."""
    record.msg, record.args = "An entry of OTEL_EXPORTER_OTLP_HEADERS is left out, since it is not name=value", ()
    return True


def _resource(role: str) -> "Resource":
    """The api and the worker usually share their variables, so the worker adds to the service's name."""
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource

    given = OTELResourceDetector().detect()
    service = str(given.attributes.get("service.name") or "cronctl")
    if role == "worker" and "worker" not in service.lower():
        service += "-worker"
    instance = socket.gethostname()
    if role not in SINGLE_RUN_ROLES:  # an id for each process would give a crontab line new series every minute
        instance += f":{os.getpid()}"
    return Resource.create({"service.instance.id": instance, **given.attributes, "service.name": service})


def _build_meters(exporters: list[Any], resource: "Resource") -> "MeterProvider":
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import MetricReader, PeriodicExportingMetricReader

    if _can_tally(exporters):
        from cronctl.runtime.telemetry.tally import tallying_reader

        reader, tally = tallying_reader(exporters[0])
        provider = MeterProvider([reader], resource, shutdown_on_exit=False)
        _tallies[provider] = tally
        return provider
    readers = []
    for exporter in exporters:
        if isinstance(exporter, MetricReader):  # Prometheus's, which is scraped
            readers.append(exporter)
        else:
            readers.append(PeriodicExportingMetricReader(exporter))
    return MeterProvider(readers, resource, shutdown_on_exit=False)


def _can_tally(exporters: list[Any]) -> bool:
    """It takes a recent SDK, and one exporter that pushes histograms with fixed buckets."""
    from opentelemetry.sdk.metrics.export import MetricExporter, PeriodicExportingMetricReader

    return (
        {"metric_producers", "cardinality_limits"} <= signature(PeriodicExportingMetricReader).parameters.keys()
        and len(exporters) == 1
        and isinstance(exporters[0], MetricExporter)
        and "exponential" not in _otlp_setting("metrics", "DEFAULT_HISTOGRAM_AGGREGATION").lower()
    )


def _build_tracers(exporters: list[Any], resource: "Resource") -> "TracerProvider":
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    for exporter in exporters:
        provider.add_span_processor(BatchSpanProcessor(exporter))
    return provider


class FlushOnExit(Observer):
    """Sends what is left on the way out. The SDK ignores its own time limit there, so it gets threads to leave."""

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            if _own_providers:
                await asyncio.to_thread(_flush)


def _flush() -> None:
    deadline = monotonic() + FLUSH_SECONDS
    threads = {signal: Thread(target=provider.force_flush, daemon=True) for signal, provider in _own_providers.items()}
    for thread in threads.values():
        thread.start()
    for signal, thread in threads.items():
        thread.join(deadline - monotonic())
        if thread.is_alive():
            log.warning("The last %s were not exported in %g s", signal, FLUSH_SECONDS)
