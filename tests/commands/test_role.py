import json
import os
import re
import subprocess
from datetime import UTC, datetime

import pytest

from cronctl.rules import ROLE
from tests.support.cli import COMMAND, REPOSITORY

SPLIT = """
    services:
      api:
        image: shop/api
        environment: {CRON_ROLE: api, PASSWORD: hunter2}
      worker:
        image: shop/api
        environment: {CRON_ROLE: worker}
      db:
        image: postgres
"""
TWO_WORKERS = "services:\n  worker:\n    scale: 2\n"
JOBS = """
    from cronctl import Scope, job

    @job("* * * * *", scope=Scope.WORKER, flag="PayIn")
    def pay(): ...

    @job("* * * * *", scope=Scope.BOTH)
    def refresh(): ...
"""
POD = {"containers": [{"name": "app", "image": "app", "env": [{"name": "CRON_ROLE", "value": "all"}]}]}
MANIFEST = json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, "spec": POD})


def rules(result):
    return [finding["rule"] for finding in result.json["findings"]]


def test_the_table_has_each_process_with_its_jobs_and_source(cronctl, write):
    write({"compose.yaml": SPLIT, "pyproject.toml": "", "jobs.py": JOBS})
    result = cronctl("role", "check")
    assert (result.code, result.err) == (0, "")
    assert result.out.splitlines() == [
        "Checked compose.yaml",
        "PROCESS  ROLE    REPLICAS  JOBS  FROM",
        "api      api     1         1     compose.yaml:4",
        "worker   worker  1         2     compose.yaml:7",
        "Not taken for the application: db.",
        "",
        "RUNS PER TICK  JOBS     WHY",
        "2              refresh  the scope both is meant for each process",
        "1              pay      cronctl gives each tick to one process",
        "",
        "No findings in 2 processes.",
    ]


def test_the_override_loads_by_itself_but_not_beside_a_named_file(cronctl, write):
    root = write({"compose.yaml": SPLIT, "compose.override.yml": TWO_WORKERS, "sub/.keep": ""})
    picked = cronctl("role", "check", "--format", "json", cwd=root / "sub")
    assert (picked.code, rules(picked), picked.json["processes"][1]["replicas"]) == (1, ["multiple-workers"], 2)
    assert "hunter2" not in picked.out + picked.err
    assert cronctl("role", "check", "compose.yaml").code == 0


def test_compose_file_in_dotenv_picks_the_files(cronctl, write):
    write({".env": "COMPOSE_FILE=a.yaml:b.yaml", "a.yaml": SPLIT, "b.yaml": TWO_WORKERS})
    assert cronctl("role", "check", "--format", "json").json["files"] == ["a.yaml", "b.yaml"]


def test_each_deployment_of_the_configuration_is_checked(cronctl, write):
    config = "deployments: {stage: {files: [d/a.yaml]}, prod: {files: [d/a.yaml], scale: {worker: 2}}}"
    root = write({"cronctl.yaml": config, "d/a.yaml": SPLIT})
    result = cronctl("role", "check", cwd=root / "d")
    assert result.code == 1
    assert "Checked stage: a.yaml" in result.out
    assert "in prod, 2 processes can run" in result.out
    assert cronctl("role", "check", "--deployment", "stage").code == 0


@pytest.mark.parametrize(("files", "arguments"), [({}, []), ({"compose.yaml": SPLIT}, ["-"])])
def test_stdin_is_read_when_it_is_named_or_all_there_is(cronctl, write, files, arguments):
    write(files)
    [process] = cronctl("role", "check", *arguments, "--format", "json", stdin=MANIFEST).json["processes"]
    assert (process["name"], process["source"]) == ("pod", "stdin:1")


@pytest.fixture
def with_open_stdin(tmp_path, environment):
    """Checks with a stdin that holds `waiting` and is never closed. Returns the result and what is left unread."""

    def run(waiting):
        reader, writer = os.pipe()
        with open(reader, "rb") as stdin:
            with open(writer, "wb", buffering=0) as pipe:
                pipe.write(waiting)
                options = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True, "timeout": 120}
                done = subprocess.run([*COMMAND, "role", "check"], stdin=stdin, **options)
            return done, stdin.read()

    return run


@pytest.mark.parametrize("waiting", [b"", b"refs/heads/main 3f2a refs/heads/main 9c1d\n"])
def test_an_inherited_stdin_is_left_alone(with_open_stdin, write, waiting):
    write({"compose.yaml": SPLIT})
    done, left = with_open_stdin(waiting)
    assert (done.returncode, done.stdout.splitlines()[0], left) == (0, "Checked compose.yaml", waiting)
    assert "cronctl role check -" in done.stderr


def test_a_silent_stdin_is_nothing_to_check(with_open_stdin):
    done, _ = with_open_stdin(b"")
    assert (done.returncode, "Nothing to check" in done.stderr) == (2, True)


@pytest.mark.parametrize("argument", ["-", "--logs"])
def test_a_closed_stdin_is_nothing_to_check(tmp_path, environment, argument):
    command = ["sh", "-c", '"$@" <&-', "sh", *COMMAND, "role", "check", argument]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (2, "error: Nothing to check: stdin is closed.\n")


def test_a_comment_suppresses_a_finding_in_its_block(cronctl, write):
    comment = "services:\n  # cronctl: ignore[multiple-workers] every job takes a lock\n  worker:\n    scale: 2\n"
    write({"a.yaml": SPLIT, "b.yaml": comment})
    result = cronctl("role", "check", "a.yaml", "b.yaml")
    assert (result.code, result.out.splitlines()[-1]) == (0, "No findings in 2 processes; 1 suppressed.")


def test_files_as_people_save_them_give_the_same_result(cronctl, write):
    compose = "\ufeff# Zürich\r\nservices:\r\n  app:\r\n    image: a\r\n    env_file: é 1.env\r\n"
    write({"my app/compose.yaml": compose.encode(), "my app/é 1.env": "\ufeffCRON_ROLE=all\r\n".encode()})
    result = cronctl("role", "check", "my app", "--format", "json", env={"LC_ALL": "C"})
    assert (result.code, result.json["processes"][0]["source"]) == (0, "my app/é 1.env:1")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Nothing to check"),
        (["-"], "Nothing to check in stdin"),
        (["--logs"], "Nothing to check"),
        (["--logs", "-", "-"], "Nothing to check"),
        (["absent.yaml"], "absent.yaml: No such file"),
        (["a.yaml", "pod.yaml"], "are not one deployment"),
        (["a.yaml", "--env"], "one thing at a time"),
        (["a.yaml", "--scale", "worker"], "--scale takes"),
    ],
)
def test_what_cannot_be_checked_is_exit_2(cronctl, write, arguments, message):
    write({"a.yaml": SPLIT, "pod.yaml": MANIFEST})
    result = cronctl("role", "check", *arguments)
    assert (result.code, message in result.err) == (2, True)


@pytest.mark.parametrize(
    ("options", "env", "expected"),
    [
        ([], {"CRON_ROLE": "api", "DISABLED_PROCESSES": "Typo"}, []),
        (["--source", "."], {"CRON_ROLE": "api", "DISABLED_PROCESSES": "Typo"}, ["unknown-disabled-flag"]),
        ([], {}, ["role-missing"]),
        (["--gate", "CRONS_ENABLED"], {}, []),
        (["--variable", "MODE"], {"MODE": "API"}, ["role-invalid"]),
    ],
)
def test_env_judges_one_process_and_reads_source_only_when_told(cronctl, write, options, env, expected):
    write({"pyproject.toml": "", "jobs.py": JOBS})
    result = cronctl("role", "check", "--env", "--format", "json", *options, env=env)
    assert (result.code, rules(result)) == (int(bool(expected)), expected)


def test_env_loads_no_parser(cronctl):
    result = cronctl("role", "check", "--env", env={"CRON_ROLE": "all", "PYTHONPROFILEIMPORTTIME": "1"})
    imported = set(re.findall(r"\| +([\w.]+)$", result.err, re.MULTILINE))
    assert "cronctl.deployment.check" in imported
    assert not imported & {"yaml", "msgspec", "tree_sitter", "rich", "sqlalchemy"}


def test_logs_on_stdin_show_the_missed_recreate(cronctl, write):
    write({"compose.yaml": SPLIT})
    stamp = f"[Nest] 1  - {datetime.now(UTC):%m/%d/%Y, %I:%M:%S %p}     LOG"
    log = "".join(
        f"{name}-1  | {stamp} CronRole {role}: heartbeat, 1 jobs registered, lease ok\n"
        for name, role in (("api", "all"), ("worker", "worker"))
    )
    result = cronctl("role", "check", "--logs", stdin=log)
    assert result.code == 1
    assert "error[role-mismatch]: api-1 runs as all, and is configured with api" in result.out
    assert "assumed to be UTC, with the month first" in result.err


def test_pods_are_not_compared_with_a_compose_file_that_lies_nearby(cronctl, write):
    write({"compose.yaml": SPLIT})
    log = f"[pod/api-5d9/app] {datetime.now(UTC).isoformat()} CronRole all: heartbeat, 1 jobs registered, lease ok"
    result = cronctl("role", "check", "--logs", stdin=log)
    assert (result.code, "were not compared" in result.err) == (0, True)


def test_a_saved_log_is_judged_at_its_own_time_and_zone(cronctl, write):
    line = "2020-01-02 11:00:00 CronRole worker: heartbeat, 1 jobs registered, lease ok"
    write({"jobs.log": line, "a.yaml": SPLIT})
    arguments = ["role", "check", "a.yaml", "--logs", "jobs.log", "--now", "2020-01-02T11:05Z", "--format", "json"]
    assert rules(cronctl(*arguments)) == []
    assert rules(cronctl(*arguments, "--tz", "Europe/Zurich")) == ["heartbeat-stale"]


def test_show_prints_the_boot_lines(cronctl, write):
    write({"jobs.py": JOBS})
    assert cronctl("role", "show").out.splitlines()[:3] == [
        "CronRole all: registered 2 of 2 jobs (worker: 1, api: 0, both: 1)",
        "CronRole worker: registered 2 of 2 jobs (worker: 1, api: 0, both: 1)",
        "CronRole api: registered 1 of 2 jobs (worker: 0, api: 0, both: 1)",
    ]
    [api] = cronctl("role", "show", "--role", "api", "--format", "json").json["roles"]
    assert (api["registered"], api["total"], api["jobs"]) == (1, 2, ["refresh"])


def test_every_rule_is_documented():
    page = (REPOSITORY / "docs/roles.md").read_text(encoding="utf-8")
    assert [rule.id for rule in ROLE if f"`{rule.id}`" not in page] == []
