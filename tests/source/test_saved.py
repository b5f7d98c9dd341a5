"""Saved inventories."""

import pytest

from tests.support.applications import invoke
from tests.support.cli import REPOSITORY

INVENTORY = REPOSITORY / "tests/released/0.1.0/inventory.json"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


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
