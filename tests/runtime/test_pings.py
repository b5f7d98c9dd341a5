import asyncio
import socket
import threading
import time
from types import SimpleNamespace

import pytest

from cronctl import Scheduler, Scope, job
from cronctl.db.outcomes import Outcome
from cronctl.errors import CronctlError
from cronctl.runtime.observer import RunResult
from cronctl.runtime.telemetry import pings
from cronctl.runtime.telemetry.monitor_urls import monitor_urls
from tests.support.databases import sql
from tests.support.operating import eventually
from tests.support.receivers import Receiver

SECRET = "/ping/s3cr3t"


@pytest.fixture
def monitor(monkeypatch, caplog):
    monkeypatch.setattr(pings, "RETRY_DELAYS", (0, 0))
    monkeypatch.setattr(pings, "EXIT_WAIT_SECONDS", 90)
    monkeypatch.setenv("no_proxy", "*")
    with Receiver() as receiver:
        monkeypatch.setenv("HEARTBEAT", receiver.url + SECRET)
        yield receiver
    assert not [record for record in caplog.get_records("call") if "s3cr3t" in str(vars(record))]


@pytest.fixture
def run(sqlite, tmp_path):
    def run(body=lambda run: None, monitor="HEARTBEAT"):
        declared = job("* * * * *", scope=Scope.WORKER, name="payout", monitor=monitor)(lambda run: body(run))
        return asyncio.run(Scheduler([declared], database=sqlite.url, config=tmp_path).run_once("payout")).outcome

    return run


@pytest.mark.parametrize(
    ("body", "outcome", "count"),
    [
        (lambda run: None, "succeeded", 1),
        (lambda run: run.row_failed("declined"), "partial", 0),
        (lambda run: run.hold_back("the bank is closed"), "held_back", 0),
        (lambda run: 1 / 0, "failed", 0),
    ],
)
def test_only_a_run_that_did_its_work_pings(run, monitor, body, outcome, count):
    assert (run(body), monitor.paths) == (outcome, [SECRET] * count)


@pytest.mark.parametrize(
    ("answers", "tries", "warning"),
    [
        ([503, 429], 3, None),
        ([500] * 3, 3, "it answered 500"),
        ([404], 1, "it answered 404"),
        ([b"HTTP/1.0 200 OK\r\n\r\nOK (not found)"], 1, "it knows no such check"),
        ([f"nonsense {SECRET}\r\n".encode()] * 3, 3, "BadStatusLine"),
    ],
)
def test_a_failing_monitor_is_retried_and_named_by_its_variable(run, monitor, caplog, answers, tries, warning):
    monitor.answers = list(answers)
    assert (run(), len(monitor.paths)) == ("succeeded", tries)
    assert caplog.messages == ([f"The monitor in HEARTBEAT was not pinged: {warning}"] if warning else [])


def test_a_dead_monitor_fails_no_job(run, monitor, monkeypatch, caplog):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HEARTBEAT", f"http://127.0.0.1:{refusing.getsockname()[1]}{SECRET}")
        assert run() == "succeeded"
    assert "Connection refused" in caplog.text


def test_a_process_that_exits_between_tries_says_why_the_first_failed(sqlite, tmp_path, monitor, monkeypatch, caplog):
    between_tries = threading.Event()

    def pause(seconds):
        if seconds:
            between_tries.set()
            time.sleep(seconds)

    monkeypatch.setattr(pings, "sleep", pause)
    monkeypatch.setattr(pings, "RETRY_DELAYS", (3600,))
    monkeypatch.setattr(pings, "EXIT_WAIT_SECONDS", 0)
    monitor.answers = [503]
    declared = job("* * * * *", scope=Scope.WORKER, name="payout", monitor="HEARTBEAT")(lambda: None)
    (payout,) = Scheduler([declared], database=sqlite.url, config=tmp_path).jobs()

    async def serve():
        observer = pings.Pings([payout])
        async with observer.serving():
            observer.finished(SimpleNamespace(job=payout), RunResult(Outcome.SUCCEEDED, 0, 0, None, 0))
            assert between_tries.wait(60)

    asyncio.run(serve())
    assert caplog.messages == ["The monitor in HEARTBEAT did not confirm its ping in 0 s: it answered 503"]


@pytest.mark.parametrize("value", ["", "s3cr3t", "file:///s3cr3t", "{url}/s3cr3t x", "http://me:s3cr3t@{host}/"])
def test_a_variable_without_a_url_is_reported_and_stops_nothing(run, monitor, monkeypatch, caplog, value):
    monkeypatch.setenv("HEARTBEAT", value.format(url=monitor.url, host=monitor.url.removeprefix("http://")))
    assert (run(), monitor.paths) == ("succeeded", [])
    assert "its monitor is not pinged" in caplog.text


def test_a_url_in_place_of_the_variable_is_refused_without_repeating_it(run, monitor):
    with pytest.raises(CronctlError, match="name of an environment variable") as refused:
        run(monitor=monitor.url + SECRET)
    assert "s3cr3t" not in str(refused.value)


def test_a_hung_monitor_holds_up_no_job_and_no_other_monitor(monitor, sqlite, monkeypatch, tmp_path):
    monkeypatch.setattr(pings, "TIMEOUT_SECONDS", 600)
    monkeypatch.setattr(pings, "EXIT_WAIT_SECONDS", 0)
    monkeypatch.setenv("CRON_ROLE", "worker")
    jobs = [
        job("* * * * * *", scope=Scope.WORKER, name=name, monitor=name)(lambda: None) for name in ("HEARTBEAT", "B")
    ]
    done = "SELECT 1 FROM cronctl_run WHERE job = 'HEARTBEAT' AND outcome = 'succeeded'"

    async def serve():
        async with Scheduler(jobs, database=sqlite.url, config=tmp_path):
            await asyncio.to_thread(eventually, lambda: monitor.paths and other.paths and len(sql(sqlite, done)) > 1)

    monitor.answering.clear()
    with Receiver() as other:
        monkeypatch.setenv("B", other.url)
        asyncio.run(serve())
    assert monitor.paths == [SECRET]


def test_exec_pings_after_a_success_only(cronctl, monitor, sqlite):
    for program, code in (("false", 1), ("true", 0)):
        arguments = ("exec", "backup", "--monitor", "HEARTBEAT", "--db", sqlite.url, "--", program)
        assert cronctl(*arguments, env={"HEARTBEAT": monitor.url + SECRET}).code == code
    assert eventually(lambda: monitor.paths) == [SECRET]


CHECK = "/ping/5bf66975-d4c7-4bf5-bcc8-b8d8a82ea278"
HC, KEY = "http://hc-ping.com/5bf66975-d4c7-4bf5-bcc8-b8d8a82ea278", "http://hc-ping.com/fqOOd6-F4MMNuCEnzTU01w/backup"
CRONITOR, STACK = "http://cronitor.link/p/key/nightly", "http://uptime.betterstack.com/api/v1/heartbeat/XYZ1234"


@pytest.mark.parametrize(
    ("url", "success", "failure", "start"),
    [
        (HC, HC, f"{HC}/fail", f"{HC}/start"),
        (f"{KEY}?create=1", f"{KEY}?create=1", f"{KEY}/fail?create=1", f"{KEY}/start?create=1"),
        (CRONITOR, *(f"{CRONITOR}?state={state}" for state in ("complete", "fail", "run"))),
        (f"{CRONITOR}?state=ok&env=eu", *(f"{CRONITOR}?env=eu&state={state}" for state in ("complete", "fail", "run"))),
        (
            "http://cronitor.link/d3/complete",
            *(f"http://cronitor.link/d3/{end}" for end in ("complete", "fail", "run")),
        ),
        (STACK, STACK, f"{STACK}/fail", None),
        (f"{HC}#plain", f"{HC}#plain", None, None),
        ("http://kuma/api/push/abc?status=up", "http://kuma/api/push/abc?status=up", None, None),
    ],
)
def test_each_service_has_its_own_urls(url, success, failure, start):
    assert monitor_urls(url)[:3] == (success, failure, start)


@pytest.mark.parametrize(
    ("path", "paths"),
    [
        (CHECK, [f"{CHECK}/start", CHECK, f"{CHECK}/start", f"{CHECK}/fail"]),
        ("/x#cronitor", ["/x?state=run", "/x?state=complete", "/x?state=run", "/x?state=fail"]),
        ("/api/v1/heartbeat/X1", ["/api/v1/heartbeat/X1", "/api/v1/heartbeat/X1/fail"]),
    ],
)
def test_a_known_service_hears_of_starts_and_failures_in_order(run, monitor, monkeypatch, path, paths):
    monkeypatch.setenv("HEARTBEAT", monitor.url + path)
    assert (run(), run(lambda run: 1 / 0), monitor.paths) == ("succeeded", "failed", paths)
