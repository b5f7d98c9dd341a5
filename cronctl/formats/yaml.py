"""Reading YAML 1.2 with the line of every value. No error quotes a value, since values may be secrets.

The tree is built from libyaml's events. PyYAML's own composer recurses in C, so deep nesting would crash it, and its
constructor reads `on` as true, lets a repeated key win silently and takes several times as long.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import yaml

from cronctl.errors import CronctlError

MEGABYTE = 1 << 20
MAX_CONFIG_SIZE = 4 * MEGABYTE
MAX_SIZE = 64 * MEGABYTE
MAX_DEPTH = 100

WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
NUMBER = re.compile(r"([-+]?[0-9]{1,30})|(0o[0-7]{1,30}|0x[0-9a-fA-F]{1,30})|[-+]?(?:\.[0-9]+|[0-9]+\.[0-9]*)")
NUMBER_STARTS = frozenset("+-.0123456789")
NAME = re.compile(r"[\w./<-]+")  # anything else may be `NAME=value` in the wrong place
CORE_TAG = "tag:yaml.org,2002:"
MERGE = "<<"


class InvalidYaml(CronctlError):
    def __init__(self, file: str, line: int, problem: str) -> None:
        super().__init__(f"{file}:{line}: not valid YAML: {problem}.")
        self.line = line


class Mapping(dict[str, Any]):
    """Keys are always text. `lines` has the line of each entry, which for an alias is its anchor's."""

    __slots__ = ("lines", "merged")
    lines: dict[str, int]
    merged: tuple["Mapping", ...]  # what its `<<` names


class Sequence(list[Any]):
    __slots__ = ("lines",)
    lines: list[int]


@dataclass(frozen=True)
class Tagged:
    """A value with an application's own tag, such as Compose's `!reset`."""

    tag: str
    value: Any


def load_yaml(file: Path) -> Any:
    """The one document of a configuration file; None if it is empty."""
    with file.open("rb") as stream:
        documents = parse_yaml(read_limited(stream, str(file), MAX_CONFIG_SIZE), str(file), limit=MAX_CONFIG_SIZE)
    if len(documents) > 1:
        raise CronctlError(f"{file} holds {len(documents)} YAML documents. Join them into one.")
    return documents[0] if documents else None


def read_limited(stream: BinaryIO, name: str, limit: int = MAX_SIZE) -> bytes:
    content = stream.read(limit + 1)
    if len(content) > limit:
        raise CronctlError(f"{name} is larger than the limit of {limit // MEGABYTE} MB.")
    return content


def parse_yaml(
    content: bytes,
    file: str,
    *,
    tags: tuple[str, ...] = (),
    limit: int = MAX_SIZE,
    repeats: list[InvalidYaml] | None = None,
) -> list[Any]:
    """Each document that is not empty.

    Without `tags`, an application's tag is refused. With them, those come back as Tagged; any other, and any
    within a tagged value, is ignored, as Compose ignores it.
    A repeated key is refused, unless there is a list of `repeats` to put that error in. The last value then wins.
    """
    try:
        documents = _Builder(content, file, tags, limit, repeats).documents()
    except yaml.MarkedYAMLError as error:
        raise InvalidYaml(file, _line(error.problem_mark), f"{error.problem} {_context(error)}".strip()) from None
    except yaml.reader.ReaderError as error:
        raise InvalidYaml(file, content.count(b"\n", 0, error.position) + 1, error.reason) from None
    return [document for document in documents if document is not None]


def _line(mark: Any) -> int:
    return int(mark.line) + 1


def _context(error: yaml.MarkedYAMLError) -> str:
    return f"{error.context} that starts on line {_line(error.context_mark)}" if error.context else ""


def _plain(text: str) -> Any:
    if text in WORDS:
        return WORDS[text]
    if text[0] in NUMBER_STARTS and (number := NUMBER.fullmatch(text)):
        return int(text) if number[1] else int(text, 0) if number[2] else float(text)
    return text


@dataclass(frozen=True)
class _Anchor:
    value: Any
    line: int
    size: int  # in characters, with its own aliases written out
    height: int


class _Builder:
    def __init__(
        self, content: bytes, file: str, tags: tuple[str, ...], limit: int, repeats: list[InvalidYaml] | None
    ) -> None:
        self.next: Any = yaml.CBaseLoader(content).get_event
        self.file, self.tags, self.limit, self.repeats = file, tags, limit, repeats
        self.size = len(content)  # grows by what each alias stands for
        self.deepest = 0  # within the anchor being read
        self.within_tag = False
        self.anchors: dict[str, _Anchor] = {}

    def documents(self) -> list[Any]:
        return [
            self.node(self.next(), 0, event)[0]
            for event in iter(self.next, None)
            if type(event) is yaml.DocumentStartEvent
        ]

    def invalid(self, event: Any, problem: str) -> InvalidYaml:
        return InvalidYaml(self.file, _line(event.start_mark), problem)

    def node(self, event: Any, depth: int, entry: Any) -> tuple[Any, int]:
        """The value that starts with this event, and the line of its entry."""
        if event.anchor is None:
            if type(event) is yaml.ScalarEvent and event.tag is None:  # most of any file, so it skips two calls
                return event.value if event.style else _plain(event.value), entry.start_mark.line + 1
            return self.value(event, depth)[0], entry.start_mark.line + 1
        anchor = self.alias(event, depth) if type(event) is yaml.AliasEvent else self.anchor(event, depth)
        return anchor.value, anchor.line

    def anchor(self, event: Any, depth: int) -> _Anchor:
        size, deepest, self.deepest = self.size, self.deepest, depth
        value, last = self.value(event, depth)
        written = last.end_mark.index - event.start_mark.index
        anchor = _Anchor(value, _line(event.start_mark), written + self.size - size, self.deepest - depth)
        self.anchors[event.anchor], self.deepest = anchor, max(deepest, self.deepest)
        return anchor

    def alias(self, event: Any, depth: int) -> _Anchor:
        if not (anchor := self.anchors.get(event.anchor)):
            raise self.invalid(event, "this alias has no finished anchor before it. Quote a value that starts with *")
        self.size += anchor.size
        if self.size > self.limit:
            place = f"{self.file}:{_line(event.start_mark)}"
            raise CronctlError(f"{place}: aliases expand this file past the limit of {self.limit // MEGABYTE} MB.")
        self.reach(event, depth + anchor.height)
        return anchor

    def reach(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise CronctlError(f"{self.file}:{_line(event.start_mark)}: nested past the limit of {MAX_DEPTH} levels.")
        self.deepest = max(self.deepest, depth)

    def value(self, event: Any, depth: int) -> tuple[Any, Any]:
        """The value, and its last event."""
        if (tag := event.tag) is None:
            return self.content(event, depth, typed=True)
        if tag.startswith(CORE_TAG):
            return self.content(event, depth, typed=tag.endswith((":int", ":float", ":bool", ":null")))
        if not self.tags:
            raise self.invalid(event, "tags have no meaning here. Quote a value that starts with !")
        if tag not in self.tags or self.within_tag:
            return self.content(event, depth, typed=False)
        self.within_tag = True
        value, last = self.content(event, depth, typed=True)
        self.within_tag = False
        return Tagged(tag, value), last

    def content(self, event: Any, depth: int, *, typed: bool) -> tuple[Any, Any]:
        if type(event) is yaml.ScalarEvent:
            return _plain(event.value) if typed and not event.style else event.value, event
        self.reach(event, depth + 1)
        return self.mapping(depth + 1) if type(event) is yaml.MappingStartEvent else self.sequence(depth + 1)

    def sequence(self, depth: int) -> tuple[Sequence, Any]:
        items = Sequence()
        items.lines = []
        while type(event := self.next()) is not yaml.SequenceEndEvent:
            value, line = self.node(event, depth, event)
            items.append(value)
            items.lines.append(line)
        return items, event

    def mapping(self, depth: int) -> tuple[Mapping, Any]:
        items = Mapping()
        items.lines = lines = {}
        items.merged = ()
        while type(event := self.next()) is not yaml.MappingEndEvent:
            key = event.value if type(event) is yaml.ScalarEvent and not event.anchor else self.key(event, depth)
            if key in items:
                self.repeated(event, key)
            items[key], lines[key] = self.node(self.next(), depth, event)
        if MERGE in items:
            self.merge(items)
        return items, event

    def repeated(self, event: Any, key: str) -> None:
        error = self.invalid(event, f"the key {key if NAME.fullmatch(key) else 'here'} is given twice")
        if self.repeats is None or key == MERGE:
            raise error
        self.repeats.append(error)

    def key(self, event: Any, depth: int) -> str:
        key, _ = self.node(event, depth, event)
        if isinstance(key, dict | list | Tagged):
            raise self.invalid(event, "a key must be text")
        return str(key)

    def merge(self, items: Mapping) -> None:
        """A mapping's own keys win, and then those of the earlier source."""
        sources, line = items.pop(MERGE), items.lines.pop(MERGE)
        items.merged = tuple(sources) if isinstance(sources, list) else (sources,)
        for source in items.merged:
            if not isinstance(source, Mapping):
                raise InvalidYaml(self.file, line, f"{MERGE} takes a mapping or a list of mappings")
            items.update(source | items)
            items.lines = source.lines | items.lines
