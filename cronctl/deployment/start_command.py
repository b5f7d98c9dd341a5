"""What a start command such as `sh -c "CRON_ROLE=worker node main.js"` does to a variable."""

import re
import shlex
from itertools import groupby
from posixpath import basename

from cronctl.deployment.processes import Setting

SHELLS = {"sh", "bash", "ash", "dash", "zsh"}
SETTERS = {"env", "cross-env"}
PRINTERS = {"echo", "printf", "test", "["}
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
REDIRECTION = re.compile(r"\d?>&[\d-]|&(?=>)|\\\n")
SCRIPT_OPTION = re.compile(r"-[a-z]*c[a-z]*")
OPERATORS = ";&|()\n"


class Unclear(Exception):
    """The value depends on what happens when the command runs."""


def after_command(words: list[str], command: Setting, name: str, given: Setting | None) -> Setting | None:
    """The variable as the application receives it, where the container is `given` it and starts with these words."""
    change = re.compile(rf"(?<![\w${{]){re.escape(name)}=|(?:unset|-u)[ =]?(?:\w+ )*{re.escape(name)}\b")
    if not change.search(" ".join(words)):
        return given
    try:
        return _Start(name, command, change).program(words, given)
    except (Unclear, ValueError):
        return command._replace(
            value="", note="its start command sets it in a way that depends on the run", unknown=True
        )


class _Start:
    def __init__(self, name: str, command: Setting, change: re.Pattern[str]) -> None:
        self.name, self.command, self.change = name, command, change

    def set(self, value: str | None) -> Setting:
        if value and ("$" in value or "`" in value):
            raise Unclear
        note = "its start command unsets it" if value is None else "in its start command"
        return Setting(value, self.command.place, note, private=self.command.private)

    def changes(self, words: list[str]) -> bool:
        return bool(words) and words[0] not in PRINTERS and bool(self.change.search(" ".join(words)))

    def program(self, words: list[str], current: Setting | None) -> Setting | None:
        """Follows an argument list through wrappers such as `tini --`, `env` and `sh -c`."""
        setting = False
        for index, word in enumerate(words):
            previous = words[index - 1] if index else ""
            if SCRIPT_OPTION.fullmatch(previous) and any(basename(one) in SHELLS for one in words[:index]):
                return self.script(word, current)
            if setting and word.startswith(f"{self.name}="):
                current = self.set(word.partition("=")[2])
            elif setting and previous in ("-u", "--unset"):
                current = self.set(None) if word == self.name else current
            elif self.change.search(word):
                raise Unclear
            else:
                setting = basename(word) in SETTERS or (setting and bool(word[:1] == "-" or ASSIGNMENT.match(word)))
        return current

    def script(self, text: str, current: Setting | None) -> Setting | None:
        """The last command is taken for the application, and those before it for preparation."""
        commands = _commands(text)
        while len(commands) > 1 and commands[-1][0] == "|" and not self.changes(commands[-1][1]):
            commands.pop()
        if not any(self.changes(words) for _, words in commands):
            return current
        if any(joint not in ("", ";", "&&") for joint, _ in commands) or any(_branches(words) for _, words in commands):
            raise Unclear
        for _, words in commands[:-1]:
            current = self.preparation(words, current)
        return self.program(["env", *(word for word in commands[-1][1] if word != "exec")], current)

    def preparation(self, words: list[str], current: Setting | None) -> Setting | None:
        if words[0] == "unset":
            return self.set(None) if self.name in words else current
        if words[0] == "export":
            return self.program(["env", *(word for word in words if ASSIGNMENT.match(word))], current)
        if not self.changes(words):
            return current
        # A plain assignment reaches the application only if the variable is already exported.
        if all(map(ASSIGNMENT.match, words)) and current and current.value is not None and not current.unknown:
            return self.program(["env", *words], current)
        raise Unclear


def _commands(script: str) -> list[tuple[str, list[str]]]:
    """Each simple command, with the operator that leads to it."""
    lexer = shlex.shlex(REDIRECTION.sub(" ", re.sub(r"(?m)^\s*#.*", "", script)), None, True, OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    commands, joint = [], ""
    for is_operator, tokens in groupby(lexer, lambda token: bool(token) and not token.strip(OPERATORS)):
        if is_operator:
            joint = "".join(tokens).replace("\n", "")
        else:
            commands.append((joint, list(tokens)))
    return commands


def _branches(words: list[str]) -> bool:
    return words[0] in ("if", "case", "for", "while", "until", "eval", "{")
