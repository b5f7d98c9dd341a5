import random
import re

import pytest
import typer
from typer.core import TyperCommand

from cronctl.cli import app
from cronctl.commands.parsing import Command

VALUES = ["json", "worker", "3", "-1", "a b", "", "-", "--", "no/such", "é", "JSON"]


def leaves(command, path):
    if not hasattr(command, "commands"):
        return {path: command}
    children = [leaves(command.get_command(None, name), f"{path} {name}") for name in command.list_commands(None)]
    return {name: leaf for child in children for name, leaf in child.items()}


COMMANDS = leaves(typer.main.get_command(app), "cronctl")


def outcome(command, words):
    """The arguments as text, since an older typer makes its paths and enums only at the call; or the refusal."""
    try:
        given = command.make_context("cronctl", list(words)).params
    except Exception as error:
        return type(error), str(error)
    return {
        name: [str(item) for item in value] or "None" if isinstance(value, list | tuple) else str(value)
        for name, value in given.items()
    }


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_line_means_what_typer_alone_makes_of_it(name, monkeypatch):
    command, chance = COMMANDS[name], random.Random(name)
    phrases = [[value] for value in VALUES if value]
    for option in command.params:
        if option.param_type_name == "option":
            phrases += [[option.opts[0]] if option.is_flag else [option.opts[0], value] for value in VALUES[:5]]
    lines = [[word for phrase in chance.choices(phrases, k=chance.randrange(4)) for word in phrase] for _ in range(60)]
    assert isinstance(command, Command)
    with monkeypatch.context() as patch:
        patch.setattr(Command, "parse_args", TyperCommand.parse_args)
        by_typer = [outcome(command, line) for line in lines]
    assert [outcome(command, line) for line in lines] == by_typer


def test_an_ordinary_command_line_loads_no_validator(cronctl, write):
    folder = write({"a.py": ""})
    result = cronctl("inventory", folder, "--format", "json", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = set(re.findall(r"\| +([\w.]+)$", result.err, re.MULTILINE))
    assert result.json["jobs"] == []
    assert "typer" in imported
    assert not imported & {"pydantic", "rich"}
