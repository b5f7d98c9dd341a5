"""The files of one deployment, each read once."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from cronctl.deployment.nodes import TAGS, Node, is_manifest, unrendered
from cronctl.deployment.stdin import standard_input
from cronctl.errors import CronctlError
from cronctl.findings import Comment
from cronctl.formats.yaml import InvalidYaml, parse_yaml, read_limited

STDIN = Path("-")
TEMPLATE_LINE = re.compile(rb"^[ \t-]*\{[{%]", re.MULTILINE)
COMMENT = re.compile(r"""((?:[^#"']|"[^"]*"|'[^']*'|(?<=\S)#)*)#\s*(cronctl:.*)""")


class Files:
    def __init__(self) -> None:
        self.comments: list[Comment] = []
        self.warnings: list[str] = []
        self._contents: dict[Path, bytes] = {}
        self._documents: dict[Path, list[Node]] = {}

    def text(self, path: Path) -> str:
        if b"\0" in (content := self._read(path)):
            raise CronctlError(f"{shown(path)} holds null bytes. Save it as UTF-8 text.")
        return content.decode("utf-8-sig", "replace")

    def starts_like(self, path: Path, pattern: re.Pattern[bytes]) -> bool:
        return bool(pattern.match(self._read(path)))

    def documents(self, path: Path) -> list[Node]:
        if path not in self._documents:
            self._documents[path] = self._parse(self._read(path), shown(path))
        return self._documents[path]

    def _parse(self, content: bytes, file: str) -> list[Node]:
        """Compose refuses a repeated key, and kubectl takes its last value."""
        repeats: list[InvalidYaml] = []
        try:
            documents = [Node(one, file, 1) for one in parse_yaml(content, file, tags=TAGS, repeats=repeats)]
        except InvalidYaml as error:
            nearby = content.splitlines()[max(error.line - 2, 0) : error.line]
            if TEMPLATE_LINE.search(content) or any(b"{{" in line for line in nearby):
                raise unrendered(file, error.line) from None
            raise
        if repeats and not any(map(is_manifest, documents)):
            raise repeats[0]
        self.warnings += (f"{file}:{one.line}: this key is repeated. kubectl takes its last value." for one in repeats)
        return documents

    def _read(self, path: Path) -> bytes:
        if path in self._contents:
            return self._contents[path]
        with standard_input() if path == STDIN else open(shown(path), "rb") as stream:
            content = self._contents[path] = read_limited(stream, shown(path))
        if b"cronctl:" in content:
            self.comments += _comments(content.decode("utf-8-sig", "replace").split("\n"), shown(path))
        return content


def shown(path: Path) -> str:
    """The path from the working folder, unless it is absolute and lies elsewhere."""
    if path == STDIN:
        return "stdin"
    return os.path.normpath(path).removeprefix(os.path.join(os.getcwd(), ""))


def _comments(lines: list[str], file: str) -> Iterator[Comment]:
    for index, line in enumerate(lines):
        if "cronctl:" in line and (match := COMMENT.match(line)):
            yield Comment(file, index + 1, match[2].strip(), _block(lines, index))


def _block(lines: list[str], start: int) -> tuple[int, int]:
    """The first line of code from `start` on, and the last of what is indented under it."""
    code = (index for index in range(start, len(lines)) if lines[index].strip()[:1] not in ("", "#"))
    first = last = next(code, start)
    for index in code:
        if _indent(lines[index]) <= _indent(lines[first]):
            break
        last = index
    return first + 1, last + 1


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
