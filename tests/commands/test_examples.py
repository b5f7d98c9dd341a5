import shlex

import pytest
import typer

from cronctl.cli import app

ROOT = typer.main.get_command(app)


def commands(command, path=()):
    yield " ".join(("cronctl", *path)), command
    for name in command.list_commands(None) if hasattr(command, "commands") else ():
        yield from commands(command.get_command(None, name), (*path, name))


COMMANDS = dict(commands(ROOT))


@pytest.mark.parametrize("path", COMMANDS)
def test_each_help_has_an_example_that_its_command_accepts(path):
    words = shlex.split(COMMANDS[path].epilog.removeprefix("Example: ").partition(" > ")[0])
    name, *arguments = words[words.index("cronctl") :]
    while hasattr(COMMANDS[name], "commands"):
        name += f" {arguments.pop(0)}"
    assert name.startswith(path)
    COMMANDS[name].make_context(name, arguments)
