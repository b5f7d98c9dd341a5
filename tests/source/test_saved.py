"""Saved inventories. The files in tests/released were written by cronctl 0.1.0, and are never edited."""

import json

import pytest

from cronctl.document.content import NOTICE
from cronctl.document.region import Document
from tests.support.applications import invoke
from tests.support.cli import REPOSITORY

INVENTORY = REPOSITORY / "tests/released/inventory-0.1.0.json"
DOCUMENT = REPOSITORY / "tests/released/cron-jobs-0.1.0.md"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_field_that_0_1_0_saved_is_loaded():
    saved = json.loads(INVENTORY.read_text())
    loaded = invoke("inventory", "--inventory", INVENTORY, "--format", "json").json
    assert loaded["version"] == saved.pop("version")
    for section, items in saved.items():
        assert items, section
        for item, loaded_item in zip(items, loaded[section], strict=True):
            assert {field: loaded_item[field] for field in item} == item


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


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_a_windows_shell_saves_it(write, encoding):
    write({"jobs.json": INVENTORY.read_text().encode(encoding)})
    assert invoke("inventory", "--inventory", "jobs.json").out == invoke("inventory", "--inventory", INVENTORY).out


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is not the output of"),
        ("[]", "it has no `jobs`"),
        ('{"jobs": [{"name": "a"}]}', "missing required field `file`"),
        ('{"version": 2, "jobs": []}', "has version 2"),
    ],
)
def test_what_is_no_inventory_is_refused(write, content, cause):
    write({"jobs.json": content})
    result = invoke("inventory", "--inventory", "jobs.json")
    assert result.code == 2
    assert cause in result.err
