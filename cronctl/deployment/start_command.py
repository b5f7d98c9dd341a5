"""What a start command such as `sh -c "CRON_ROLE=worker node main.js"` does to a variable."""

import re
import shlex
from dataclasses import dataclass
from itertools import groupby
from posixpath import basename
from typing import NamedTuple

from cronctl.formats.variables import EnvValue
from cronctl.jobs import Place

SHELLS = {"sh", "bash", "ash", "dash", "zsh"}
ENV_PROGRAMS = {"env", "cross-env"}
HARMLESS_PROGRAMS = {"echo", "printf", "test", "["}  # NAME=value is only text to them
CONTROL_FLOW = {"if", "case", "for", "while", "until", "eval", "{"}
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
COMMENT_LINE = re.compile(r"^\s*#.*", re.MULTILINE)
FALSE_OPERATOR = re.compile(r"\d?>&[\d-]|&(?=>)|\\\n")  # 2>&1, &>log, and a continued line
SCRIPT_OPTION = re.compile(r"-[a-z]*c[a-z]*")  # -c, -ec
OPERATORS = ";&|()\n"
SEQUENTIAL = ("", ";", "&&")


@dataclass(frozen=True)
class StartCommand:
    words: list[str]
    place: Place | None = None
    private: bool = False  # a variable was copied into it, so it may hold a secret

    def passes_on(self, name: str, given: EnvValue | None) -> EnvValue | None:
        """The variable as the application receives it, where the container is `given` it."""
        tracker = _VariableTracker(name, self)
        if not tracker.change.search(" ".join(self.words)):
            return given
        try:
            return tracker.after_program(self.words, given)
        except (DependsOnRun, ValueError):  # shlex raises ValueError for an open quote
            note = "its start command sets it in a way that depends on the run"
            return EnvValue("", self.place, note, unknown=True, private=self.private)


class SimpleCommand(NamedTuple):
    operator: str  # the one that leads to it; empty at the start of a line
    words: list[str]


def split_script(script: str) -> list[SimpleCommand]:
    script = FALSE_OPERATOR.sub(" ", COMMENT_LINE.sub("", script))
    lexer = shlex.shlex(script, posix=True, punctuation_chars=OPERATORS)
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    lexer.commenters = ""
    commands = []
    operator = ""
    for is_operator, tokens in groupby(lexer, _is_operator):
        if is_operator:
            operator = "".join(tokens).replace("\n", "")
        else:
            commands.append(SimpleCommand(operator, list(tokens)))
    return commands


def _is_operator(token: str) -> bool:
    return token != "" and not token.strip(OPERATORS)


class DependsOnRun(Exception):
    """The value depends on what happens when the command runs."""


class _VariableTracker:
    """Follows one variable through a command. Each step takes its current value, and returns the next."""

    def __init__(self, name: str, command: StartCommand) -> None:
        self.name = name
        self.command = command
        escaped = re.escape(name)
        # NAME=..., unset NAME, env -u NAME
        self.change = re.compile(rf"(?<![\w${{]){escaped}=|(?:unset|-u)[ =]?(?:\w+ )*{escaped}\b")

    def assigned(self, value: str) -> EnvValue:
        if "$" in value or "`" in value:  # NAME=$(cat role)
            raise DependsOnRun
        return EnvValue(value, self.command.place, "in its start command", private=self.command.private)

    def unset(self) -> EnvValue:
        return EnvValue(None, self.command.place, "its start command unsets it", private=self.command.private)

    def is_changed_by(self, words: list[str]) -> bool:
        return words[0] not in HARMLESS_PROGRAMS and bool(self.change.search(" ".join(words)))

    def after_program(self, words: list[str], current: EnvValue | None) -> EnvValue | None:
        """Follows an argument list through wrappers such as `tini --`, `env` and `sh -c`."""
        within_env = False  # among the options and assignments of `env`
        for index, (previous, word) in enumerate(zip(["", *words], words, strict=False)):
            if SCRIPT_OPTION.fullmatch(previous) and any(basename(earlier) in SHELLS for earlier in words[:index]):
                return self.after_script(word, current)  # sh -c SCRIPT
            if within_env and word.startswith(f"{self.name}="):  # env NAME=worker app
                current = self.assigned(word.partition("=")[2])
            elif within_env and previous in ("-u", "--unset"):  # env -u NAME app
                if word == self.name:
                    current = self.unset()
            elif self.change.search(word):  # start.sh NAME=worker
                raise DependsOnRun
            elif basename(word) in ENV_PROGRAMS:
                within_env = True
            elif not word.startswith("-") and not ASSIGNMENT.match(word):
                within_env = False
        return current

    def after_script(self, script: str, current: EnvValue | None) -> EnvValue | None:
        """The last command is taken for the application, and those before it for preparation."""
        commands = split_script(script)
        while len(commands) > 1 and commands[-1].operator == "|" and not self.is_changed_by(commands[-1].words):
            commands.pop()  # app | tee log
        if not any(self.is_changed_by(command.words) for command in commands):
            return current
        if any(command.operator not in SEQUENTIAL or command.words[0] in CONTROL_FLOW for command in commands):
            raise DependsOnRun  # test -f a || export NAME=worker; app
        *preparation, application = commands
        for command in preparation:
            current = self.after_preparation(command.words, current)
        words = [word for word in application.words if word != "exec"]
        return self.after_program(["env", *words], current)

    def after_preparation(self, words: list[str], current: EnvValue | None) -> EnvValue | None:
        if words[0] == "unset":
            if self.name in words:
                return self.unset()
            return current
        if words[0] == "export":
            return self.after_program(["env", *filter(ASSIGNMENT.match, words)], current)
        if not self.is_changed_by(words):
            return current
        # `NAME=worker; app` reaches the application only if the variable is already exported.
        is_exported = current and current.value is not None and not current.unknown
        if is_exported and all(map(ASSIGNMENT.match, words)):
            return self.after_program(["env", *words], current)
        raise DependsOnRun
