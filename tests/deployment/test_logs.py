import gzip
import io
import json
import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cronctl.deployment.logs import latest
from cronctl.deployment.logs import lines as log_lines
from cronctl.deployment.logs.read import read_logs
from cronctl.deployment.logs.times import find_time
from cronctl.deployment.processes import NoRole, Process, Replicas
from cronctl.deployment.rules.heartbeats import check_logs
from cronctl.errors import CronctlError
from cronctl.jobs import Inventory, Job, Role

NOW = datetime(2027, 1, 2, 10, 40, tzinfo=UTC)
OK = "CronRole worker: heartbeat, 2 jobs registered, lease ok"
UNUSABLE = (
    "CronRole worker: heartbeat, 2 jobs registered, lease unusable: 3 failure(s) since the last heartbeat, last error: "
)
NEST = "\x1b[32m[Nest] 11586  - \x1b[39m01/02/2027, 10:32:54 AM \x1b[32m    LOG\x1b[39m \x1b[38;5;3m[Cron] "
TIME = "2027-01-02T10:32:54Z"


def beat(writer, role="worker", time="10:35:00", jobs=2):
    return f"{writer}  | 2027-01-02T{time}Z CronRole {role}: heartbeat, {jobs} jobs registered, lease ok"


def boot(writer, role="worker", time="10:30:00", total=3):
    return f"{writer}  | 2027-01-02T{time}Z CronRole {role}: registered 2 of {total} jobs (worker: 1, api: 0, both: 1)"


@pytest.fixture
def read(write, monkeypatch):
    def run(*lines, **files):
        files = files or {"app.log": "\n".join(lines).encode()}
        monkeypatch.chdir(write(files))
        return read_logs(list(files), UTC)

    return run


@pytest.mark.parametrize(
    ("line", "name"),
    [
        (f"{NEST}{OK}\x1b[39m trace_id=1 span_id=2\r", "app"),
        (f"\ufeff\x1b[36mshop-worker-1  | \x1b[0m{NEST}{OK}", "shop-worker-1"),
        (f"[pod/worker-5d9-x2/app] 2027-01-02T11:32:54.000000001+01:00 {NEST}{OK}", "worker-5d9-x2"),
        (f"{TIME} shop_worker.1.x2@node-1    | {OK}", "shop_worker.1.x2"),
        (f"2027-01-02T10:32:54+00:00 app[worker.1]: {OK}", "worker.1"),
        (f"INFO | 2027-01-02 10:32:54,000 cronctl {OK}", "app"),
        (json.dumps({"time": 1798885974000, "hostname": "w1", "error": UNUSABLE, "msg": OK}), "w1"),
        (json.dumps({"log": f"{NEST}{OK}\n", "time": TIME, "kubernetes": {"pod_name": "w-1"}}), "w-1"),
        (json.dumps({"log": json.dumps({"message": OK}), "time": TIME}), "app"),
        (json.dumps({"@timestamp": TIME, "fields": {"@message": OK}, "err": {"time": 1}}), "app"),
        (
            json.dumps({"timestamp": TIME, "host": "n", "textPayload": OK, "resource": {"labels": {"pod_name": "p"}}}),
            "p",
        ),
        ("worker-1  | " + json.dumps({"timestamp": TIME, "hostname": "3f2a", "message": OK}), "worker-1"),
    ],
)
def test_each_form_of_log_gives_the_writer_and_the_time(read, line, name):
    [one] = read("GET /health", "CronRole is mentioned", line)
    assert (one.name, one.report.role, one.report.jobs, one.report.lease_failures) == (name, "worker", 2, None)
    assert (one.at.time, one.place.line) == (datetime.fromisoformat(TIME), 3)


@pytest.mark.parametrize(
    ("text", "time", "assumed"),
    [
        ("01/02/2027, 12:05:00\u202fAM", "2027-01-02T00:05:00+01:00", "Europe/Zurich, with the month first"),
        ("01/02/2027, 1:05:00 PM", "2027-01-02T13:05:00+01:00", "Europe/Zurich, with the month first"),
        ("01.07.2027, 13:05:00", "2027-07-01T13:05:00+02:00", "Europe/Zurich, with the day first"),
        ("2027-01-02 10:00:00", "2027-01-02T10:00:00+01:00", "Europe/Zurich"),
        ("2027-01-02 10:00:00 -0500", "2027-01-02T10:00:00-05:00", None),
    ],
)
def test_a_time_says_what_was_assumed(text, time, assumed):
    logged = find_time(text, ZoneInfo("Europe/Zurich"))
    assert (logged.time.isoformat(), logged.assumed) == (time, assumed)


def test_the_reason_never_decides(read):
    [one] = read(f"{TIME} {UNUSABLE}2030-01-01T00:00:00Z {OK.replace('worker', 'api')}", OK)
    assert (one.report.role, one.report.lease_failures, one.at.time.year) == ("worker", 3, 2027)


def test_stdout_stderr_and_rotated_files_are_one_process(read):
    files = {
        "worker.err.log": f"2027-01-02T10:30:00Z {UNUSABLE}down",
        "worker.out.log": f"2027-01-02T10:20:00Z {OK}",
        "worker.log.1.gz": gzip.compress(f"2027-01-02T10:10:00Z {OK}".encode()),
    }
    [one] = read(**files)
    assert (one.name, one.report.lease_failures) == ("worker", 3)


@pytest.mark.parametrize(
    ("files", "message"),
    [({"a.log": "started"}, "Nothing to check"), ({"a.log.gz": gzip.compress(b"x" * 99)[:-9]}, "not a whole gzip")],
)
def test_a_log_that_says_nothing_does_not_pass(read, files, message):
    with pytest.raises(CronctlError, match=message):
        read(**files)


@given(st.lists(st.sampled_from([b"", b"noise " * 3, b"a CronRole api", b"CronRole CronRole "])), st.integers(1, 40))
def test_where_a_chunk_ends_makes_no_difference(lines, size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(log_lines, "CHUNK", size)
        patch.setattr(log_lines, "BATCH", size)
        batches = log_lines.marked_lines(io.BytesIO(b"\n".join(lines)), lambda size: None)
        found = [pair for batch in batches for pair in zip(*batch, strict=True)]
    assert found == [(number, line + b"\n") for number, line in enumerate(lines, 1) if b"CronRole " in line]


def clock(time):
    return f"{time:%m/%d/%Y}, {time.hour % 12 or 12}:{time:%M:%S %p}"


FORMS = [
    lambda name, time, text: f"{name} | [Nest] 7 - {clock(time)} {text}",
    lambda name, time, text: f"\x1b[36m{name} | \x1b[0m{time:%d.%m.%Y, %H:%M:%S} {text}",
    lambda name, time, text: f"{name} | {time:%Y-%m-%d %H:%M:%S,%f} {text}",
    lambda name, time, text: f"{name} | {text}",
    lambda name, time, text: f"[pod/p/{name}] {time.astimezone(ZONES[time.minute % 3]).isoformat()} {text}",
    lambda name, time, text: json.dumps({"time": int(time.timestamp() * 1000), "hostname": name, "msg": text}),
    lambda name, time, text: json.dumps({"sent": TIME, "time": f"{time:%FT%TZ}", "pod": f"\xe9{name}", "log": text}),
    lambda name, time, text: json.dumps({"sent": TIME, "time": f"{time:%FT%TZ}", "pod": name, "log": text}),
]
ZONES = [UTC, ZoneInfo("Asia/Kolkata"), ZoneInfo("Europe/Zurich")]


@pytest.mark.parametrize("seed", range(3 * len(FORMS)))
def test_a_long_log_gives_what_parsing_every_line_gives(read, monkeypatch, seed):
    chance, form = random.Random(seed), FORMS[seed % len(FORMS)]
    lines = []
    for name in ("123", "a23", "a24", "a24", "web-1"):  # the repeated name is two replicas in one stream
        time = datetime.fromisoformat(TIME) - timedelta(minutes=chance.randrange(4000))
        for _ in range(chance.randrange(250)):
            time += timedelta(seconds=chance.uniform(598, 602))
            others = [OK.replace("worker", "api"), f"{UNUSABLE}down", "CronRole worker: registered 2 of 3 jobs"]
            lines.append(form(name, time, chance.choices([OK, *others], [97, 1, 1, 1])[0]))
    chance.shuffle(lines)
    lines.insert(0, form("a23", datetime.fromisoformat(TIME), OK))
    quickly = read(*lines)
    monkeypatch.setattr(latest, "FEW_LINES", len(lines))
    assert quickly == read(*lines)


SPLIT = [Process("api", Role.API), Process("api-worker", Role.WORKER), Process("spare", Role.API, Replicas(0, 0))]
API, WORKER = beat("shop-api-1", "api"), beat("shop-api-worker-1")
CASES = {
    "healthy": ([API, WORKER], SPLIT, []),
    "twelve minutes": ([beat("w", time="10:28:00")], [], []),
    "older": ([API, beat("w", time="10:27:59")], [], ["heartbeat-stale w"]),
    "booted and then silent": ([boot("w", time="10:00:00")], [], ["heartbeat-stale w"]),
    "one replica is silent": ([beat("w-1"), beat("w-2", time="09:00:00")], [], ["heartbeat-stale w-2"]),
    "two in one log": ([beat("w", time="09:00:00"), beat("w", "api")], [], ["heartbeat-stale w"]),
    "recreated": ([beat("w", "all", "09:00:00"), boot("w"), beat("w")], [], []),
    "future": ([beat("w", time="11:35:00")], [], ["heartbeat-undated w"]),
    "no time": ([OK], [], ["heartbeat-undated app"]),
    "unusable": ([f"{TIME} {UNUSABLE}down"], [], ["lease-unusable app"]),
    "unusable from the boot": ([f"w | 2027-01-02T10:30:00Z {UNUSABLE}down", boot("w")], [], ["lease-unusable w"]),
    "beside a container that boots": (
        [f"[pod/p/jobs] {TIME} {UNUSABLE}down", boot("", "api", "10:39:00").replace("  |", "[pod/p/web]")],
        [],
        ["lease-unusable p"],
    ),
    "recovered": ([f"w | {TIME} {UNUSABLE}down", beat("w")], [], []),
    "job count": ([beat("w", jobs=1)], [], ["job-count-mismatch w"]),
    "job total": ([boot("w", total=4), beat("w")], [], ["job-count-mismatch w"]),
    "missed recreate": (
        [beat("shop-api-1", "all", jobs=3), WORKER],
        SPLIT,
        ["role-mismatch shop-api-1", "all-beside-split shop-api-1", "multiple-workers shop-api-worker-1"],
    ),
    "unnamed, with a role that none has": ([beat("x", "all", jobs=3)], SPLIT, ["role-mismatch x"]),
    "unnamed, with a role that one has": ([beat("x")], SPLIT, []),
    "configured off": ([beat("w")], [Process("w", None, no_role=NoRole.OFF)], ["role-mismatch w"]),
    "configured out of sight": ([beat("w")], [Process("w", None, no_role=NoRole.UNRESOLVED)], []),
    "absent": ([API], SPLIT, ["heartbeat-missing api-worker"]),
}


@pytest.mark.parametrize(("lines", "configured", "expected"), CASES.values(), ids=CASES)
def test_what_runs_is_judged(read, lines, configured, expected):
    jobs = [
        Job(name=one, file="a", line=1, via="@Cron", scope=one, registered=True) for one in ("api", "worker", "both")
    ]
    findings = check_logs(read(*lines), configured, Inventory(jobs=tuple(jobs)), NOW)
    assert [f"{finding.rule} {finding.subject}" for finding in findings] == expected


@pytest.mark.parametrize(("count", "differs"), [(0, False), (1, False), (2, True)])
def test_a_job_that_may_be_registered_counts_either_way(read, count, differs):
    inventory = Inventory(jobs=(Job(name="a", file="a", line=1, via="@Cron"),))
    assert bool(check_logs(read(beat("w", jobs=count)), [], inventory, NOW)) is differs


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([beat("api-1", "api"), beat("api-2", "api")], []),
        ([beat("api-1", "api")], ["error"]),
        ([f"{TIME} {OK.replace('worker', 'api')}"] * 2, ["warning"]),
    ],
)
def test_a_healthy_replica_does_not_hide_a_silent_one(read, lines, expected):
    findings = check_logs(read(*lines), [Process("api", Role.API, Replicas(2, 2))], None, NOW)
    assert [(one.rule, one.severity) for one in findings] == [("heartbeat-missing", level) for level in expected]
