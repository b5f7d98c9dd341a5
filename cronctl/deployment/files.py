"""The files of one deployment, each read once."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from cronctl.deployment.stdin import standard_input
from cronctl.errors import CronctlError
from cronctl.findings import Comment
from cronctl.formats.env_file import EnvFile, EnvFiles
from cronctl.formats.kubernetes import is_manifest
from cronctl.formats.nodes import Node, parse_nodes
from cronctl.formats.variables import Variables, from_shell
from cronctl.formats.yaml import read_limited

STDIN = Path("-")
# replicas: 2  # cronctl: ignore[...]. A # within quotes or a word starts no comment.
COMMENT = re.compile(r"""(?:[^#"']|"[^"]*"|'[^']*'|(?<=\S)#)*#\s*(?P<directive>cronctl:.*)""")


class DeploymentFiles:
    """Also gathers the suppression comments and warnings of what it reads."""

    def __init__(self) -> None:
        self.comments: list[Comment] = []
        self.warnings: list[str] = []
        self._contents: dict[Path, bytes] = {}
        self._documents: dict[Path, list[Node]] = {}

    def content(self, path: Path) -> bytes:
        if path not in self._contents:
            name = display_path(path)
            with standard_input() if path == STDIN else open(name, "rb") as stream:
                content = read_limited(stream, name)
            if b"cronctl:" in content:
                self.comments += _comments(content.decode("utf-8-sig", "replace").split("\n"), name)
            self._contents[path] = content
        return self._contents[path]

    def text(self, path: Path) -> str:
        content = self.content(path)
        if b"\0" in content:
            raise CronctlError(f"{display_path(path)} holds null bytes. Save it as UTF-8 text.")
        return content.decode("utf-8-sig", "replace")

    def documents(self, path: Path) -> list[Node]:
        """Compose refuses a repeated key, and kubectl takes its last value."""
        if path not in self._documents:
            name = display_path(path)
            documents, repeats = parse_nodes(self.content(path), name)
            if repeats and not any(map(is_manifest, documents)):
                raise repeats[0]
            for repeat in repeats:
                self.warnings.append(f"{name}:{repeat.line}: this key is repeated. kubectl takes its last value.")
            self._documents[path] = documents
        return self._documents[path]

    def compose_env_file(self, path: Path, *, raw: bool = False) -> EnvFile:
        return EnvFile(self.text(path), display_path(path), raw=raw)

    def dotenv_variables(self, paths: Sequence[Path]) -> Variables:
        """From env files that the application or its launcher reads, which skip a line that Compose would refuse."""
        files = [EnvFile(self.text(path), display_path(path), warnings=self.warnings) for path in paths]
        return EnvFiles(files, from_shell).get


def display_path(path: Path) -> str:
    """The path from the working folder, unless it is absolute and lies elsewhere."""
    if path == STDIN:
        return "stdin"
    return os.path.normpath(path).removeprefix(os.path.join(os.getcwd(), ""))


def _comments(lines: list[str], file: str) -> Iterator[Comment]:
    for index, line in enumerate(lines):
        match = "cronctl:" in line and COMMENT.match(line)
        if match:
            yield Comment(file, index + 1, match["directive"].strip(), _block(lines, index))


def _block(lines: list[str], start: int) -> tuple[int, int]:
    """The first line of code from `start` on, and the last of what is indented under it."""
    code = (index for index in range(start, len(lines)) if _is_code(lines[index]))
    first = last = next(code, start)
    for index in code:
        if _indent(lines[index]) <= _indent(lines[first]):
            break
        last = index
    return first + 1, last + 1


def _is_code(line: str) -> bool:
    text = line.strip()
    return text != "" and not text.startswith("#")


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
