"""The commands that a shell script runs, as far as its variables and arguments tell."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import groupby

from cronctl.deployment.launch.command import ASSIGNMENT, UNKNOWN, CommandLine

HERE_DOCUMENT = re.compile(r"""<<-?\s*["']?(\w+)["']?.*?\n\s*\1\b""", re.DOTALL)
SUBSTITUTION = re.compile(r"\$\((?:[^()]|\([^()]*\))*\)|`[^`]*`")
TRAILING_COMMENT = re.compile(r"""(?m)^((?:[^#"'\n]|"[^"\n]*"|'[^'\n]*')*\s)#.*""")
FUNCTION = re.compile(r"(?m)^\s*(?:function\s+[\w-]+\s*(?:\(\))?|[\w-]+\s*\(\))\s*\{")
CASE_ITEM = re.compile(r"""(?m)^\s*(["'\w*|. -]+)\)""")  # worker|beat)
COMMENT_LINE = re.compile(r"(?m)^\s*#.*")
FALSE_OPERATOR = re.compile(r"\d?>&[\d-]|&(?=>)|\\\n")  # 2>&1, &>log, and a continued line
OPERATORS = ";&|()\n"
ALL_ARGUMENTS = ("$@", "${@}", "$*")
TESTS = ("[", "[[", "test")
NO_PROGRAM = ("echo", "printf", "set", "source", ".", "wait", "trap", "true", "exit", *TESTS)


def _split_script(script: str) -> list[tuple[str, list[str]]]:
    """Each command's words, after the operator that leads to it, which is empty at the start of a line."""
    script = FALSE_OPERATOR.sub(" ", COMMENT_LINE.sub("", script))
    lexer = shlex.shlex(script, posix=True, punctuation_chars=OPERATORS)
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    lexer.commenters = ""
    commands = []
    operator = ""
    for is_operator, tokens in groupby(lexer, lambda token: token != "" and not token.strip(OPERATORS)):
        if is_operator:
            operator = "".join(tokens).replace("\n", "")
        else:
            commands.append((operator, list(tokens)))
    return commands


@dataclass
class _Branch:
    """None is "perhaps" in both fields."""

    runs: bool | None
    one_has_run: bool | None = False
    subject: str = ""  # of a `case`

    def enter(self, holds: bool | None) -> None:
        if self.one_has_run or holds is False:
            self.runs = False
        elif self.one_has_run is None or holds is None:
            self.runs = None
            self.one_has_run = holds
        else:
            self.runs = self.one_has_run = True


def script_commands(script: str, shell: CommandLine, arguments: Sequence[str]) -> list[CommandLine]:
    """The last, and those that it `exec`s or puts in the background, are final. Raises ValueError for an open quote."""
    shell = replace(shell, is_private=shell.is_private or "$" in script)
    script = SUBSTITUTION.sub(UNKNOWN, HERE_DOCUMENT.sub("", TRAILING_COMMENT.sub(r"\1", script)))
    script = FUNCTION.sub("\nwhile unknown\n", script)  # its body may run, as a loop's may
    script = CASE_ITEM.sub(lambda item: f"\n;item {item[1].replace('|', ' ')};", script)
    simple = _split_script(script)
    following = [*(operator for operator, _ in simple[1:]), ""]
    run = _ScriptRun(shell, arguments)
    follows_test = False
    for (operator, words), next_operator in zip(simple, following, strict=False):
        is_guarded = operator == "||" or (operator == "&&" and follows_test)
        if operator != "|" or any(map(ASSIGNMENT.match, words)):  # app | tee log, unlike yes | ROLE=worker app
            run.step(words, is_guarded=is_guarded, before=operator, then=next_operator)
        follows_test = words[0] in TESTS
        if run.has_ended:
            break
    if run.commands:
        run.commands[-1] = replace(run.commands[-1], is_final=shell.is_final)
    return run.commands


class _ScriptRun:
    def __init__(self, shell: CommandLine, arguments: Sequence[str]) -> None:
        self.shell = shell.setting({str(index): word for index, word in enumerate(arguments, 1)})
        self.arguments = list(arguments)
        self.branches: list[_Branch] = []
        self.commands: list[CommandLine] = []
        self.unexported: set[str] = set()
        self.has_ended = False

    def step(self, words: list[str], *, is_guarded: bool, before: str, then: str) -> None:
        words = self._after_keywords(words, is_compound=then in ("&&", "||"))
        conditions = [branch.runs for branch in self.branches]
        if not words or False in conditions:
            return
        is_certain = None not in conditions and not is_guarded
        if words[0] in ("export", "unset") or all(map(ASSIGNMENT.match, words)):
            is_in_subshell = "(" in before or ")" in then or then in ("&", "|")
            self._assign(words, is_certain=is_certain and not is_in_subshell)
            return
        words = self._expanded(words) or ["true"]
        if words[0] == "cd":
            self.shell = self.shell.inside(words[-1])
        elif words[0] == "shift":
            self.arguments = self.arguments[1:]
        elif words[0] not in NO_PROGRAM:
            is_final = self.shell.is_final and (words[0] == "exec" or then == "&")
            command = self.shell.running(words).setting(dict.fromkeys(self.unexported, UNKNOWN))  # `set -a` exports
            self.commands.append(replace(command, is_certain=command.is_certain and is_certain, is_final=is_final))
            if not is_final:
                self.shell = replace(self.shell, earlier_words=(*self.shell.earlier_words, *words))
        if words[0] == "exec" and len(words) > 1 and words[1][:1] not in "<>":
            self.has_ended = is_certain
            self.shell = replace(self.shell, is_certain=False)  # what follows runs only if this did not

    def _assign(self, words: list[str], *, is_certain: bool) -> None:
        """`A=1 B=2`, `export A B=2` or `unset A`."""
        for word in words:
            name, equals, written = word.partition("=")
            if words[0] in ("export", "unset"):
                self.unexported.discard(name)
            elif self.shell.variable(name) is None:
                self.unexported.add(name)
            if equals or words[0] == "unset":
                value = self.shell.expand(written) if equals else None
                self.shell = self.shell.setting({name: value if is_certain else UNKNOWN})

    def _after_keywords(self, words: list[str], *, is_compound: bool) -> list[str]:
        """Follows the branches, and returns the command that is left of the line."""
        keyword, *rest = words
        if keyword in ("if", "case", "for", "while", "until"):
            self.branches.append(_Branch(None, subject=self.shell.expand(" ".join(rest[:1]))))
        if keyword in ("then", "do") and rest:
            return self._after_keywords(rest, is_compound=is_compound)
        if keyword == "{":
            self.branches.append(_Branch(None))
            return rest
        if not self.branches:
            return words
        branch = self.branches[-1]
        if keyword in ("if", "elif"):
            branch.enter(None if is_compound else _test(list(map(self.shell.expand, rest))))
        elif keyword == "else":
            branch.enter(True)
            return rest
        elif keyword == "item":
            matches = any(fnmatchcase(branch.subject, pattern) for pattern in rest)
            branch.enter(None if UNKNOWN in branch.subject else matches)
        elif keyword in ("fi", "esac", "done", "}"):
            self.branches.pop()
        elif keyword not in ("then", "do", "case", "for", "while", "until"):
            return words
        return []

    def _expanded(self, words: list[str]) -> list[str]:
        expanded = []
        for word in words:
            if word in ALL_ARGUMENTS:
                expanded += self.arguments
            elif word.startswith("$"):  # $WORKER_COMMAND -Q mail
                expanded += self.shell.expand(word).split()
            else:
                expanded.append(self.shell.expand(word))
        return expanded


def _test(words: list[str]) -> bool | None:
    if not words or words[0] not in TESTS or UNKNOWN in "".join(words):
        return None
    match [word for word in words[1:] if word not in ("]", "]]")]:
        case [left, "=" | "==" | "-eq", right] if "*" not in right:
            return left == right
        case [left, "!=" | "-ne", right] if "*" not in right:
            return left != right
        case ["-z", value]:
            return not value
        case ["-n", value] | [value]:
            return bool(value)
    return None
