"""The command tree, for what must cover every command."""

import typer

from cronctl.cli import app


def command_tree(group=None, prefix=""):
    """Each command by its words, such as "lease list", in the order of --help."""
    group = group or typer.main.get_command(app)
    found = {}
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if hasattr(command, "commands"):
            found |= command_tree(command, f"{prefix}{name} ")
        else:
            found[prefix + name] = command
    return found
