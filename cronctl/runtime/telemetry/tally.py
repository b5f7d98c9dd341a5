"""Histograms that are added up here and handed to the SDK at each export, which costs less than recording there."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from threading import Lock
from time import time_ns
from typing import Any

from opentelemetry.sdk import metrics
from opentelemetry.sdk.metrics import export
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from cronctl.version import __version__

MAX_SERIES = 100_000
SCOPE = InstrumentationScope("cronctl.tally", __version__)  # of two equal scopes, the OTLP encoder keeps only one


@dataclass(slots=True)
class Series:
    counts: list[int]  # by bucket
    total: float = 0
    minimum: float = inf
    maximum: float = -inf


class Histogram:
    def __init__(self, name: str, unit: str, description: str, bounds: Sequence[float]) -> None:
        self._name, self._unit, self._description, self._bounds = name, unit, description, bounds
        self._series: dict[tuple[tuple[str, str], ...], Series] = {}
        self._lock = Lock()
        self._began = time_ns()

    def record(self, value: float, attributes: Mapping[str, str]) -> None:
        key = tuple(attributes.items())
        with self._lock:
            series = self._series.get(key)
            if series is None:
                series = self._series[key] = Series([0] * (len(self._bounds) + 1))
            series.counts[bisect_left(self._bounds, value)] += 1
            series.total += value
            if value < series.minimum:
                series.minimum = value
            if value > series.maximum:
                series.maximum = value

    def collect(self, temporality: export.AggregationTemporality) -> export.Metric | None:
        with self._lock:
            began, now = self._began, time_ns()
            taken = [
                (key, tuple(series.counts), series.total, series.minimum, series.maximum)
                for key, series in self._series.items()
            ]
            if temporality is export.AggregationTemporality.DELTA:
                self._series, self._began = {}, now
        points = [
            export.HistogramDataPoint(dict(key), began, now, sum(counts), total, counts, self._bounds, minimum, maximum)
            for key, counts, total, minimum, maximum in taken
        ]
        if not points:
            return None
        return export.Metric(self._name, self._description, self._unit, export.Histogram(points, temporality))


class Tally(export.MetricProducer):
    """Stands in for a meter, for one reader."""

    def __init__(self, temporality: export.AggregationTemporality) -> None:
        self._temporality = temporality
        self._histograms: list[Histogram] = []

    def create_histogram(
        self, name: str, unit: str, description: str, *, explicit_bucket_boundaries_advisory: Sequence[float]
    ) -> Histogram:
        self._histograms.append(Histogram(name, unit, description, explicit_bucket_boundaries_advisory))
        return self._histograms[-1]

    def produce(self, timeout_millis: float = 10_000) -> list[export.ScopeMetrics]:
        collected = [histogram.collect(self._temporality) for histogram in self._histograms]
        found = [metric for metric in collected if metric]
        if not found:
            return []
        return [export.ScopeMetrics(SCOPE, found, "")]


def tallying_reader(exporter: export.MetricExporter) -> tuple[export.MetricReader, Tally]:
    """It also lifts the SDK's limit of 2,000 series, which the outcomes of 1,000 jobs would pass."""
    cumulative = export.AggregationTemporality.CUMULATIVE
    tally = Tally((exporter._preferred_temporality or {}).get(metrics.Histogram, cumulative))
    limits: Any = {metrics.ObservableCounter: MAX_SERIES, metrics.Counter: MAX_SERIES}
    return export.PeriodicExportingMetricReader(exporter, metric_producers=[tally], cardinality_limits=limits), tally
