"""Histograms that are added up here and handed to the SDK at each export, since it spends 10 us on every value."""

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

from cronctl import __version__

MOST_SERIES = 100_000
SCOPE = InstrumentationScope("cronctl.tally", __version__)  # of two equal scopes, the OTLP encoder keeps only one


@dataclass(slots=True)
class Series:
    counts: list[int]  # by bucket
    total: float = 0
    least: float = inf
    most: float = -inf


class Histogram:
    def __init__(self, name: str, unit: str, description: str, bounds: Sequence[float]) -> None:
        self._name, self._unit, self._description, self._bounds = name, unit, description, bounds
        self._series: dict[tuple[tuple[str, str], ...], Series] = {}
        self._lock = Lock()
        self._began = time_ns()

    def record(self, value: float, attributes: Mapping[str, str]) -> None:
        key = tuple(attributes.items())
        with self._lock:
            if not (series := self._series.get(key)):
                series = self._series[key] = Series([0] * (len(self._bounds) + 1))
            series.counts[bisect_left(self._bounds, value)] += 1
            series.total += value
            if value < series.least:
                series.least = value
            if value > series.most:
                series.most = value

    def collect(self, temporality: export.AggregationTemporality) -> export.Metric | None:
        with self._lock:
            began, now = self._began, time_ns()
            taken = [(key, tuple(each.counts), each.total, each.least, each.most) for key, each in self._series.items()]
            if temporality is export.AggregationTemporality.DELTA:
                self._series, self._began = {}, now
        points = [
            export.HistogramDataPoint(dict(key), began, now, sum(counts), total, counts, self._bounds, least, most)
            for key, counts, total, least, most in taken
        ]
        data = export.Histogram(points, temporality)
        return export.Metric(self._name, self._description, self._unit, data) if points else None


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
        found = [metric for each in self._histograms if (metric := each.collect(self._temporality))]
        return [export.ScopeMetrics(SCOPE, found, "")] if found else []


def tallying_reader(exporter: export.MetricExporter) -> tuple[export.MetricReader, Tally]:
    """It also lifts the SDK's limit of 2,000 series, which the outcomes of 1,000 jobs would pass."""
    cumulative = export.AggregationTemporality.CUMULATIVE
    tally = Tally((exporter._preferred_temporality or {}).get(metrics.Histogram, cumulative))
    limits: Any = {metrics.ObservableCounter: MOST_SERIES, metrics.Counter: MOST_SERIES}
    return export.PeriodicExportingMetricReader(exporter, metric_producers=[tally], cardinality_limits=limits), tally
