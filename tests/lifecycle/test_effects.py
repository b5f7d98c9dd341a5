"""No after-commit effect is lost in silence, and none runs twice."""

import signal
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.cli import COMMAND
from tests.support.databases import sql
from tests.support.operating import GO, eventually
from tests.support.tenants import CONFIG, make_orgs

JOBS = """
import os, pathlib, time
from functools import partial
from cronctl import Scope, daily_pass

def mail(id, address):
    if id == 3:
        pathlib.Path("waiting").touch()
        while not os.path.exists("go"):
            time.sleep(0.01)
    if id == int(os.environ.get("BOUNCES", 0)):
        raise ValueError("no such mailbox")
    time.sleep(0.03)
    with open("sent", "a") as sent:
        print(id, file=sent)

@daily_pass("* * * * * *", scope=Scope.WORKER, flag="Mail")
def daily(tenant, day):
    for id in range(1, 6):
        tenant.after_commit(partial(mail, id, "dana@example.org"))
"""
REPLAY = ("lifecycle", "replay", "daily", "--org", "7", *GO)
TODAY = datetime.now(UTC).date()


@pytest.fixture
def start(write, environment, tmp_path):
    """Gives a process that is in the third of its five effects, and stays there until the file `go` exists."""
    started = []

    def run(database, *command, grace=30):
        write({"jobs.py": JOBS, "cronctl.yaml": f"{CONFIG}scheduler: {{grace: {grace}}}"})
        make_orgs(database, (7, "UTC", str(TODAY - timedelta(days=1))))
        variables = environment | {"CRONCTL_DATABASE_URL": database.url, "CRON_ROLE": "worker"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        started.append(subprocess.Popen([*COMMAND, *command], cwd=tmp_path, env=variables, **pipes))
        eventually((tmp_path / "waiting").exists)
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.wait()
        process.stdout.close()


def lost(operate, database):
    findings = operate(database, "status", "--format", "json").json["findings"]
    return [f"{each['message']}; {each['detail']}" for each in findings if each["rule"] == "effects-lost"]


def sent(folder):
    return "".join((folder / "sent").read_text().split())


@pytest.mark.parametrize(("command", "number"), [(REPLAY, signal.SIGINT), (REPLAY, signal.SIGTERM), (["run"], 15)])
def test_a_first_signal_lets_the_effects_finish(start, sqlite, operate, tmp_path, command, number):
    process = start(sqlite, *command)
    assert lost(operate, sqlite) == []
    process.send_signal(number)
    (tmp_path / "go").touch()
    process.wait()
    assert (sent(tmp_path), sql(sqlite, "SELECT * FROM cronctl_effect")) == ("12345", [])


@pytest.mark.parametrize(
    ("engine", "command", "number"),
    [
        ("postgres", REPLAY, signal.SIGKILL),
        ("sqlite", REPLAY, signal.SIGINT),
        ("sqlite", ["run"], signal.SIGKILL),
        ("postgres", ["run"], signal.SIGTERM),
    ],
)
def test_effects_that_are_cut_off_are_an_error_until_dismissed(
    start, operate, tmp_path, request, engine, command, number
):
    database = request.getfixturevalue(engine)
    process = start(database, *command, grace=0.1)
    process.send_signal(number)
    output, _ = process.communicate()
    if number == signal.SIGINT:
        assert "cut off after 2 of 5" in output
        assert [str(TODAY), "1", "-", "2", "1"] in [line.split() for line in output.splitlines()]
    if command == REPLAY and number == signal.SIGKILL:
        sql(database, "UPDATE cronctl_effect SET expires = committed")
    elif number != signal.SIGINT:
        sql(database, "UPDATE cron_lease SET expires = acquired")
    names = "not known to have run: mail(3, ...), mail(4, ...), mail(5, ...)"
    assert lost(operate, database) == [
        f"daily, organisation 7, {TODAY}: 3 of 5 after-commit effects may not have run; {names}"
    ]
    assert operate(database, "lifecycle", "status").code == 1
    assert operate(database, "dismiss", "daily", *GO).code == 0
    assert (lost(operate, database), operate(database, "lifecycle", "status").code) == ([], 0)
    assert (names,) in sql(database, "SELECT before FROM cronctl_audit")
    assert sent(tmp_path) == "12"


def test_a_replay_is_taken_for_dead_once_it_is_silent(start, sqlite, operate):
    start(sqlite, *REPLAY).kill()
    assert "they are under way" in " ".join(operate(sqlite, "status", "--format", "json").json["unknown"])
    assert lost(operate, sqlite) == []
    sql(sqlite, "UPDATE cronctl_effect SET expires = committed")
    assert len(lost(operate, sqlite)) == 1


def test_a_failed_effect_outlasts_later_successes_and_a_switch(start, sqlite, operate, cronctl, environment, tmp_path):
    environment["BOUNCES"] = "4"
    process = start(sqlite, "run", "--once", "daily")
    (tmp_path / "go").touch()
    assert process.wait() == 1
    assert cronctl("run", "--once", "daily", "--db", sqlite.url).code == 0
    assert operate(sqlite, "switch", "disable", "Mail", *GO).code == 0
    (finding,) = lost(operate, sqlite)
    assert "1 of 5 after-commit effects failed" in finding
    assert "mail(4, ...) failed: ValueError: no such mailbox" in finding
    assert sent(tmp_path) == "1235"
