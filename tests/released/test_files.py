"""The files that 0.1.0 wrote or read. See record.py. It wrote inventory.json and cron-jobs.md of a larger project."""

import json
import shutil
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from cronctl.document.content import NOTICE
from cronctl.document.region import Document
from tests.support.applications import invoke
from tests.support.databases import set_clock, sql
from tests.support.operating import GO
from tests.support.released import RELEASED, differences

INVENTORY = RELEASED / "inventory.json"
DOCUMENT = RELEASED / "cron-jobs.md"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_field_that_0_1_0_saved_is_loaded():
    saved = json.loads(INVENTORY.read_text())
    loaded = invoke("inventory", "--inventory", INVENTORY, "--format", "json").json
    assert all(saved.values())
    assert list(differences(saved, loaded)) == []


def test_its_jobs_gain_their_scheduler():
    jobs = invoke("inventory", "--inventory", INVENTORY, "--format", "json").json["jobs"]
    assert {job["name"]: job["scheduler"] for job in jobs} == {
        "sync": "celery",
        "sweep": "cronctl",
        "tidy": "procrastinate",
        "digest": "bullmq",
        "Shop::pay": "cron",
        "Shop::watch": "cron",
        "report": "@nestjs/schedule",
    }


def test_its_reasons_are_still_printed():
    assert "  Shop::watch\n    schedule: `process.env.WATCH`" in invoke("inventory", "--inventory", INVENTORY).out


def test_its_jobs_give_the_document_that_0_1_0_wrote():
    content = invoke("inventory", "--inventory", INVENTORY, "--format", "markdown").out
    assert Document.read(DOCUMENT).holds(f"{NOTICE}\n\n{content}")


def test_a_project_with_every_key_passes_its_checks_and_keeps_its_document(tmp_path):
    shutil.copytree(RELEASED / "shop", tmp_path, dirs_exist_ok=True)
    for line in ("inventory --check", "lint", "inventory --write"):
        result = invoke(*line.split())
        assert result.code == 0, result.out + result.err
    assert Path("jobs.md").read_bytes() == (RELEASED / "shop/jobs.md").read_bytes()
    processes = invoke("role", "check", "--format", "json").json["processes"]
    assert [(each["name"], each["role"], each["replicas"]) for each in processes] == [
        ("api", "api", 3),
        ("worker", "worker", 1),
    ]


def test_what_init_wrote_names_the_database(sqlite, operate, monkeypatch):
    shutil.copy(RELEASED / "init.yaml", "cronctl.yaml")
    monkeypatch.setenv("DATABASE_URL", sqlite.url)
    assert operate(None, "switch", "list", "--format", "json").json["database"] == sqlite.url


def test_the_local_audit_file_is_read_and_added_to(empty_database, operate, environment):
    shutil.copy(RELEASED / "own-list.yaml", "cronctl.yaml")
    sql(empty_database, "CREATE TABLE setting (key text PRIMARY KEY, value text)")
    sql(empty_database, """INSERT INTO setting VALUES ('disabledProcess', '["PayIn"]')""")
    place = empty_database.url.rpartition("@")[2].removeprefix("sqlite:///")
    recorded_place = "/srv/own.db" if empty_database.is_sqlite else "db:5432/test_1"
    written = (RELEASED / "audit.jsonl").read_text().replace(recorded_place, place)
    file = Path(environment["HOME"], ".local/state/cronctl/audit.jsonl")
    file.parent.mkdir(parents=True)
    file.write_text(written)
    [record] = [json.loads(line) for line in written.splitlines() if place in line]
    del record["database"]

    [shown] = operate(empty_database, "audit", "--format", "json").json["records"]
    assert {key: shown[key] for key in record} == record
    for hours, code in (1, 0), (3, 1):  # its review time was in two hours
        set_clock(empty_database, datetime.fromisoformat(record["at"]) + timedelta(hours=hours))
        assert operate(empty_database, "switch", "list", "--check", "--inventory", INVENTORY).code == code
    assert operate(empty_database, "switch", "enable", "PayIn", "--inventory", INVENTORY, *GO).code == 0
    assert file.read_text().startswith(written)
    assert operate(empty_database, "db", "upgrade", "--yes").code == 0
    records = operate(empty_database, "audit", "PayIn", "--format", "json").json["records"]
    assert [each["reason"] for each in records] == ["paying twice", "an incident"]
