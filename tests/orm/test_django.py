"""Real Django, always in another process: once it is set up, every transaction in a process is the ORM's."""

import json
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from cronctl.db.database import Database
from cronctl.db.schema import upgrade
from tests.support.cli import COMMAND, REPOSITORY

PROJECT = Path(__file__).with_name("project")


@pytest.fixture
def shop(tmp_path, environment, sqlite):
    environment |= {"SHOP_DATABASE": sqlite.url, "CRONCTL_DATABASE_URL": sqlite.url}
    return shutil.copytree(PROJECT, tmp_path / "backend", ignore=shutil.ignore_patterns("checks.py"))


def test_the_orm_inside_runs_days_replays_and_tests(database, postgres_server, environment, tmp_path):
    other = f"sqlite:///{tmp_path}/other.db" if database.is_sqlite else postgres_server.create_database()
    with closing(Database(other, create=True)) as store:
        upgrade(store)
    environment |= {"SHOP_DATABASE": database.url, "OTHER_DATABASE": other, "PYTHONPATH": f"{PROJECT}:{REPOSITORY}"}
    options = ["-c", "/dev/null", "--rootdir", ".", "-p", "no:cacheprovider", "-q", "--tb=short", "--reuse-db"]
    options += ["--timeout", "15"]
    command = [sys.executable, "-m", "pytest", *options, "--ds", "config.settings", "checks.py"]
    done = subprocess.run(command, cwd=PROJECT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_django_is_set_up_by_a_manage_py_above_the_jobs_with_all_that_it_does(shop, cronctl, tmp_path, environment):
    (shop / "cronctl.yaml").rename(tmp_path / "cronctl.yaml")
    manage = shop / "manage.py"
    manage.write_text(
        f"import os; os.environ['SHOP_DATABASE'] = {environment.pop('SHOP_DATABASE')!r}\n" + manage.read_text()
    )
    result = cronctl("run", "--once", "broken")
    assert result.code == 1 and "the bank said no" in result.out


def test_django_is_set_up_by_the_variable_and_bad_settings_are_named(shop, cronctl):
    (shop / "manage.py").unlink()
    good = cronctl("run", "shop.jobs", "--once", "broken", cwd=shop, env={"DJANGO_SETTINGS_MODULE": "config.settings"})
    assert good.code == 1 and "the bank said no" in good.out
    bad = cronctl(
        "run", "--once", "broken", cwd=shop, env={"DJANGO_SETTINGS_MODULE": "config.nope", "CRONCTL_DEBUG": ""}
    )
    assert bad.code == 2 and "Setting Django up failed" in bad.err and "config.nope" in bad.err


def test_a_module_that_sets_django_up_keeps_its_own_settings(shop, cronctl):
    (shop / "config/worker.py").write_text("from config.settings import *\nprint('the settings of the worker')")
    setup = "import os, django\nos.environ.setdefault('DJANGO_SETTINGS_MODULE', 'config.worker')\ndjango.setup()"
    (shop / "config/cron.py").write_text(setup)
    with (shop / "cronctl.yaml").open("a") as config:
        config.write("scheduler: {modules: [config.cron]}")
    assert "the settings of the worker" in cronctl("run", "shop.jobs", "--once", "broken", cwd=shop).out


def test_a_module_of_jobs_that_sets_django_up_keeps_its_own_settings(shop, cronctl):
    (shop / "config/worker.py").write_text("from config.settings import *\nprint('the settings of the worker')")
    setup = "import os, django\nos.environ.setdefault('DJANGO_SETTINGS_MODULE', 'config.worker')\ndjango.setup()\n"
    job = "from cronctl import Scope, job\n@job('0 1 * * *', scope=Scope.WORKER)\ndef other(): pass"
    (shop / "worker.py").write_text(setup + job)
    assert "the settings of the worker" in cronctl("run", "--once", "broken", cwd=shop).out


@pytest.mark.parametrize("level", ["INFO", "ERROR"])
def test_logging_settings_neither_silence_nor_double_the_scheduler_s_lines(shop, environment, level):
    handlers = {"console": {"class": "logging.StreamHandler", "level": level}}
    logging = {"version": 1, "handlers": handlers, "root": {"handlers": ["console"], "level": level}}
    environment |= {"CRON_ROLE": "worker", "SHOP_SETTINGS": json.dumps({"LOGGING": logging})}
    output = ""
    with subprocess.Popen([*COMMAND, "run"], cwd=shop, env=environment, stderr=subprocess.PIPE, text=True) as worker:
        try:
            for line in worker.stderr:
                output += line
                if line.startswith("ValueError") and "heartbeat" in output:
                    break
        finally:
            worker.kill()
    assert (output.count("registered 3 of 3 jobs"), output.count("heartbeat")) == (1, 1)
    assert "Traceback" in output
