"""What `status`, `show` and `switch` make of other schedulers' stores, in states that are set up by hand."""

import json
import os
import pickle
import shlex
from datetime import UTC, datetime, timedelta

import pytest
import redis

from tests.support import bullmq
from tests.support import other_schedulers as real
from tests.support.databases import ENGINES, set_clock, sql
from tests.support.operating import GO, NOON, declared, hold
from tests.support.records import add_job
from tests.support.schedule_files import cronjob

JSON = ("--format", "json")
SETTINGS = """
from celery import Celery
from celery.schedules import crontab
app = Celery()
app.conf.beat_scheduler = "django_celery_beat.schedulers:DatabaseScheduler"
app.conf.beat_schedule = {
    "digest": {"task": "tasks.send", "schedule": crontab(minute=0, hour=7)},
    "payout": {"task": "tasks.pay", "schedule": 60},
}
@app.task
def send(): pass
@app.task
def pay(): pass
"""
APSCHEDULER = """
from apscheduler.jobstores.memory import MemoryJobStore
from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
from apscheduler.schedulers.blocking import BlockingScheduler
def work(): pass
scheduler = BlockingScheduler(jobstores={"default": SQLAlchemyJobStore("sqlite://"), "memory": MemoryJobStore()})
scheduler.add_job(work, "interval", hours=1, id="payout", replace_existing=True)
scheduler.add_job(work, "interval", hours=2, id="new", replace_existing=True)
scheduler.add_job(work, "interval", hours=3, id="cache", jobstore="memory")
scheduler.start()
"""


def found(result):
    return sorted((finding["rule"], finding["subject"]) for finding in result.json["findings"])


def states(result):
    return {job["name"]: job["state"] for scheduler in result.json["schedulers"] for job in scheduler["jobs"]}


def ago(seconds):
    return NOON - timedelta(seconds=seconds)


@pytest.fixture
def beat(request, monkeypatch):
    """At NOON, with an interval of a minute and crontabs for 07:00 and 08:00."""
    monkeypatch.setattr("cronctl.backends.django_celery_beat.READ_BACK_SECONDS", 0.01)
    with real.beat_database(request, getattr(request, "param", "sqlite")) as database:
        set_clock(database, NOON)
        sql(database, "INSERT INTO django_celery_beat_intervalschedule (id, every, period) VALUES (1, 60, 'seconds')")
        columns = "id, minute, hour, day_of_week, day_of_month, month_of_year, timezone"
        for hour in (7, 8):
            values = f"{hour}, '0', '{hour}', '*', '*', '*', 'UTC'"
            sql(database, f"INSERT INTO django_celery_beat_crontabschedule ({columns}) VALUES ({values})")
        yield database


def add_row(database, name, **columns):
    real.add_beat_row(database, name, **{"date_changed": ago(30), "last_run_at": ago(30)} | columns)


@pytest.mark.parametrize("beat", ENGINES, indirect=True)
def test_what_is_overdue_in_beats_table_and_what_is_not(beat, operate):
    add_row(beat, "fresh", interval_id=1)
    add_row(beat, "not written down yet", interval_id=1, last_run_at=ago(260))
    add_row(beat, "stopped", interval_id=1, last_run_at=ago(280))
    add_row(beat, "never sent", crontab_id=7, last_run_at=None, date_changed=ago(6 * 3600))
    add_row(beat, "new", crontab_id=7, last_run_at=None)
    add_row(beat, "starts later", interval_id=1, last_run_at=ago(9999), start_time=ago(-60))
    add_row(beat, "expired", interval_id=1, last_run_at=ago(9999), expires=ago(5))
    add_row(beat, "once", interval_id=1, last_run_at=ago(9999), one_off=True, total_run_count=1)
    add_row(beat, "solar")
    status = operate(beat, "status", *JSON)
    assert found(status) == [("job-overdue", "never sent"), ("job-overdue", "stopped")]
    assert any("up to 3 min late" in finding["help"] for finding in status.json["findings"])
    assert [states(status)[name] for name in ("expired", "once", "solar")] == ["ended", "ended", "unknown"]
    [later] = [job for job in status.json["schedulers"][0]["jobs"] if job["name"] == "starts later"]
    assert datetime.fromisoformat(later["next_run"]) == ago(-60)
    assert any("solar may be overdue" in line for line in status.json["unknown"])


def test_a_pause_that_nobody_recorded_is_not_ok_and_show_says_so(beat, operate, write):
    add_row(beat, "digest", crontab_id=7)
    add_row(beat, "payout", interval_id=1, enabled=False, total_run_count=10)
    add_row(beat, "retired", interval_id=1, enabled=False)
    status = operate(beat, "status", *JSON)
    assert (status.code, found(status)) == (0, [("job-paused", "payout"), ("job-paused", "retired")])
    assert "If it is dead, that shows in 19 h 3 min" in status.json["unknown"][0]

    write({"tasks.py": SETTINGS})
    status = operate(beat, "status", *JSON)
    assert (status.code, found(status)) == (1, [("job-paused", "payout")])
    shown = operate(beat, "show", "pay").out
    assert "paused, after 10 runs" in shown
    assert "db upgrade" not in shown + operate(beat, "switch", "list").out + operate(beat, "lease", "list").out


def test_a_one_off_row_that_was_paused_before_its_time_can_be_resumed(beat, operate):
    insert = "INSERT INTO django_celery_beat_clockedschedule (id, clocked_time) VALUES (:id, :at)"
    sql(beat, insert, id=1, at=f"{ago(-600):%F %T}")
    sql(beat, insert, id=2, at=f"{ago(600):%F %T}")
    add_row(beat, "refund", clocked_id=1, one_off=True, last_run_at=None)
    add_row(beat, "sent", clocked_id=2, one_off=True, last_run_at=None, enabled=False)
    assert operate(beat, "switch", "disable", "--job", "refund", *GO).code == 0
    assert states(operate(beat, "status", *JSON)) == {"refund": "paused", "sent": "ended"}
    assert operate(beat, "switch", "enable", "--job", "refund", *GO).code == 0
    assert states(operate(beat, "status", *JSON))["refund"] == "scheduled"
    assert operate(beat, "switch", "enable", "--job", "sent", *GO).code == 1


def test_a_silent_beat_has_missed_every_tick_that_is_past(beat, operate):
    add_row(beat, "poll", interval_id=1, last_run_at=ago(-19 * 3600 + 300))
    add_row(beat, "digest", crontab_id=7)
    add_row(beat, "later", crontab_id=8)
    set_clock(beat, ago(-19 * 3600 - 60))  # 07:01
    status = operate(beat, "status", *JSON)
    assert states(status) == {"poll": "overdue", "digest": "overdue", "later": "scheduled"}
    [silent] = [finding for finding in status.json["findings"] if finding["rule"] == "scheduler-silent"]
    assert ("2 jobs due" in silent["message"], "pause" in silent["help"]) == (True, True)


def test_a_tick_that_beat_will_make_up_is_not_triggered_too(beat, operate):
    add_row(beat, "missed", crontab_id=7, last_run_at=ago(29 * 3600))
    add_row(beat, "sent", crontab_id=7, last_run_at=ago(5 * 3600))
    add_row(beat, "frequent", interval_id=1, last_run_at=ago(170))
    refused = operate(beat, "trigger", "missed", *GO)
    assert (refused.code, "could run it twice" in refused.err) == (1, True)
    assert [operate(beat, "trigger", name, *GO).code for name in ("sent", "frequent")] == [0, 0]
    assert len(states(operate(beat, "status", *JSON))) == 5
    sql(beat, "UPDATE django_celery_beat_periodictask SET enabled = false WHERE one_off")  # as beat does
    assert sorted(states(operate(beat, "status", *JSON))) == ["frequent", "missed", "sent"]


def test_drift_in_beats_table(beat, operate, write):
    write({"tasks.py": SETTINGS + "app.add_periodic_task(60, pay.s())"})
    add_row(beat, "celery.backend_cleanup", crontab_id=8)
    add_row(beat, "tasks.pay()", task="tasks.pay", interval_id=1)
    add_row(beat, "digest", crontab_id=8)
    add_row(beat, "old-digest", crontab_id=7)
    drift = [("changed-schedule", "digest"), ("missing-schedule", "payout"), ("undeclared-schedule", "old-digest")]
    assert found(operate(beat, "status", *JSON)) == drift
    assert operate(beat, "switch", "disable", "--job", "old-digest", *GO).code == 0
    assert found(operate(beat, "status", *JSON)) == drift[:2]


def test_the_table_that_the_settings_choose_is_compared_though_it_has_none_of_the_jobs(beat, operate, write):
    write({"tasks.py": SETTINGS})
    add_row(beat, "celery.backend_cleanup", crontab_id=7)
    assert found(operate(beat, "status", *JSON)) == [("missing-schedule", "digest"), ("missing-schedule", "payout")]


def test_a_row_that_was_added_in_the_admin_is_no_drift(beat, operate, write):
    write({"tasks.py": SETTINGS})
    for id, name in enumerate(("payout", "added", "edited"), 1):
        add_row(beat, name, id=id, interval_id=1)
    add_row(beat, "digest", id=4, crontab_id=7)
    sql(beat, "INSERT INTO auth_user VALUES (1, '', NULL, true, 'ops', '', '', true, true, '2030-01-01', '')")
    log = (
        "INSERT INTO django_admin_log (object_id, action_flag, content_type_id, user_id, action_time, object_repr,"
        " change_message) SELECT :id, :action, id, 1, '2030-01-01', '', '' FROM django_content_type WHERE model = :of"
    )
    for id, action, model in (("2", 1, "periodictask"), ("3", 2, "periodictask"), ("3", 1, "crontabschedule")):
        sql(beat, log, id=id, action=action, of=model)
    assert found(operate(beat, "status", *JSON)) == [("undeclared-schedule", "edited")]


@pytest.mark.parametrize("beat", ["postgres"], indirect=True)
def test_a_beat_with_only_a_daily_job_is_judged_by_its_last_poll(beat, operate):
    def status_after(silence):
        """The view as PostgreSQL 16 has it, since a real one's time cannot be set."""
        scan = f"clock.now() - interval '{silence}'" if silence else "NULL::timestamptz"
        columns = f"'django_celery_beat_periodictasks'::regclass AS relid, {scan} AS last_idx_scan"
        sql(beat, f"CREATE OR REPLACE VIEW clock.pg_stat_all_tables AS SELECT {columns}")
        status = operate(beat, "status", *JSON)
        return found(status), any("celery beat is alive" in line for line in status.json["unknown"])

    add_row(beat, "digest", crontab_id=7)
    assert status_after("4 s") == ([], False)
    assert status_after("5 min") == status_after(None) == ([], True)
    assert status_after("7 min") == ([("scheduler-silent", "django-celery-beat")], False)


def test_tables_that_the_application_may_not_use_are_not_held_against_it(beat, operate, write):
    write({"tasks.py": SETTINGS.replace("app.conf.beat_scheduler", "unused")})
    status = operate(beat, "status", *JSON)
    assert (status.code, found(status)) == (1, [("nothing-judged", None)])
    assert any("digest, payout fail or are overdue" in line for line in status.json["unknown"])


def test_beats_jobs_beside_cronctls_own(beat, operate):
    assert operate(beat, "db", "upgrade", "--yes").code == 0
    add_row(beat, "payout", interval_id=1)
    add_job(beat, "own")
    assert operate(beat, "switch", "disable", "--job", "payout", "--job", "own", *GO).code == 1
    assert operate(beat, "switch", "disable", "--job", "tasks.payout", "--review-in", "1h", *GO).code == 0
    assert operate(beat, "switch", "disable", "--job", "own", *GO).code == 0
    switches = operate(beat, "switch", "list", *JSON).json["switches"]
    assert [(one["name"], one["stored_in"], one["reason"]) for one in switches] == [
        ("payout", "django-celery-beat", "an incident"),
        ("own", "table", "an incident"),
    ]
    assert operate(beat, "history", "own").code == 0
    set_clock(beat, NOON + timedelta(hours=2))
    assert ("switch-forgotten", "payout") in found(operate(beat, "status", *JSON))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (SETTINGS, "keeps it in a store: the old row stays"),
        (SETTINGS.replace("app.conf.beat_scheduler", "apps"), "If beat uses django-celery-beat's database"),
        (SETTINGS.replace("django_celery_beat.schedulers:Database", "redbeat.RedBeat"), "key"),
        (APSCHEDULER.replace("payout", "digest"), "keeps it in a store: the old row stays"),
    ],
    ids=["chosen", "installed", "redbeat", "apscheduler"],
)
def test_diff_warns_where_a_rename_leaves_a_row(settings, words, operate, write):
    from cronctl.config import Config
    from cronctl.diff import compare
    from cronctl.source.read import read_inventory

    def jobs(source):
        folder = write({"tasks.py": source})
        return read_inventory(folder, Config(folder)).jobs

    [pair] = compare(jobs(settings), jobs(settings.replace('"digest"', '"daily-digest"'))).renamed
    assert (words in pair.consequence, "keeps firing" in pair.consequence) == (True, words != "key")


def test_a_database_with_nothing_to_judge_is_not_ok(sqlite, operate):
    assert found(operate(sqlite, "status", *JSON)) == [("nothing-judged", None)]


def test_status_obeys_strict_in_the_configuration(sqlite, operate, write):
    hold(sqlite, "gone", left=-5)
    assert operate(sqlite, "status").code == 0
    write({"cronctl.yaml": "lint: {strict: true}"})
    assert operate(sqlite, "status").code == 1


def test_show_knows_a_registered_job_without_the_source(sqlite, operate):
    add_job(sqlite, "nightly_report", "0 3 * * *")
    assert "daily at 03:00" in operate(sqlite, "show", "nightly_report").out
    assert "Did you mean nightly_report?" in operate(sqlite, "show", "nightly_reprot").err


def test_a_folder_of_scripts_is_source_and_the_advice_names_the_store(sqlite, operate, write):
    write({"tasks.py": SETTINGS})
    refused = operate(sqlite, "switch", "disable", "--job", "pay", *GO)
    assert (refused.code, "from Django's database" in refused.err) == (1, True)


@pytest.mark.parametrize(
    ("url", "rule"),
    [("unix:///absent", "store-unreachable"), ("redis://[cut", "store-unreachable"), ("${UNSET}", "store-unread")],
)
def test_a_redis_that_fails_is_a_finding_and_does_not_block_the_database(url, rule, beat, operate, write):
    write({"cronctl.yaml": f"queues: {{redis: '{url}'}}"})
    add_row(beat, "payout", interval_id=1)
    assert found(operate(beat, "status", *JSON)) == [(rule, None)]
    assert found(operate(None, "status", "--db", beat.url, *JSON)) == []
    assert operate(beat, "switch", "disable", "payout", *GO).code == 0
    assert operate(None, "status").code == 2


def test_an_empty_redis_is_not_ok(operate):
    with bullmq.redis_server() as socket:
        result = operate(None, "status", "--redis", f"unix://{socket}")
    assert (result.code, "has no RedBeat schedule" in result.err) == (2, True)


def test_what_a_live_redbeat_may_pass_over_does_not_show_its_lock_to_be_dead(operate):
    from celery.schedules import crontab
    from redbeat.schedules import rrule

    now = datetime.now(UTC)
    with bullmq.redis_server() as socket, redis.Redis.from_url(f"unix://{socket}") as client:
        url = f"unix://{socket}"
        client.set("redbeat::lock", "token", ex=1500)

        def status_with(name, schedule):
            """It was last sent two days ago, and a beat that started has lowered its score."""
            real.save_redbeat_entry(url, name, schedule, last_run_at=now - timedelta(days=2))
            meta = json.loads(client.hget(f"redbeat:{name}", "meta")) | {"total_run_count": 1}
            client.hset(f"redbeat:{name}", "meta", json.dumps(meta))
            client.zadd("redbeat::schedule", {f"redbeat:{name}": now.timestamp() - 3600})
            return operate(None, "status", "--redis", url, *JSON)

        assert states(status_with("yearly", rrule("YEARLY"))) == {"yearly": "unknown"}
        dead = ("lock-dead", "redbeat::lock")
        assert dead not in found(status_with("nightly", crontab(minute=0, hour=2)))
        assert dead in found(status_with("minutely", crontab()))


def test_a_redbeat_that_waits_for_a_dead_ones_lock_is_no_recovery(operate):
    now = datetime.now(UTC)
    with bullmq.redis_server() as socket, redis.Redis.from_url(f"unix://{socket}") as client:
        url = f"unix://{socket}"
        client.set("redbeat::lock", "token", ex=1500)

        def last_sent(name, seconds):
            real.save_redbeat_entry(url, name, 60, last_run_at=now - timedelta(seconds=seconds))
            meta = json.loads(client.hget(f"redbeat:{name}", "meta")) | {"total_run_count": 1}
            client.hset(f"redbeat:{name}", "meta", json.dumps(meta))

        last_sent("pay", 600)
        client.zadd("redbeat::schedule", {"redbeat:pay": int(now.timestamp())})  # as a beat that starts does
        status = operate(None, "status", "--redis", url, *JSON)
        assert found(status) == [("job-overdue", "pay"), ("scheduler-silent", "RedBeat")]
        assert "celery -A APP call tasks.pay" in operate(None, "trigger", "pay", "--redis", url, *GO).err
        last_sent("poll", 5)  # so beat is alive, and `pay` was only just resumed
        assert found(operate(None, "status", "--redis", url, *JSON)) == []


def test_a_queue_of_an_unknown_version_is_not_paused(operate):
    with bullmq.redis_server() as socket:
        bullmq.fill(socket, "bull", "evaluate", "main", "queue.add({})")
        where = ("--redis", f"unix://{socket}", "--prefix", "bull", *GO)
        assert "whose pause cronctl does not know" in operate(None, "switch", "disable", "--queue", "main", *where).err
        assert "Nothing is under" in operate(None, "switch", "disable", "--queue", "mian", *where).err


@pytest.mark.parametrize(("version", "days"), [("bullmq:5.58.0", 7), ("bullmq:6.0.0", 1)])
def test_a_stored_pattern_is_read_as_its_queues_version_reads_it(version, days, operate):
    """In 5 it means each Monday, and in 6 each day. A failure counts only if the next run follows on it."""
    monday = datetime(2035, 1, 1, 9, tzinfo=UTC)
    failed, following = (int((monday + timedelta(days=after)).timestamp() * 1000) for after in (0, days))
    with bullmq.redis_server() as socket, redis.Redis.from_url(f"unix://{socket}") as client:
        client.hset("bull:main:meta", "version", version)
        client.hset("bull:main:repeat:pay", mapping={"name": "pay", "pattern": "0 9 */1 * 1", "tz": "UTC"})
        client.zadd("bull:main:repeat", {"pay": following})
        client.zadd("bull:main:failed", {f"repeat:pay:{failed}": failed})
        where = ("--redis", f"unix://{socket}", "--queue", "main")
        assert states(operate(None, "status", *where, *JSON)) == {"pay": "failing"}
        assert ("daily" in operate(None, "queue", "list", *where).out) == (days == 1)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_apschedulers_pickles_are_read_and_never_run(empty_sqlite, operate, tmp_path):
    triggers = {
        "0,30 9-17/2 last 1-3 *": {"minute": "0,30", "hour": "9-17/2", "day": "last", "month": "jan-mar"},
        "*/15 * * * * *": {"second": "*/15"},
        None: {"day": "2nd fri"},
    }
    with real.apscheduler_on(empty_sqlite, "Asia/Tokyo") as scheduler:
        for cron, fields in triggers.items():
            scheduler.add_job("builtins:print", "cron", [Trap(str(tmp_path / "ran"))], id=str(cron), **fields)
        rows = "INSERT INTO apscheduler_jobs VALUES (:id, 4e9, :state)"
        sql(empty_sqlite, rows, id="trap", state=pickle.dumps(Trap(str(tmp_path / "ran"))))
        sql(empty_sqlite, rows, id="cut", state=b"\x80\x05")
    [scheduler] = operate(empty_sqlite, "status", *JSON).json["schedulers"]
    assert {job["name"]: job["cron"] for job in scheduler["jobs"]} == {
        **{str(cron): cron for cron in triggers},
        "trap": None,
        "cut": None,
    }
    assert not (tmp_path / "ran").exists()


def test_a_job_in_apschedulers_memory_is_not_missed_in_its_table(empty_sqlite, operate, write):
    write({"tasks.py": APSCHEDULER})
    with real.apscheduler_on(empty_sqlite) as scheduler:
        scheduler.add_job("time:time", "interval", hours=1, id="payout")
    status = operate(empty_sqlite, "status", *JSON)
    assert found(status) == [("missing-schedule", "new")]
    assert any("whether cache fail" in line for line in status.json["unknown"])


@pytest.fixture
def procrastinate(empty_postgres):
    database = real.create_procrastinate_tables(empty_postgres)
    sql(database, "INSERT INTO procrastinate_workers (last_heartbeat) VALUES (:at)", at=NOON)
    set_clock(database, NOON)
    return database


def test_procrastinate_is_judged_by_the_sources_schedules(procrastinate, operate, write):
    ticks = {"fine": 60, "stopped": 180, "removed": 9999 * 60, "rescheduled": 7200, "waiting": 60}
    for name, age in ticks.items():
        real.defer_tick(procrastinate, name, int(ago(age).timestamp()))
    sql(procrastinate, "DELETE FROM procrastinate_jobs WHERE task_name != 'waiting'")
    sql(procrastinate, "UPDATE procrastinate_events SET at = :at", at=ago(301))
    crons = {"rescheduled": "5 * * * *", "monthly": "0 0 2 * *"} | dict.fromkeys(("fine", "stopped", "waiting", "new"))
    jobs = [
        declared(name, dialect="procrastinate", scheduler="procrastinate", cron=cron or "* * * * *")
        for name, cron in crons.items()
    ]
    write({"jobs.json": json.dumps({"jobs": jobs})})
    status = operate(procrastinate, "status", "--inventory", "jobs.json", *JSON)
    assert found(status) == [("job-overdue", "stopped"), ("job-overdue", "waiting"), ("missing-schedule", "new")]
    assert (states(status)["removed"], states(status)["rescheduled"]) == ("ended", "unknown")
    assert any("monthly is deployed" in line for line in status.json["unknown"])
    for unlisted in ({"unread": ["name"]}, {"stands_for_many": True}):  # `removed` may be that job
        write({"jobs.json": json.dumps({"jobs": [*jobs, jobs[0] | unlisted]})})
        assert states(operate(procrastinate, "status", "--inventory", "jobs.json", *JSON))["removed"] == "unknown"
    assert "its last job was deleted" in operate(procrastinate, "trigger", "fine", *GO).err


@pytest.mark.parametrize(
    ("meanwhile", "code", "status"),
    [
        ("SELECT 1", 0, "failed"),
        ("UPDATE procrastinate_workers SET last_heartbeat = now()", 1, "doing"),
        ("SELECT procrastinate_finish_job_v1(1, 'succeeded', false)", 0, "succeeded"),
    ],
)
def test_a_worker_that_comes_back_after_the_preview_keeps_its_lock(meanwhile, code, status, procrastinate, operate):
    real.defer_tick(procrastinate, "pay", int(NOON.timestamp()), lock="money")
    sql(procrastinate, "UPDATE procrastinate_jobs SET status = 'doing', worker_id = 1")
    set_clock(procrastinate, ago(-31))
    assert [lock["state"] for lock in operate(procrastinate, "lease", "list", *JSON).json["locks"]] == ["stale"]
    for unforced in ((), ("--force",), ("--force", "--owner", "run 2")):
        assert operate(procrastinate, "lease", "release", "money", *unforced, *GO).code == 1
    typed = [lambda: sql(procrastinate, meanwhile), "y"]
    forced = ("--force", "--owner", "run 1", "--reason", "dead")
    assert operate(procrastinate, "lease", "release", "money", *forced, typed=typed).code == code
    assert sql(procrastinate, "SELECT status::text FROM procrastinate_jobs") == [(status,)]


def test_tables_without_a_grant_are_named(procrastinate, postgres_server, operate):
    from tests.support.postgres import PASSWORD

    user = f"ops_{procrastinate.url.rpartition('/')[2]}"
    sql(procrastinate, f"CREATE USER {user} PASSWORD '{PASSWORD}'")
    result = operate(procrastinate.url.replace("//postgres:", f"//{user}:"), "status")
    assert (result.code, "lacks a grant: SELECT on procrastinate_periodic_defers" in result.err) == (2, True)


@pytest.fixture
def cluster(operate, tmp_path):
    """Runs a command on the objects as they are by then, that many seconds after their last tick."""
    objects = real.kubernetes_objects()
    tick = datetime.fromisoformat(objects["payout"]["status"]["lastScheduleTime"]).timestamp()

    def run(*arguments, after=10, encoding="utf-8"):
        file = tmp_path / "objects.json"
        file.write_text(json.dumps({"kind": "List", "items": list(objects.values())}), encoding)
        os.utime(file, (tick + after, tick + after))
        return operate(None, *arguments, "--kubernetes", file)

    run.objects = objects
    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_cronjobs(cluster, encoding):
    status = cluster("status", *JSON, encoding=encoding)
    assert found(status) == [("job-failing", "broken"), ("job-paused", "nightly")]
    assert states(status) == {"broken": "failing", "nightly": "paused", "payout": "scheduled"}
    assert ("scheduler-silent", "Kubernetes") in found(cluster("status", *JSON, after=121))
    [run] = cluster("history", "broken", *JSON).json["runs"]
    assert (run["outcome"], "backoff limit" in run["error"]) == ("failed", True)


def test_cronjobs_are_held_against_their_manifests(cluster, write):
    def manifest(name, **options):
        spec = cluster.objects[name]["spec"]
        zone = f"timeZone: {spec['timeZone']}" if "timeZone" in spec else ""
        return cronjob(spec["schedule"], name=name, spec=zone, **options)

    source = write(
        {
            "app/payout.yaml": manifest("payout", command="[cronctl, exec, pay, --, ./pay]"),
            "app/broken.yaml": manifest("broken"),
            "app/nightly.yaml": cronjob("1 2 3 4 *", name="nightly"),
        }
    )
    findings = found(cluster("status", "--source", source / "app", *JSON))
    assert [finding for finding in findings if "schedule" in finding[0]] == [("changed-schedule", "nightly")]


def test_a_cronjobs_failure_before_its_last_success_is_over(cluster):
    cluster.objects["broken"]["status"]["lastSuccessfulTime"] = "2040-01-01T00:00:00Z"
    assert states(cluster("status", *JSON))["broken"] == "scheduled"


@pytest.mark.parametrize(
    ("spec", "after", "state"),
    [
        ({"concurrencyPolicy": "Forbid"}, 3000, "running"),
        ({"concurrencyPolicy": "Forbid"}, 4000, "overdue"),
        ({"concurrencyPolicy": "Allow"}, 3000, "overdue"),
        ({"schedule": "@every 1h30m"}, 5000, "scheduled"),
        ({"schedule": "@every 1h30m"}, 6000, "overdue"),
        ({"schedule": "52 15 * * *", "timeZone": "Europe/Zurich"}, 80_000, "scheduled"),
        ({"schedule": "52 15 * * *"}, 80_000, "unknown"),  # its controller is not in UTC
    ],
)
def test_when_a_cronjob_is_overdue(spec, after, state, cluster):
    cluster.objects["payout"]["spec"] |= spec
    cluster.objects["payout"]["status"]["active"] = [{"name": "payout-1"}]
    assert states(cluster("status", *JSON, after=after))["payout"] == state


@pytest.mark.parametrize(
    ("ages", "last_success", "state", "outcome"),
    [
        ([0], 50, "running", "succeeded"),
        ([0], 7200, "running", None),  # as `Replace` leaves it
        ([120, 60, 0], 150, "running", None),
        ([3660, 60, 0], 3700, "failing", "running"),
        ([3660, 0], 50, "running", "succeeded"),
    ],
)
def test_cronjobs_whose_jobs_never_end_have_not_succeeded(ages, last_success, state, outcome, cluster):
    status = cluster.objects["payout"]["status"]
    tick = datetime.fromisoformat(status["lastScheduleTime"])
    status["lastSuccessfulTime"] = (tick - timedelta(seconds=last_success)).isoformat()
    job = cluster.objects.pop("payout-29984572")
    for age in ages:
        began = (tick - timedelta(seconds=age)).isoformat()
        cluster.objects[age] = job | {"metadata": job["metadata"] | {"creationTimestamp": began}, "status": {}}
    result = cluster("status", *JSON)
    [payout] = [job for job in result.json["schedulers"][0]["jobs"] if job["name"] == "payout"]
    assert (payout["state"], payout["last_outcome"]) == (state, outcome)
    assert any("may be hung" in line for line in result.json["unknown"]) == (max(ages) > 300)
    assert any("last run of payout" in line for line in result.json["unknown"]) == (outcome is None)


def test_another_clusters_overlay_and_an_operators_cronjob_are_no_drift(cluster, write):
    backup = cluster.objects["backup"] = real.kubernetes_objects()["payout"]
    backup["metadata"] |= {"name": "backup", "uid": "backup", "ownerReferences": [{"kind": "PostgresCluster"}]}
    manifests = {f"app/base/{name}.yaml": cronjob("* * * * *", name=name) for name in ("payout", "broken")}
    source = write(manifests | {"app/staging/payout.yaml": cronjob("0 3 * * *", name="payout")})
    findings = found(cluster("status", "--source", source / "app", *JSON))
    assert findings == [("job-failing", "broken")]


def test_a_cronjob_that_a_chart_may_declare_is_not_to_be_deleted(cluster, write):
    source = write({"app/payout.yaml": cronjob("* * * * *", name="payout")}) / "app"
    assert ("undeclared-schedule", "broken") in found(cluster("status", "--source", source, *JSON))
    write({"app/templates/job.yaml": "{{- if .Values.on }}\n" + cronjob("{{ .Values.cron }}") + "{{- end }}"})
    status = cluster("status", "--source", source, *JSON)
    assert found(status) == [("job-failing", "broken")]
    assert any("templates/job.yaml could not be read" in line for line in status.json["unknown"])


def test_a_cronjob_in_two_namespaces_must_be_named_in_full(cluster):
    twin = cluster.objects["twin"] = real.kubernetes_objects()["payout"]
    twin["metadata"] |= {"namespace": "staging", "uid": "twin"}
    assert "kubectl" not in cluster("switch", "disable", "--job", "payout", *GO).err
    refused = cluster("switch", "disable", "--job", "staging/payout", *GO)
    assert (refused.code, "kubectl --namespace staging patch cronjob payout " in refused.err) == (1, True)


@pytest.mark.parametrize(("action", "compared"), [("disable", ["uid"]), ("enable", ["uid", "generation"])])
def test_the_kubectl_line_compares_before_it_sets(action, compared, cluster):
    """benchmarks/kubernetes.py holds these lines against a real API server."""
    [line] = [line for line in cluster("switch", action, "--job", "nightly", *GO).err.splitlines() if "patch" in line]
    *tests, write = json.loads(shlex.split(line)[-1])
    metadata = cluster.objects["nightly"]["metadata"]
    assert tests == [{"op": "test", "path": f"/metadata/{key}", "value": metadata[key]} for key in compared]
    assert write == {"op": "add", "path": "/spec/suspend", "value": action == "disable"}


@pytest.mark.parametrize("text", ["", "[]", "kind: List", '{"kind": "List", "items": [{"kind": "CronJob"}]}'])
def test_what_kubectl_did_not_print_is_refused(text, operate, write):
    write({"objects.json": text})
    result = operate(None, "status", "--kubernetes", "objects.json")
    assert (result.code, "is not what `kubectl get" in result.err) == (2, True)


def test_stdin_cannot_be_watched(operate):
    result = operate(None, "status", "--watch", "--kubernetes", "-")
    assert (result.code, "cannot read stdin again" in result.err) == (2, True)


def test_a_namespace_without_cronjobs_is_not_ok(cluster):
    cluster.objects.clear()
    assert found(cluster("status", *JSON)) == [("nothing-judged", None)]
