"""Real processes export to a real OTLP receiver, since providers and OTEL_* belong to the whole process."""

import asyncio
import importlib
import json
import os
import selectors
import subprocess
import sys
import time
from itertools import product

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.trace import TracerProvider

from cronctl.db.outcomes import Outcome
from cronctl.runtime.telemetry import providers
from cronctl.runtime.telemetry.loop_monitor import LoopMonitor
from cronctl.runtime.telemetry.metrics import PRESET_OUTCOMES, Instruments
from tests.support.cli import COMMAND
from tests.support.databases import sql
from tests.support.operating import eventually
from tests.support.receivers import Receiver, attributes

JOBS = """
    import asyncio, time
    from cronctl import Scope, job

    @job("* * * * * *", scope=Scope.WORKER, monitor="HEARTBEAT")
    async def blocks():
        time.sleep(0.3)

    @job("* * * * * *", scope=Scope.WORKER)
    def fails():
        raise ValueError("cannot reach postgresql://app:hunter2@db/app")

    @job("* * * * * *", scope=Scope.WORKER)
    async def stays():
        await asyncio.sleep(600)
"""


@pytest.fixture(autouse=True)
def no_collector_of_the_developers(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


def test_a_worker_exports_its_metrics_and_spans(receiver, postgres, write, environment):
    folder = write({"jobs.py": JOBS, "cronctl.yaml": "{lease: {ttl: 600, renew: 0.2}, scheduler: {grace: 0}}"})
    environment |= {
        "CRON_ROLE": "worker",
        "HEARTBEAT": f"{receiver.url}/s3cr3t",
        "OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url,
        "OTEL_EXPORTER_OTLP_HEADERS": "api-key=k",
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
        "OTEL_METRIC_EXPORT_INTERVAL": "100",
        "OTEL_BSP_SCHEDULE_DELAY": "100",
        "OTEL_SERVICE_NAME": "shop",
        "OTEL_RESOURCE_ATTRIBUTES": "deployment.environment.name=test",
    }

    def counted(name, **wanted):
        return (point := receiver.latest(f"cronctl.{name}", **wanted)) and point.as_int

    command = [*COMMAND, "run", "jobs", "--db", postgres.url, "--log-format", "json"]
    with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True) as worker:
        try:
            eventually(lambda: counted("skips", job="stays", reason="held"))
            eventually(lambda: counted("runs", job="blocks", outcome="succeeded"))
            eventually(lambda: counted("runs", job="fails", outcome="failed"))
            assert counted("lease.losses") == counted("runs", job="blocks", outcome="failed") == 0
            sql(postgres, "DELETE FROM cron_lease WHERE name = 'stays'")
            eventually(lambda: counted("lease.losses") and counted("runs", job="stays", outcome="lost"))
            sql(postgres, "ALTER TABLE cron_lease RENAME TO away")
            eventually(lambda: counted("lease.failures", role="worker"))
            sql(postgres, "ALTER TABLE away RENAME TO cron_lease")
            eventually(lambda: {span.name for span, _ in receiver.spans()} == {"blocks", "fails", "stays"})
        finally:
            worker.terminate()
        logged = [json.loads(line) for line in worker.stderr]

    assert receiver.latest("cronctl.run.duration", job="blocks").max >= 0.3
    assert time.time() - 300 < receiver.latest("cronctl.run.last_success", job="blocks").as_double <= time.time()
    assert receiver.latest("cronctl.run.last_success", job="fails") is None
    assert receiver.latest("cronctl.run.lag", lane="default").count >= 3
    assert receiver.latest("cronctl.event_loop.delay", role="worker").max >= 0.25
    assert max(point.as_double for point, _ in receiver.points("cronctl.event_loop.utilization")) > 0.5
    failed, resource = next(each for each in receiver.spans() if each[0].name == "fails")
    assert (resource["service.name"], resource["deployment.environment.name"]) == ("shop-worker", "test")
    assert receiver.points("cronctl.runs")[0][1]["service.name"] == "shop-worker"
    assert attributes(failed).items() >= {"cronctl.outcome": "failed", "cronctl.fence": 1}.items()
    assert failed.status.message == "ValueError: cannot reach postgresql://app:***@db/app"
    assert all(headers["api-key"] == "k" for path, headers, _ in receiver.requests if path.startswith("/v1/"))
    sent = b"".join(body for _, _, body in receiver.requests) + json.dumps(logged).encode()
    assert (b"hunter2" in sent, b"s3cr3t" in sent, "/s3cr3t" in receiver.paths) == (False, False, True)


def test_the_last_success_outlives_its_process(cronctl, receiver, database):
    began = time.time()
    assert cronctl("exec", "backup", "--db", database.url, "--", "true").code == 0
    ended = time.time()
    cronctl("exec", "backup", "--db", database.url, "--", "false", env={"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url})
    assert began < receiver.latest("cronctl.run.last_success", job="backup").as_double < ended


def test_exec_exports_before_it_exits_and_hands_its_trace_on(cronctl, receiver, sqlite):
    arguments = ("exec", "backup", "--db", sqlite.url, "--", "printenv", "TRACEPARENT")
    result = cronctl(*arguments, env={"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url})
    ((span, resource),) = receiver.spans()
    assert result.out.startswith(f"00-{span.trace_id.hex()}-{span.span_id.hex()}-")
    assert (resource["service.name"], result.err) == ("cronctl", "")
    assert receiver.latest("cronctl.runs", job="backup", outcome="succeeded").as_int == 1
    assert receiver.latest("cronctl.run.duration", job="backup").count == 1


def test_hung_and_failing_receivers_cost_exec_a_warning_each(cronctl, receiver, sqlite):
    receiver.answering.clear()
    hung = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "OTEL_EXPORTER_OTLP_TIMEOUT": "600", "BEAT": receiver.url}
    with Receiver() as failing:
        failing.answers = [503] * 9
        hung["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = failing.url
        result = cronctl("exec", "backup", "--db", sqlite.url, "--monitor", "BEAT", "--", "true", env=hung)
    assert (result.code, result.err.count("warning:")) == (0, 3), result.err


APPLICATION = """
    import asyncio, json, sys, urllib.request
    from opentelemetry import context, metrics, trace
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
    from cronctl import Scheduler, Scope, job
    from cronctl.runtime.telemetry import pings

    reader, spans, tracers = InMemoryMetricReader(), InMemorySpanExporter(), TracerProvider()
    tracers.add_span_processor(SimpleSpanProcessor(spans))
    trace.set_tracer_provider(tracers)
    metrics.set_meter_provider(MeterProvider([reader]))
    tracer, plain_open, pings.EXIT_WAIT_SECONDS = trace.get_tracer("shop"), urllib.request.OpenerDirector.open, 90

    def instrumented_open(self, url, **options):
        if not context.get_value(context._SUPPRESS_INSTRUMENTATION_KEY):
            tracer.start_span(url).end()
        return plain_open(self, url, **options)

    urllib.request.OpenerDirector.open = instrumented_open

    @job("* * * * *", scope=Scope.WORKER, monitor="HEARTBEAT")
    def payout():
        tracer.start_span("bank").end()

    with tracer.start_as_current_span("boot"):
        for _ in range(2):
            asyncio.run(Scheduler([payout], database=sys.argv[1]).run_once("payout"))
    names = {span.context.span_id: span.name for span in spans.get_finished_spans()}
    tree = [[span.name, span.parent and names[span.parent.span_id]] for span in spans.get_finished_spans()]
    (scope,) = reader.get_metrics_data().resource_metrics[0].scope_metrics
    (runs,) = [metric.data.data_points for metric in scope.metrics if metric.name == "cronctl.runs"]
    print(json.dumps([tree, sum(point.value for point in runs)]))
"""


def python(folder, environment, *arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_an_applications_own_providers_are_used(receiver, sqlite, write, environment):
    environment |= {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "HEARTBEAT": f"{receiver.url}/s3cr3t"}
    tree, runs = json.loads(python(write({"app.py": APPLICATION}), environment, "app.py", sqlite.url).stdout)
    assert tree == [["bank", "payout"], ["payout", None]] * 2 + [["boot", None]]
    assert (runs, receiver.paths) == (2, ["/s3cr3t"] * 2)


def test_nothing_is_imported_unless_an_export_is_asked_for(sqlite, tmp_path, environment):
    arguments = ("-X", "importtime", "-m", "cronctl", "exec", "backup", "--db", sqlite.url, "--", "true")
    imported = python(tmp_path, environment | {"OTEL_SERVICE_NAME": "shop"}, *arguments).stderr
    assert "cronctl.runtime.telemetry.providers" in imported
    assert ("opentelemetry" in imported, "urllib.request" in imported) == (False, False)


@pytest.fixture
def asked(monkeypatch, receiver):
    """By signal, the providers with which a new process with these OTEL_* variables exports."""
    exporting = {}

    def ask(role="worker", **variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"OTEL_{name}", value.format(receiver.url))
        chosen = {"metrics": providers.meter_provider(role), "traces": providers.tracer_provider(role)}
        for signal, provider in chosen.items():
            if isinstance(provider, MeterProvider | TracerProvider):
                exporting[signal] = provider
        return exporting

    importlib.reload(providers)
    yield ask
    for provider in exporting.values():
        provider.shutdown()
    importlib.reload(providers)


@pytest.mark.parametrize(
    ("variables", "signals", "warning"),
    [
        ({"EXPORTER_OTLP_ENDPOINT": ""}, set(), ""),
        ({"EXPORTER_OTLP_ENDPOINT": "{}", "SDK_DISABLED": " TRUE"}, set(), ""),
        ({"EXPORTER_OTLP_ENDPOINT": "{}", "TRACES_EXPORTER": "none"}, {"metrics"}, ""),
        ({"EXPORTER_OTLP_TRACES_ENDPOINT": "{}/v1/traces"}, {"traces"}, ""),
        ({"METRICS_EXPORTER": "console"}, {"metrics"}, ""),
        ({"METRICS_EXPORTER": "prometheus"}, set(), "opentelemetry-exporter-prometheus is not installed"),
        ({"EXPORTER_OTLP_ENDPOINT": "{}", "EXPORTER_OTLP_TRACES_PROTOCOL": "grpc"}, {"metrics"}, "otlp-proto-grpc"),
        ({"EXPORTER_OTLP_ENDPOINT": "{}", "EXPORTER_OTLP_PROTOCOL": "http/json"}, set(), "not http/json"),
        ({"EXPORTER_OTLP_ENDPOINT": "{}", "METRIC_EXPORT_INTERVAL": "0"}, {"traces"}, "larger than zero"),
    ],
)
def test_the_standard_variables_decide_what_is_exported(asked, caplog, variables, signals, warning):
    assert asked(**variables).keys() == signals
    assert warning in caplog.text if warning else not caplog.text


@pytest.mark.parametrize("endpoint", ["http://bob:hunter2@127.0.0.1:99999", "bob:hunter2@127.0.0.1:99999"])
def test_the_password_of_an_unusable_endpoint_reaches_no_handler(asked, caplog, endpoint):
    provider = asked(EXPORTER_OTLP_TRACES_ENDPOINT=endpoint)["traces"]
    provider.get_tracer("test").start_span("payout").end()
    provider.force_flush()
    assert ("***@127.0.0.1" in caplog.text, "hunter2" in caplog.text) == (True, False)


def test_a_header_that_cannot_be_read_is_not_quoted(asked, caplog):
    assert asked(EXPORTER_OTLP_ENDPOINT="{}", EXPORTER_OTLP_HEADERS="Authorization: Bearer s3cr3t")
    assert ("OTEL_EXPORTER_OTLP_HEADERS" in caplog.text, "s3cr3t" in caplog.text) == (True, False)


@pytest.mark.parametrize("temporality", ["cumulative", "delta"])
def test_the_tally_exports_what_the_sdk_would(asked, receiver, temporality):
    pytest.importorskip("opentelemetry.sdk.version", minversion="1.46", reason="the tally needs metric producers")
    provider = asked(EXPORTER_OTLP_ENDPOINT="{}", EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE=temporality)["metrics"]
    histograms = [
        maker.create_histogram(name, "s", "", explicit_bucket_boundaries_advisory=(0.5, 1))
        for name, maker in (("ours", providers.tally_of(provider)), ("theirs", provider.get_meter("test")))
    ]
    for batch in ({"a": (0, 0.5, 0.75), "b": (9,)}, {}, {"a": (1, 2)}):
        for histogram, (job, values) in product(histograms, batch.items()):
            for value in values:
                histogram.record(value, {"job": job})
        provider.force_flush()

    def figures(name):
        return [
            (its["job"], point.count, point.sum, point.min, point.max, *point.bucket_counts, *point.explicit_bounds)
            for point, its in receiver.points(name)
        ]

    assert figures("ours") == figures("theirs") != []
    first, *_, last = [point for point, its in receiver.points("ours") if its["job"] == "a"]
    assert (last.start_time_unix_nano >= first.time_unix_nano) == (temporality == "delta")


def test_each_outcome_of_a_thousand_jobs_has_its_series(asked, receiver):
    provider = asked(EXPORTER_OTLP_METRICS_ENDPOINT="{}/v1/metrics")["metrics"]
    Instruments(provider).runs.update(
        (f"job_{number}", outcome) for number in range(1000) for outcome in (*PRESET_OUTCOMES, Outcome.LOST)
    )
    provider.force_flush()
    assert receiver.latest("cronctl.runs", job="job_999", outcome="lost").as_int == 1


def test_exponential_histograms_are_left_to_the_sdk(asked):
    wanted = {"EXPORTER_OTLP_METRICS_DEFAULT_HISTOGRAM_AGGREGATION": "base2_exponential_bucket_histogram"}
    provider = asked(EXPORTER_OTLP_ENDPOINT="{}", **wanted)["metrics"]
    assert providers.tally_of(provider) is None


def test_a_missing_extra_gives_the_install_line(asked, caplog, monkeypatch):
    monkeypatch.setattr(providers, "find_spec", lambda name: None)
    assert not asked(EXPORTER_OTLP_ENDPOINT="{}")
    assert "pip install" in caplog.text


@pytest.mark.parametrize(
    ("role", "given", "name"),
    [("worker", "", "cronctl-worker"), ("worker", "shop-worker", "shop-worker"), ("api", "shop", "shop")],
)
def test_service_names(asked, role, given, name):
    provider = asked(role, EXPORTER_OTLP_ENDPOINT="{}", SERVICE_NAME=given)["traces"]
    assert provider.resource.attributes["service.name"] == name


def test_utilisation_is_the_time_outside_the_loops_wait(monkeypatch):
    now = [100.0]
    monkeypatch.setattr("cronctl.runtime.telemetry.loop_monitor.monotonic", lambda: now[0])

    selector = selectors.DefaultSelector()

    async def main():
        select, waits = selector.select, [3.0]
        selector.select = lambda timeout: (now.__setitem__(0, now[0] + sum(waits)), waits.clear(), select(timeout))[2]
        watch = LoopMonitor(time.sleep)
        now[0] += 1
        await asyncio.sleep(0)
        mixed = watch.utilisation()
        now[0] += 5
        blocked = watch.utilisation()
        watch.close()
        return mixed, blocked

    with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(selector)) as runner:
        assert runner.run(main()) == (0.25, 1)
