import re
import shlex
import subprocess
import sys

import pytest

from cronctl.config import KEYS
from tests.support.cli import REPOSITORY

PAGES = [REPOSITORY / "README.md", REPOSITORY / "inventory/README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
SHOWN = re.findall(r"```console\n\$ cronctl (.*?)\n(.*?)```", PAGES[0].read_text("utf-8"), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(("arguments", "output"), SHOWN, ids=[arguments for arguments, _ in SHOWN])
def test_the_readme_shows_real_output(cronctl, arguments, output):
    result = cronctl(*shlex.split(arguments), cwd=REPOSITORY)
    assert (result.code, result.out) == (0, output)


def test_the_command_reference_is_current_and_each_command_has_an_example():
    generated = subprocess.check_output([sys.executable, REPOSITORY / ".ci/reference.py"], text=True)
    assert (REPOSITORY / "docs/commands.md").read_text("utf-8") == generated, "Run `make docs`."
    for section in generated.split("\n## ")[1:]:
        assert section.partition("\n")[0] in section.partition("```sh")[2].partition("```")[0]
        assert "| None" not in section, "An option has no help."


def test_every_configuration_key_is_documented():
    documented = re.findall(r"^\| `([a-z]+)` ", (REPOSITORY / "docs/configuration.md").read_text("utf-8"), re.MULTILINE)
    assert documented == KEYS


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
