import json
import subprocess
import sys
from dataclasses import asdict, replace
from functools import cache

import pytest
import redis

from cronctl.backends.bullmq import BullMQ
from cronctl.backends.snapshot import FailedJob
from cronctl.backends.target import RedisTarget
from cronctl.errors import CronctlError
from cronctl.operate.drift import find_drift
from cronctl.operate.queues import check_queues
from tests.support.bullmq import PACKAGES, fill, packets_sent, redis_server
from tests.support.npm import node_modules
from tests.support.schedules import job, utc


def declared(name, cron=None, lane="main", **fields):
    return job(cron, name=name, runs_as=(name,), lane=lane, scheduler="bullmq", dialect="bullmq", **fields)


def read_queues(url, prefix, queues):
    return BullMQ(RedisTarget(url, prefix, queues), grace=60).snapshot()


def drift(snapshot, jobs, all_read=True):
    return find_drift(snapshot, jobs, lambda job: job.scheduler == "bullmq", store="Redis", all_read=all_read)


DIGEST = declared("Digest.send", "0 8 1 1 *", timezone="Europe/Zurich")
REPORT = declared("report:eu:1:daily:0", "0 0 0 1 jan *")
RATES = declared("Rates.refresh", every_seconds=90)
COLLECT = declared("Billing.collect", "0 0 1 1 *", "billing")


@pytest.fixture(scope="module")
def filled():
    """Gives the URL of a Redis that this package has filled."""
    with redis_server() as socket:

        @cache
        def url(package, *step):
            fill(socket, package, *step)
            return f"unix://{socket}"

        yield url


@pytest.fixture(params=["bullmq5", "bullmq6"])
def package(request):
    return request.param


@pytest.fixture
def check(filled):
    def findings(package, queues, jobs, all_read=True):
        snapshot = read_queues(filled(package), package, queues.split())
        return [
            f"{one.rule}: {one.message}"
            for one in (*check_queues(snapshot, store="Redis"), *drift(snapshot, jobs, all_read))
        ]

    return findings


@pytest.mark.parametrize(
    ("jobs", "expected"),
    [
        ([DIGEST, COLLECT], []),
        ([replace(DIGEST, lane=None), COLLECT], []),
        ([DIGEST], ["undeclared-schedule: Billing.collect is scheduled on billing"]),
        (
            [DIGEST, replace(COLLECT, runs_as=("Billing.renamed",))],
            ["missing-schedule: Billing.renamed has no schedule on billing", "undeclared-schedule: Billing.collect"],
        ),
        ([replace(DIGEST, cron="0 9 1 1 *"), COLLECT], ["changed-schedule: Digest.send"]),
        ([replace(DIGEST, timezone=None), COLLECT], ["changed-schedule: Digest.send"]),
        ([replace(DIGEST, cron=None, every_seconds=60), COLLECT], ["changed-schedule: Digest.send"]),
        ([replace(DIGEST, timezone=None, unread=("timezone",)), COLLECT], []),
        (
            [DIGEST, replace(COLLECT, lane="main")],
            ["changed-lane: Billing.collect is declared on main, and scheduled on billing"],
        ),
        ([DIGEST, COLLECT, declared("Billing.collect", "0 0 1 1 *")], ["missing-schedule: Billing.collect"]),
        ([DIGEST, COLLECT, declared("Other.job", "* * * * *", "not-checked")], []),
        ([replace(DIGEST, lane=None), COLLECT, declared("New.job", "* * * * *", None)], ["missing-schedule: New.job"]),
        ([DIGEST, COLLECT, declared("Lost.job", "* * * * *", None)], ["unchecked-schedule: Lost.job"]),
        (
            [DIGEST, replace(COLLECT, scheduler="unknown-javascript", dialect=None)],
            ["unchecked-schedule: Billing.collect"],
        ),
        (
            [
                DIGEST,
                COLLECT,
                replace(declared("Local.timer", "* * * * *"), scheduler="unknown-javascript", dialect=None),
            ],
            [],
        ),
        ([replace(DIGEST, cron=None), COLLECT], ["unchecked-schedule: Digest.send"]),
        ([DIGEST, declared("register", "0 0 1 1 *", "billing", unread=("name",))], ["unchecked-schedule: register"]),
        (
            [DIGEST, declared("register", "* * * * *", "billing", unread=("name",))],
            ["unchecked-schedule: register", "undeclared-schedule: Billing.collect"],
        ),
    ],
)
def test_redis_against_the_source(check, package, jobs, expected):
    found = check(package, "main billing", [*jobs, REPORT, RATES])
    assert len(found) == len(expected), found
    assert all(map(str.startswith, found, expected)), found


def test_nothing_is_undeclared_while_a_file_was_not_read(check, package):
    assert check(package, "main", [], all_read=False) == []


def test_a_job_that_moved_to_the_default_lane_and_fires_on_both(check, package):
    found = check(package, "idle busy", [declared("tick", "* * * * *", None)])
    assert found[-1] == "changed-lane: tick is declared once, and scheduled on busy and on idle"


@pytest.mark.parametrize(
    ("queue", "expected"),
    [
        ("idle", ["overdue-schedule: idle has 1 schedule overdue: nothing consumes it"]),
        ("busy", ["overdue-schedule: busy has 1 schedule overdue: its workers are busy or stuck"]),
        ("paused", ["paused-queue: paused is paused, so none of its jobs run"]),
        ("stalled", ["overdue-schedule: tick on stalled has stopped"]),
        ("spent", []),
        ("failing", ["failed-jobs: failing holds 7 failed jobs"]),
        ("misspelt", ["absent-queue: Redis has no queue misspelt"]),
    ],
)
def test_health(check, package, queue, expected):
    assert check(package, queue, [], all_read=False) == expected


def test_repeatable_jobs_are_known_by_name(check):
    jobs = [
        declared("cleanup", "0 0 1 1 *", "legacy"),
        declared("sync", "0 0 1 2 *", "legacy"),
        declared("own-key", lane="legacy", every_seconds=31_536_000),
        declared("limited", lane="legacy", every_seconds=60),
    ]
    assert check("bullmq5", "legacy", jobs) == []


def test_a_changed_pattern_leaves_the_old_repeatable_job_firing(filled):
    snapshot = read_queues(filled("bullmq5"), "bullmq5", ["edited"])
    [finding] = drift(snapshot, [declared("cleanup", "0 0 1 1 *", "edited")])
    assert finding.rule == "undeclared-schedule"
    assert finding.detail.startswith("`0 0 1 6 *` (yearly on 1 Jun at 00:00)")
    assert "queue.remove" in finding.help


def test_no_removal_is_advised_on_the_word_of_a_source_without_bullmq(filled):
    [finding] = drift(read_queues(filled("bullmq6"), "bullmq6", ["billing"]), [])
    assert finding.rule == "undeclared-schedule"
    assert "check --source" in finding.help


def worked_jobs(library):
    """What `work` in bullmq.js declares, less the two that stand for a job that has left the source."""
    each_second = {"cron": "* * * * * *", "lane": "worked"}
    repeatable = [
        declared("digest", **each_second),
        declared("mail:eu", lane="worked", every_seconds=0.5),
        declared("zoned", **each_second, timezone="Asia/Tokyo"),
        declared("utc", **each_second, timezone="UTC"),
        declared("keyed" if library in ("bull", "bullmq5-1") else "own-key", **each_second),
    ]
    schedulers = [declared("by-id", **each_second), declared("by-interval", lane="worked", every_seconds=0.5)]
    if library in ("bull", "bullmq5-1"):
        return repeatable, {"left-behind"}
    if library == "bullmq6":
        return schedulers, {"old-id"}
    return repeatable + schedulers, {"left-behind", "old-id"}


@pytest.mark.parametrize("library", ["bull", "bullmq5-1", "bullmq5-21", "bullmq5", "bullmq6"])
def test_after_a_worker_has_run_them_the_advice_removes_only_what_left_the_source(filled, library):
    url = filled(library, "work")
    jobs, left_behind = worked_jobs(library)

    def findings():
        snapshot = BullMQ(RedisTarget(url, library, ["worked"]), grace=3600).snapshot()
        return [*check_queues(snapshot, store="Redis"), *drift(snapshot, jobs)]

    found = findings()
    assert {(one.rule, one.subject) for one in found} == {("undeclared-schedule", name) for name in left_behind}
    calls = ", ".join(one.help[one.help.index("queue.remove") :] for one in found)
    filled(library, "evaluate", "worked", f"Promise.all([{calls}])")
    assert findings() == []


@pytest.mark.parametrize(
    "other",
    [
        replace(COLLECT, runs_as=("Billing.renamed",)),
        replace(COLLECT, runs_as=("Billing.renamed",), cron="0 0 2 1 *", lane=None),
        replace(COLLECT, lane="main"),
        replace(COLLECT, registered=False),
        replace(COLLECT, scheduler="cron", dialect="npm-cron"),
        replace(COLLECT, scheduler="unknown-javascript", dialect=None, runs_as=("Billing::collect",)),
        declared("register", "* * * * *", "billing", unread=("name",)),
    ],
    ids=["renamed", "renamed-and-changed", "moved", "thought-dead", "other-engine", "unknown-engine", "id-unread"],
)
def test_no_removal_is_advised_while_a_job_in_the_source_may_be_that_schedule(filled, other):
    snapshot = read_queues(filled("bullmq6"), "bullmq6", ["billing"])
    found = drift(snapshot, [DIGEST, other])
    assert {"undeclared-schedule", "changed-lane"} & {one.rule for one in found}
    assert not any("queue.remove" in (one.help or "") for one in found)


def test_no_removal_is_advised_for_a_job_that_was_renamed_and_moved_and_is_not_deployed(filled):
    snapshot = read_queues(filled("bullmq6"), "bullmq6", ["billing", "main"])
    moved = replace(COLLECT, runs_as=("Billing.renamed",), lane="main")
    missing, undeclared = drift(snapshot, [DIGEST, REPORT, RATES, moved])
    assert (missing.rule, undeclared.rule) == ("missing-schedule", "undeclared-schedule")
    assert undeclared.help.startswith("leave it for now")


def test_utc_is_told_from_the_hosts_zone_by_the_next_run(check):
    jobs = [declared(name, "0 0 1 1 *", "tokyo", timezone="UTC") for name in ("utc", "local")]
    [finding] = check("bullmq5", "tokyo", jobs)
    assert finding.startswith("changed-schedule: local")


@pytest.mark.parametrize("library", ["bullmq5", "bull"])
def test_a_repeatable_job_that_stopped_short_of_a_limit_has_not_ended(check, library):
    found = check(library, "legacy-stalled", [], all_read=False)
    assert found == ["overdue-schedule: tick on legacy-stalled has stopped"]


def test_bull_keeps_the_options_in_the_key(check, filled):
    jobs = [
        declared("mail:digest", "0 0 1 1 *", "legacy", timezone="Asia/Tokyo"),
        declared("__default__", lane="legacy", every_seconds=31_536_000),
    ]
    assert check("bull", "legacy", jobs) == []
    assert "__default__" in [stored.name for stored in read_queues(filled("bull"), "bull", ["legacy"]).schedules]
    assert "paused-queue: paused is paused, so none of its jobs run" in check("bull", "paused", [])


@pytest.mark.parametrize("library", ["bullmq5", "bull"])
def test_an_overdue_repeatable_job(check, library):
    [finding] = check(library, "legacy-idle", [], all_read=False)
    assert finding.endswith("nothing consumes it")


def test_it_only_reads_and_in_two_round_trips(filled, package):
    url = filled(package)
    with redis.Redis.from_url(url) as admin:
        admin.execute_command("ACL", "SETUSER", "reader", "on", ">pw", "~*", "+@read", "-keys", "-scan", "+time")
    with packets_sent() as sent:
        snapshot = read_queues(url.replace("//", "//reader:pw@"), package, ["main", "billing", "failing"])
    assert [stored.lane for stored in snapshot.schedules] == ["main", "main", "main", "billing"]
    assert "pw@" not in repr(snapshot)
    assert len([packet for packet in sent if package.encode() in packet]) == 2


def test_check_from_source(cronctl, write, filled, package):
    write(
        {
            "cronctl.yaml": f"queues: {{redis: '${{REDIS_URL}}', prefix: {package}, names: [failing]}}",
            "src/billing.ts": """
                import { Queue } from 'bullmq';
                const billing = new Queue('billing');
                await billing.upsertJobScheduler('Billing.collect', { pattern: '0 0 2 1 *' });
            """,
        }
    )
    result = cronctl("queue", "check", env={"REDIS_URL": filled(package)})
    assert result.code == 1, result.err
    assert (
        "error[changed-schedule]: Billing.collect has another schedule on billing than in the source\n"
        "  src/billing.ts:3\n"
        "  source: `0 0 2 1 *` (yearly on 2 Jan at 00:00)\n"
        "  Redis:  `0 0 1 1 *` (yearly on 1 Jan at 00:00)\n"
    ) in result.out
    assert "charge7: no route to postgres://app:***@db/app \\x1b[2J(7)" in result.out
    assert "charge2" not in result.out


def test_check_passes_on_a_repeatable_job_that_has_run(cronctl, write):
    source = """
        const { Queue, Worker } = require('bullmq');
        const connection = { path: process.argv[2] };
        new Queue('mail', { connection }).add('digest', {}, { repeat: { pattern: '* * * * * *' } });
        new Worker('mail', async () => {}, { connection }).on('completed', () => process.exit());
    """
    folder = write({"jobs.js": source, "package.json": '{"dependencies": {"bullmq": "^5.81.6"}}'})
    (folder / "node_modules").mkdir()
    (folder / "node_modules/bullmq").symlink_to(node_modules("bullmq", PACKAGES) / "bullmq5")
    with redis_server() as socket:
        subprocess.run(["node", folder / "jobs.js", socket], check=True, timeout=60)
        result = cronctl("queue", "check", "--redis", f"unix://{socket}", "--format", "json")
    assert (result.code, result.json["findings"]) == (0, [])
    assert [(one["name"], one["legacy"]) for one in result.json["queues"][0]["schedulers"]] == [("digest", True)]


def test_check_passes_against_a_saved_inventory(cronctl, write, filled, package):
    write({"jobs.json": json.dumps({"jobs": [asdict(one) for one in (DIGEST, REPORT, RATES, COLLECT)]})})
    arguments = ("--inventory", "jobs.json", "--prefix", package, "--format", "json")
    result = cronctl("queue", "check", *arguments, env={"CRONCTL_REDIS_URL": filled(package)})
    assert (result.code, result.json["findings"]) == (0, [])
    assert [queue["name"] for queue in result.json["queues"]] == ["billing", "main"]


def test_a_job_whose_engine_is_not_known_is_not_called_undeclared(cronctl, write, filled):
    write({"jobs.json": json.dumps({"jobs": [asdict(replace(COLLECT, scheduler="unknown-javascript", dialect=None))]})})
    arguments = ("--inventory", "jobs.json", "--prefix", "bullmq6", "--queue", "billing", "--format", "json")
    result = cronctl("queue", "check", "--redis", filled("bullmq6"), *arguments)
    assert (result.code, [finding["rule"] for finding in result.json["findings"]]) == (0, ["unchecked-schedule"])


def test_check_without_source_does_not_pass(cronctl, filled):
    result = cronctl("queue", "check", "--redis", filled("bullmq6"), "--prefix", "bullmq6", "--queue", "main")
    assert result.code == 2
    assert "was not compared with the source" in result.err


def test_list(cronctl, filled, package):
    queues = ("--queue", "main", "--queue", "paused", "--queue", "failing", "--queue", "misspelt")
    out = cronctl("queue", "list", "--redis", filled(package), "--prefix", package, *queues).out
    assert "yearly on 1 Jan at 08:00 Europe/Zurich" in out
    assert "every 90 seconds" in out
    assert "paused: paused, 1 schedule, 0 waiting, 0 active, 0 failed" in out
    assert "misspelt: not in this Redis" in out
    assert "charge7" in out
    assert "hunter2" not in out


def test_the_json_of_list(cronctl, filled):
    queues = ("--queue", "billing", "--queue", "failing", "--format", "json")
    listing = cronctl("queue", "list", "--redis", filled("bullmq5"), "--prefix", "bullmq5", *queues).json
    billing, failing = listing["queues"]
    assert list(listing) == ["redis", "prefix", "now", "queues"]
    assert list(billing) == ["name", "exists", "paused", "waiting", "active", "failed", "schedulers", "failures"]
    assert list(failing["failures"][0]) == ["id", "name", "at", "error"]
    [scheduler] = billing["schedulers"]
    assert scheduler.pop("next").endswith("-01-01T00:00:00+00:00")
    assert scheduler == {
        "key": "Billing.collect",
        "name": "Billing.collect",
        "legacy": False,
        "cron": "0 0 1 1 *",
        "every_seconds": None,
        "timezone": None,
        "state": "scheduled",
    }


@pytest.mark.parametrize("command", ["list", "check"])
def test_it_does_not_wait_for_sqlalchemy_to_load(filled, tmp_path, command):
    arguments = ["queue", command, "--redis", filled("bullmq6"), "--prefix", "bullmq6", "--queue", "failing"]
    python = [sys.executable, "-X", "importtime", "-m", "cronctl"]
    result = subprocess.run([*python, *arguments], cwd=tmp_path, capture_output=True, text=True)
    assert "charge7" in result.stdout
    assert "redis.connection" in result.stderr
    assert "sqlalchemy" not in result.stderr


def test_a_long_error_without_spaces_keeps_its_start():
    error = json.dumps({"code": "card_declined", "body": "x" * 400}, separators=(",", ":"))
    assert FailedJob("1", "charge", utc("2030-01-01"), error).summary == f"{error[:300]} ..."


def test_an_empty_redis_option_does_not_fall_back_on_another_redis(cronctl, tmp_path):
    other = f"unix://{tmp_path}/other.sock"
    result = cronctl("queue", "list", "--queue", "main", "--redis", "", env={"CRONCTL_REDIS_URL": other})
    assert (result.code, result.out) == (2, "")
    assert "--redis is empty" in result.err


def test_no_redis_is_chosen_silently(cronctl):
    result = cronctl("queue", "list", "--queue", "main", env={"REDIS_URL": "unix:///not/this/one"})
    assert (result.code, result.out) == (2, "")
    assert "No Redis is named" in result.err


@pytest.mark.parametrize(
    "url",
    [
        "redis://",
        "redis://:hunter2@",
        "cache:6379",
        "redis://cache/first",
        "redis://:hun#ter2@cache",
        "unix://",
        "unix:///none?family=0",
    ],
)
def test_a_url_that_the_client_would_guess_at_is_refused(url, monkeypatch):
    monkeypatch.setattr(redis.ConnectionPool, "get_connection", lambda *_, **__: pytest.fail("it connected"))
    with pytest.raises(CronctlError, match="The Redis URL should read") as error:
        read_queues(url, "bull", ["main"])
    assert "ter2" not in str(error.value)


def test_a_redis_that_is_not_reached_is_not_an_empty_one(cronctl, tmp_path):
    result = cronctl("queue", "list", "--redis", f"unix://:hunter2@{tmp_path}/none", "--queue", "main")
    assert (result.code, result.out) == (2, "")
    assert "Could not use Redis" in result.err
    assert "hunter2" not in result.err
