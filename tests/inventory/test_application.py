"""The reference application as a user meets it: served, checked and toured."""

import json
import shutil
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime
from http.client import HTTPConnection

import pytest

from tests.support.cli import COMMAND, REPOSITORY
from tests.support.databases import sql
from tests.support.operating import eventually
from tests.support.postgres import free_port

SERVE = [sys.executable, "-m", "uvicorn", "inventory.app:app", "--port"]


@pytest.fixture
def start(environment):
    processes = []

    def run(command, database, role):
        variables = environment | {"CRONCTL_DATABASE_URL": database.url, "CRON_ROLE": role}
        processes.append(subprocess.Popen(command, cwd=REPOSITORY, env=variables))
        return processes[-1]

    yield run
    for process in processes:
        process.terminate()
        process.wait()


def get(port, path):
    connection = HTTPConnection("127.0.0.1", port, timeout=120)
    with suppress(ConnectionError):
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, json.load(response)
    return None


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_the_api_serves_what_the_worker_writes(gym, start):
    org, port = gym.add("organizations", timezone="UTC"), free_port()
    for _ in range(2):
        gym.add("payments", org_id=org, amount=40, expires_at=datetime(2999, 1, 1, tzinfo=UTC))
    sql(gym.database, "UPDATE payments SET status = 'completed' WHERE id = 2")
    gym.run("aggregate_balances"), gym.run("observe_payments")
    start([*SERVE, str(port)], gym.database, "api")
    eventually(lambda: get(port, "/version"))
    assert get(port, "/balance") == (200, {"total": 40, "organizations": {"1": 40}})
    assert get(port, "/monitoring")[1]["pending_payments"]["value"] == 1
    assert get(port, "/payments/7/wait")[0] == get(port, "/nothing")[0] == 404

    sql(gym.database, "UPDATE payments SET funds_received = true")
    start([*COMMAND, "run"], gym.database, "worker")
    eventually(lambda: get(port, "/payments/1/wait") == (200, {"status": "completed"}))


def test_the_server_does_not_start_without_a_role(sqlite, start):
    assert start([*SERVE, str(free_port())], sqlite, "").wait(120) != 0


@pytest.mark.parametrize("command", ["lint --strict", "role check --strict", "inventory --check"])
def test_it_passes_cronctls_own_checks(cronctl, command):
    result = cronctl(*command.split(), cwd=REPOSITORY)
    assert result.code == 0, result


def test_it_imports_only_the_public_api():
    for file in (REPOSITORY / "inventory").glob("*.py"):
        assert not [
            line for line in file.read_text().splitlines() if "from cronctl." in line or "import cronctl" in line
        ]


def test_the_tour_starts_afresh_and_ignores_the_shells_database(tmp_path, environment, write):
    shutil.copytree(REPOSITORY / "inventory", tmp_path / "inventory")
    shutil.copy(REPOSITORY / "cronctl.yaml", tmp_path)
    write({".cronctl/demo.db": "left by an earlier tour"})
    variables = environment | {"CRONCTL_DATABASE_URL": f"sqlite:///{tmp_path}/mine.db"}
    tour = [sys.executable, "-m", "inventory.tour"]
    done = subprocess.run(
        tour, cwd=tmp_path, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout
    for shown in ("$ cronctl inventory", "registered 11 of 11", "refused:", "the provider is down", "cash_lapsed"):
        assert shown in done.stdout
    assert "not pinged" not in done.stdout
    assert not (tmp_path / "mine.db").exists()
