import re
import shutil

import pytest

from cronctl.config import load_config
from cronctl.db.connecting import choose_url
from cronctl.errors import CronctlError
from tests.support.applications import invoke, nest
from tests.support.cli import REPOSITORY


def test_it_changes_no_answer_even_with_every_suggestion_taken(write, cronctl):
    folder = write(nest())
    jobs = invoke("inventory", folder, "--format", "json").json["jobs"]
    assert cronctl("init").out.startswith("Wrote cronctl.yaml, for 1 job.")
    assert invoke("inventory", folder, "--format", "json").json["jobs"] == jobs

    write({"cronctl.yaml": re.sub(r"(?m)^# (?=[a-z ])", "", (folder / "cronctl.yaml").read_text())})
    config = load_config(folder)
    assert (config.sources, config.decorators["AppCron"].scope) == (("src",), "1.scope")
    assert invoke("inventory", folder, "--format", "json").json["jobs"] == jobs


def test_the_database_has_no_fallback(tmp_path, monkeypatch):
    monkeypatch.delenv("DATABASE_URL", raising=False)
    invoke("init", tmp_path)
    with pytest.raises(CronctlError, match="DATABASE_URL"):
        assert not load_config(tmp_path).database


def test_sqlite_names_a_file_beside_it_and_creates_none(tmp_path, monkeypatch):
    monkeypatch.delenv("CRONCTL_DATABASE_URL", raising=False)
    invoke("init", tmp_path, "--sqlite")
    assert choose_url(None, load_config(tmp_path)) == f"sqlite:///{tmp_path}/cronctl.db"
    assert [path.name for path in tmp_path.iterdir()] == ["cronctl.yaml"]


def test_it_overwrites_nothing(write):
    folder = write({"cronctl.yaml": "not: [valid"})
    result = invoke("init", folder)
    assert result.code == 1
    assert "already exists" in result.err
    assert (folder / "cronctl.yaml").read_text() == "not: [valid"


def test_it_says_when_it_hides_an_outer_file(write):
    folder = write({"cronctl.yaml": "version: 1", "api/package.json": "{}"})
    assert "no longer applies" in invoke("init", folder / "api").err


def test_what_it_suggests_for_switches_and_deployments_works_once_uncommented(cronctl, tmp_path):
    shutil.copytree(
        REPOSITORY / "examples/nestjs", tmp_path / "app", ignore=shutil.ignore_patterns("cronctl.yaml", "node_modules")
    )
    assert cronctl("init", "app").code == 0
    file = tmp_path / "app/cronctl.yaml"
    file.write_text(re.sub(r"(?m)^# (?=\w+:|  )", "", file.read_text()))
    config = load_config(file)
    assert (config.switches.setting.key, config.deployments["production"].files) == (
        "disabledProcess",
        ("compose.yaml",),
    )
    assert "PayIn" in config.switches.groups["example"]
