import re
import shlex
import subprocess
import sys

import pytest

from cronctl.config import KEYS
from tests.support.cli import REPOSITORY
from tests.support.commands import command_tree

PAGES = [REPOSITORY / "README.md", REPOSITORY / "inventory/README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
PAGES += sorted(REPOSITORY.glob("examples/*/README.md"))
MANUAL = "\n".join(page.read_text("utf-8") for page in PAGES)
SHOWN = re.findall(r"```console\n(?:\$ cd (\S+)\n)?\$ cronctl (.*?)\n(.*?)```", MANUAL, re.DOTALL)
FENCED = re.compile(r"```(\w*)\n(.*?)```", re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(("folder", "arguments", "output"), SHOWN, ids=[shown[1] for shown in SHOWN])
def test_console_blocks_show_real_output(cronctl, folder, arguments, output):
    result = cronctl(*shlex.split(arguments), cwd=REPOSITORY / folder, env={"COLUMNS": "100"})
    assert (result.code, result.out) == (int("error[" in output), output)


def test_the_command_reference_is_current_and_each_command_has_an_example():
    generated = subprocess.check_output([sys.executable, REPOSITORY / ".ci/reference.py"], text=True)
    assert (REPOSITORY / "docs/commands.md").read_text("utf-8") == generated, "Run `make docs`."
    for section in generated.split("\n## cronctl ")[1:]:
        assert section.partition("\n")[0] in section.partition("```sh")[2].partition("```")[0]


def command_lines(text):
    """The words after `cronctl`, in shell blocks and in inline code."""
    lines = re.findall(r"`(cronctl [^`]+)`", FENCED.sub("", text))
    for language, block in FENCED.findall(text):
        if language == "console":
            lines += re.findall(r"^\$ (.*)", block, re.MULTILINE)
        elif language in ("sh", ""):
            lines += block.splitlines()
    for line in lines:
        for arguments in re.findall(r"(?:^|\s)cronctl ([^|>#]+)", line):
            yield shlex.split(arguments)


def mistake_in(words, tree):
    name = next((name for name in (" ".join(words[:2]), words[0]) if name in tree), None)
    if name is None:
        return None if words == ["--install-completion"] else "no such command"
    options = {spelling: parameter for parameter in tree[name].params for spelling in parameter.opts}
    rest = iter(words[len(name.split()) :])
    arguments = []
    for word in rest:
        if word == "--":
            break
        if not word.startswith("--"):
            arguments.append(word)
        elif word not in options:
            return f"no option {word}"
        elif not options[word].is_flag:
            next(rest, None)
    counts = [parameter.nargs for parameter in tree[name].params if parameter.param_type_name == "argument"]
    if -1 not in counts and len([word for word in arguments if word != "[OPTIONS]"]) > len(counts):
        return "too many arguments"
    return None


def test_every_command_line_has_a_real_command_and_real_options():
    tree = command_tree()
    lines = list(command_lines(MANUAL))
    assert len(lines) > 100
    assert [(words, mistake_in(words, tree)) for words in lines if mistake_in(words, tree)] == []
    wrong = "`cronctl lease free`, `cronctl lint --fix`\n```sh\nA=1 cronctl status now  # why\n```"
    mistakes = [mistake_in(words, tree) for words in command_lines(wrong)]
    assert mistakes == ["no such command", "no option --fix", "too many arguments"]


def test_every_configuration_key_is_documented():
    documented = re.findall(r"^- `([a-z]+)`: ", (REPOSITORY / "docs/configuration.md").read_text("utf-8"), re.MULTILINE)
    assert documented == KEYS


@pytest.mark.parametrize("page", [*PAGES, REPOSITORY / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
