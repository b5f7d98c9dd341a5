"""What a command says next fits the application, and no result claims jobs that were not read."""

import subprocess
import sys

import pytest

from tests.support.applications import invoke, nest
from tests.support.databases import sql

PLAIN_NEST = {
    "package.json": '{"dependencies": {"@nestjs/schedule": "^6.0.0"}}',
    "src/bills.ts": "import { Cron } from '@nestjs/schedule';\nclass Bills {\n  @Cron('0 3 * * *') send() {}\n}\n",
}
CELERY = {
    "requirements.txt": "celery\n",
    "tasks.py": "from celery import Celery\napp = Celery()\n"
    "app.conf.beat_schedule = {'send': {'task': 'tasks.send', 'schedule': 60}}\n",
}
UNREAD = {"Report.java": 'class Report {\n  @Scheduled(cron = "0 0 3 * * *")\n  void send() {}\n}\n'}
COMMANDS = ["status", "doctor", "lease list", "switch list", "history", "show send", "trigger send", "run"]


@pytest.mark.parametrize(
    ("files", "fits", "does_not"), [(PLAIN_NEST, "@nestjs/schedule", "RedBeat"), (CELERY, "celery", "BullMQ")]
)
def test_no_team_is_sent_to_another_schedulers_tools(operate, empty_sqlite, write, monkeypatch, files, fits, does_not):
    write(files)
    sql(empty_sqlite, "CREATE TABLE orders (id integer)")
    monkeypatch.setenv("CRON_ROLE", "all")
    monkeypatch.setattr("sys.path", sys.path.copy())
    for command in COMMANDS:
        result = operate(empty_sqlite, *command.split())
        said = result.out + result.err
        said = said.replace("`cronctl db upgrade` creates a shared one", "")  # the audit, which any write fills
        assert fits in said, (command, said)
        assert not [word for word in ("@job", "db upgrade", "record-leases", does_not) if word in said], (command, said)


@pytest.mark.parametrize("command", ["status", "switch disable --job send --reason why --yes"])
def test_a_team_on_redbeat_is_asked_for_its_redis(command, operate, empty_sqlite, write):
    write({"tasks.py": CELERY["tasks.py"] + "app.conf.beat_scheduler = 'redbeat.RedBeatScheduler'\n"})
    sql(empty_sqlite, "CREATE TABLE orders (id integer)")
    for database in (None, empty_sqlite):
        said = operate(database, *command.split()).err
        assert ("--redis" in said, "django" in said, "cron_lease" in said) == (True, False, False), said


def test_an_application_with_flags_is_told_how_to_name_its_list(operate, empty_sqlite, write):
    write(nest())
    sql(empty_sqlite, "CREATE TABLE orders (id integer)")
    said = operate(empty_sqlite, "switch", "list").err
    assert ("switches.setting" in said, "db upgrade" in said) == (True, False)


@pytest.mark.parametrize("command", ["schedule list", "schedule load", "role show", "role check", "diff HEAD"])
def test_a_result_says_when_there_may_be_more_jobs(write, environment, monkeypatch, command):
    monkeypatch.chdir(write(PLAIN_NEST | {"compose.yaml": "services: {web: {build: .}}"}))
    git = "git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm First"
    subprocess.run(git, shell=True, check=True, env=environment)
    assert "There may be more jobs" not in invoke(*command.split()).out
    write(UNREAD)
    result = invoke(*command.split())
    assert (result.code, "There may be more jobs: 1 sign" in result.out) == (0, True), result
    assert [sign["file"] for sign in invoke(*command.split(), "--format", "json").json["passed_over"]] == [*UNREAD]
    if command == "diff HEAD":
        assert result.out.startswith("? unread")
        assert "**Unread**" in invoke("diff", "HEAD", "--format", "markdown").out
