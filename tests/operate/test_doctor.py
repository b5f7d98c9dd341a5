from datetime import UTC, datetime

import pytest

from tests.support import other_schedulers as real
from tests.support.databases import sql
from tests.support.operating import GO, hold, store_list
from tests.support.postgres import PASSWORD

JOBS = ("--inventory", "jobs.json")


def new_user(database, name):
    sql(database, f"""CREATE USER "{name}" PASSWORD '{PASSWORD}'""")
    return database.url.replace("//postgres:", f"//{name}:")


def checks(operate, url, *options):
    result = operate(url, "doctor", "--format", "json", *options)
    assert result.code == (0 if result.json["ok"] else 1)
    return {check["name"]: check for check in result.json["checks"]}


def verdicts(operate, url, *options):
    return {
        name: check["verdict"] for name, check in checks(operate, url, *options).items() if check["verdict"] != "ok"
    }


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_the_grants_that_it_prints_are_enough_to_step_in(application_on_postgres, operate, is_upgraded):
    database = application_on_postgres
    if is_upgraded:
        operate(database, "db", "upgrade", "--yes")
    url = new_user(database, f"On-Call-{is_upgraded}")
    assert "NOT READY" in operate(url, "doctor", *JOBS).out
    sql(database, "\n".join(checks(operate, url, *JOBS)["grants"]["sql"]))
    assert verdicts(operate, url, *JOBS) == ({} if is_upgraded else {"audit": "warning"})
    hold(database, "old", left=-1)
    for verb in ("disable", "enable"):
        assert operate(url, "switch", verb, "PayIn", "--job", "Payouts::send", *JOBS, *GO).code == 0
    assert operate(url, "lease", "release", "old", *GO).code == 0
    assert operate(url, "status", *JOBS).code == 0


def test_its_grants_are_enough_for_lifecycle_days(application_on_postgres, operate, write):
    database = application_on_postgres
    tables = "tenants: {table: Orgs, day: lastDay}, notices: {table: Orgs, column: stage, stages: [null, sent]}"
    write({"cronctl.yaml": f"lifecycle: {{{tables}}}"})
    sql(database, 'CREATE TABLE "Orgs" (id integer, timezone text, "lastDay" date, stage text)')
    sql(database, """INSERT INTO "Orgs" VALUES (1, 'UTC', current_date + 1, 'sent')""")
    url = new_user(database, "for_days")
    sql(database, "\n".join(checks(operate, url)["grants"]["sql"]))
    assert checks(operate, url)["grants"]["verdict"] == "ok"
    for arguments in (["replay", "--org", "1"], ["resend", "1"]):
        result = operate(url, "lifecycle", *arguments, *GO)
        assert result.code == 0, result.err


def test_an_upgrade_prints_all_that_an_operator_needs(empty_postgres, operate):
    printed = [line for line in operate(empty_postgres, "db", "upgrade", "--yes").out.splitlines() if "GRANT" in line]
    url = new_user(empty_postgres, "printed")
    sql(empty_postgres, "\n".join(printed).replace("TO operator", "TO printed"))
    assert verdicts(operate, url) == {"source": "warning"}


def test_a_schema_that_the_user_cannot_see_is_named(application_on_postgres, operate):
    sql(application_on_postgres, "REVOKE ALL ON SCHEMA public FROM PUBLIC")
    url = new_user(application_on_postgres, "outsider")
    assert checks(operate, url)["grants"]["sql"] == ["GRANT USAGE ON SCHEMA public TO outsider;"]


def test_flags_that_could_not_be_switched_are_a_problem(application, operate, write):
    assert verdicts(operate, application, *JOBS) == {"audit": "warning"}
    assert verdicts(operate, application)["flags"] == "problem"
    sql(application, "DELETE FROM setting")
    assert "--create-row" in checks(operate, application, *JOBS)["flags"]["message"]
    store_list(application, "[")
    assert verdicts(operate, application, *JOBS)["flags"] == "problem"
    write({"cronctl.yaml": ""})
    operate(application, "db", "upgrade", "--yes")
    assert verdicts(operate, application, *JOBS) == {"flags": "problem"}


def test_no_database_an_empty_one_and_a_read_only_one_are_problems(empty_postgres, operate):
    assert verdicts(operate, None)["store"] == "problem"
    assert verdicts(operate, empty_postgres)["store"] == "problem"
    read_only = empty_postgres.url + "?options=-cdefault_transaction_read_only%3Don"
    assert verdicts(operate, read_only)["database"] == "problem"


def test_its_grants_are_enough_for_django_celery_beat(request, operate, monkeypatch):
    monkeypatch.setattr("cronctl.backends.django_celery_beat.READ_BACK_SECONDS", 0.01)
    with real.beat_database(request, "postgres") as database:
        sql(database, "INSERT INTO django_celery_beat_intervalschedule (id, every, period) VALUES (1, 60, 'seconds')")
        real.add_beat_row(database, "pay", interval_id=1, date_changed=datetime.now(UTC))
        url = new_user(database, "for_beat")
        sql(database, "\n".join(checks(operate, url)["grants"]["sql"]))
        assert "django-celery-beat" in checks(operate, url)["store"]["message"]
        for command in (("trigger", "pay"), ("switch", "disable", "--job", "pay")):
            assert operate(url, *command, *GO).code == 0


def test_its_grants_are_enough_for_procrastinate(empty_postgres, operate):
    database = real.create_procrastinate_tables(empty_postgres)
    sql(database, "INSERT INTO procrastinate_workers (last_heartbeat) VALUES (now() + '1 h')")
    real.defer_tick(database, "pay", int(datetime.now(UTC).timestamp()), lock="money")
    sql(database, "UPDATE procrastinate_jobs SET status = 'doing', worker_id = 1")
    url = new_user(database, "for_procrastinate")
    sql(database, "\n".join(checks(operate, url)["grants"]["sql"]))
    for verb in ("trigger", "cancel"):
        result = operate(url, verb, "pay", *GO)
        assert result.code == 0, result.err
    sql(database, "UPDATE procrastinate_workers SET last_heartbeat = now() - interval '1 h'")
    result = operate(url, "lease", "release", "money", "--force", "--owner", "run 1", *GO)
    assert result.code == 0, result.err
