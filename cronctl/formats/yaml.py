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

KEYWORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
DECIMAL = re.compile(r"[-+]?[0-9]{1,30}")
OCTAL_OR_HEX = re.compile(r"0o[0-7]{1,30}|0x[0-9a-fA-F]{1,30}")
FRACTION = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+\.[0-9]*)")
NUMBER_STARTS = frozenset("+-.0123456789")
PRINTABLE_KEY = re.compile(r"[\w./<-]+")  # anything else may be `NAME=value` in the wrong place
CORE_TAG = "tag:yaml.org,2002:"
MERGE = "<<"


class InvalidYaml(CronctlError):
    def __init__(self, file: str, line: int, problem: str) -> None:
        super().__init__(f"{file}:{line}: not valid YAML: {problem}.")
        self.line = line


class YamlMapping(dict[str, Any]):
    """Keys are always text. `lines` has the line of each entry, which for an alias is its anchor's."""

    __slots__ = ("lines", "merged")
    lines: dict[str, int]
    merged: tuple["YamlMapping", ...]  # what its `<<` names


class YamlList(list[Any]):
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
    if not documents:
        return None
    return documents[0]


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
        raise InvalidYaml(file, _line(error.problem_mark), _problem(error)) from None
    except yaml.reader.ReaderError as error:
        raise InvalidYaml(file, content.count(b"\n", 0, error.position) + 1, error.reason) from None
    return [document for document in documents if document is not None]


def _line(mark: Any) -> int:
    return int(mark.line) + 1


def _problem(error: yaml.MarkedYAMLError) -> str:
    if error.context:
        return f"{error.problem} {error.context} that starts on line {_line(error.context_mark)}"
    return str(error.problem)


def _scalar(event: Any) -> Any:
    """Null, a boolean or a number where it is written as one without quotes, else text."""
    text = event.value
    if event.style:
        return text
    if text in KEYWORDS:
        return KEYWORDS[text]
    if text[0] in NUMBER_STARTS:
        if DECIMAL.fullmatch(text):
            return int(text)
        if OCTAL_OR_HEX.fullmatch(text):
            return int(text, 0)
        if FRACTION.fullmatch(text):
            return float(text)
    return text


@dataclass(frozen=True)
class _Anchor:
    value: Any
    line: int
    size: int  # in characters, with its own aliases written out
    height: int


class _Builder:
    """Turns the parser's events into values. Each method takes the event that starts its value."""

    def __init__(
        self, content: bytes, file: str, tags: tuple[str, ...], limit: int, repeats: list[InvalidYaml] | None
    ) -> None:
        self.next: Any = yaml.CBaseLoader(content).get_event
        self.file = file
        self.tags = tags
        self.limit = limit
        self.repeats = repeats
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
            if type(event) is yaml.ScalarEvent and event.tag is None:  # most of any file, so it takes a short cut
                return _scalar(event), entry.start_mark.line + 1
            return self.value(event, depth)[0], entry.start_mark.line + 1
        if type(event) is yaml.AliasEvent:
            anchor = self.alias(event, depth)
        else:
            anchor = self.anchor(event, depth)
        return anchor.value, anchor.line

    def anchor(self, event: Any, depth: int) -> _Anchor:
        size_before = self.size
        deepest_before = self.deepest
        self.deepest = depth
        value, last = self.value(event, depth)
        written = last.end_mark.index - event.start_mark.index
        anchor = _Anchor(value, _line(event.start_mark), written + self.size - size_before, self.deepest - depth)
        self.anchors[event.anchor] = anchor
        self.deepest = max(deepest_before, self.deepest)
        return anchor

    def alias(self, event: Any, depth: int) -> _Anchor:
        anchor = self.anchors.get(event.anchor)
        if not anchor:
            raise self.invalid(event, "this alias has no finished anchor before it. Quote a value that starts with *")
        self.size += anchor.size
        if self.size > self.limit:
            place = f"{self.file}:{_line(event.start_mark)}"
            raise CronctlError(f"{place}: aliases expand this file past the limit of {self.limit // MEGABYTE} MB.")
        self.check_depth(event, depth + anchor.height)
        return anchor

    def check_depth(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise CronctlError(f"{self.file}:{_line(event.start_mark)}: nested past the limit of {MAX_DEPTH} levels.")
        self.deepest = max(self.deepest, depth)

    def value(self, event: Any, depth: int) -> tuple[Any, Any]:
        """The value, and its last event."""
        tag = event.tag
        if tag is None:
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
            if typed:
                return _scalar(event), event
            return event.value, event
        self.check_depth(event, depth + 1)
        if type(event) is yaml.MappingStartEvent:
            return self.mapping(depth + 1)
        return self.sequence(depth + 1)

    def sequence(self, depth: int) -> tuple[YamlList, Any]:
        items = YamlList()
        items.lines = []
        event = self.next()
        while type(event) is not yaml.SequenceEndEvent:
            value, line = self.node(event, depth, event)
            items.append(value)
            items.lines.append(line)
            event = self.next()
        return items, event

    def mapping(self, depth: int) -> tuple[YamlMapping, Any]:
        items = YamlMapping()
        items.lines = lines = {}
        items.merged = ()
        event = self.next()
        while type(event) is not yaml.MappingEndEvent:
            key = self.key(event, depth)
            if key in items:
                self.repeated(event, key)
            items[key], lines[key] = self.node(self.next(), depth, event)
            event = self.next()
        if MERGE in items:
            self.merge(items)
        return items, event

    def repeated(self, event: Any, key: str) -> None:
        name = key if PRINTABLE_KEY.fullmatch(key) else "here"
        error = self.invalid(event, f"the key {name} is given twice")
        if self.repeats is None or key == MERGE:
            raise error
        self.repeats.append(error)

    def key(self, event: Any, depth: int) -> str:
        if type(event) is yaml.ScalarEvent and not event.anchor:
            return str(event.value)
        key, _ = self.node(event, depth, event)
        if isinstance(key, dict | list | Tagged):
            raise self.invalid(event, "a key must be text")
        return str(key)

    def merge(self, items: YamlMapping) -> None:
        """A mapping's own keys win, and then those of the earlier source."""
        sources = items.pop(MERGE)
        line = items.lines.pop(MERGE)
        if not isinstance(sources, list):
            sources = [sources]
        items.merged = tuple(sources)
        for source in items.merged:
            if not isinstance(source, YamlMapping):
                raise InvalidYaml(self.file, line, f"{MERGE} takes a mapping or a list of mappings")
            items.update(source | items)
            items.lines = source.lines | items.lines
