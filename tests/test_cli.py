import re
import subprocess
import sys

import pytest

from cronctl import __version__
from tests.commands.test_parsing import COMMANDS
from tests.support.cli import COMMAND, REPOSITORY


def test_the_version(cronctl):
    assert cronctl("--version").out == f"cronctl {__version__}\n"


@pytest.mark.parametrize(("typed", "offered"), [("cronctl le", "lease"), ("cronctl lease re", "release")])
def test_completion(cronctl, typed, offered):
    words = {"_CRONCTL_COMPLETE": "complete_bash", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert cronctl(env=words).out.split() == [offered]


def test_help_loads_no_heavy_library(cronctl):
    imported = cronctl("--help", env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    assert "typer" in imported
    assert [
        name
        for name in ("sqlalchemy", "psycopg", "alembic", "tree_sitter", "redis", "rich")
        if f" {name}\n" in imported
    ] == []


def test_a_closed_pipe_is_quiet(environment):
    command = [*COMMAND, "inventory", REPOSITORY / "examples/nestjs"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_each_argument_is_spelt_plainly_in_the_usage(cronctl):
    assert "cronctl exec [OPTIONS] NAME -- COMMAND...\n" in cronctl("exec", "--help").out
    assert "cronctl role check [OPTIONS] [FILE...]" in cronctl("role", "check", "--no-such").err


def test_a_configuration_section_is_imported_only_when_it_is_used():
    code = "import sys, cronctl.config; print(*(name for name in sys.modules if name.startswith('cronctl.config.')))"
    assert subprocess.check_output([sys.executable, "-c", code]).split() == []


def test_every_help_page_fits_the_terminal_and_spells_its_options(operate, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    pages = {name: operate(None, *name.split()[1:], "--help").out for name in ("cronctl", "cronctl switch", *COMMANDS)}
    for name, page in pages.items():
        assert page.startswith(f"Usage: {name} ")
        assert max(len(line) for line in page.splitlines() if not line.startswith("Example")) <= 80
        assert name == "cronctl" or f"\n  {name.split()[1]} " in pages["cronctl"]
    assert re.search(r"--yes +Do not ask", pages["cronctl switch disable"])
    assert "--format table|json" in pages["cronctl status"]
