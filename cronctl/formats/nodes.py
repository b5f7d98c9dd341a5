"""Walking a YAML document. A value of the wrong shape is an error with its line, and without the value."""

import re
from typing import Any

from cronctl.errors import CronctlError
from cronctl.formats.yaml import InvalidYaml, Tagged, YamlList, YamlMapping, parse_yaml
from cronctl.jobs import Place

RESET = "!reset"
COMPOSE_TAGS = (RESET, "!override")
TEMPLATE_LINE = re.compile(rb"^[ \t-]*\{[{%]", re.MULTILINE)  # {{- if .Values.worker.enabled }}


class UnrenderedTemplate(CronctlError):
    def __init__(self, place: Place) -> None:
        super().__init__(
            f"{place}: this is an unrendered template. Render it first, as in\n"
            "`helm template CHART | cronctl role check -` or `kubectl kustomize FOLDER | cronctl role check -`."
        )


class Node:
    """A value with its place. It is false where the value is absent, null or reset, so lookups can be chained."""

    __slots__ = ("file", "key", "line", "tagged", "value")

    def __init__(self, value: Any, file: str, line: int, key: str = "the document") -> None:
        self.value: Any = value
        self.file = file
        self.line = line
        self.key = key
        self.tagged = type(value) is Tagged  # it discards what earlier Compose files say
        if self.tagged:
            self.value = None if value.tag == RESET else value.value

    def __bool__(self) -> bool:
        return self.value is not None

    def __contains__(self, key: str) -> bool:
        return self.is_mapping and key in self.value

    def __getitem__(self, key: str) -> "Node":
        if self.value is not None and type(self.value) is not YamlMapping:
            raise self.error("must be a mapping")
        if self.value is None or key not in self.value:
            return Node(None, self.file, self.line, key)
        node = self._entry(key)
        if node.tagged and not node:
            # Compose drops a reset entry before it applies `<<`, which uncovers the anchor's.
            uncovered = (layer._entry(key) for layer in self.layers() if key in layer)
            node = next(filter(None, uncovered), node)
            node.tagged = True
        return node

    def _entry(self, key: str) -> "Node":
        return Node(self.value[key], self.file, self.value.lines[key], key)

    def layers(self) -> list["Node"]:
        """A mapping, and then everything that its `<<` brings in, each once."""
        found: dict[int, Node] = {}
        waiting = [self.value]
        while waiting:
            mapping = waiting.pop()
            if id(mapping) not in found:
                found[id(mapping)] = Node(mapping, self.file, self.line, self.key)
                waiting += reversed(mapping.merged)
        return list(found.values())

    @property
    def is_mapping(self) -> bool:
        return type(self.value) is YamlMapping

    @property
    def is_list(self) -> bool:
        return type(self.value) is YamlList

    @property
    def place(self) -> Place:
        return Place(self.file, self.line)

    def entries(self) -> dict[str, "Node"]:
        if self and not self.is_mapping:
            raise self.error("must be a mapping")
        return {key: self[key] for key in self.value or ()}

    def items(self) -> list["Node"]:
        """A list's items, where a lone value counts as one."""
        if not self:
            return []
        if not self.is_list:
            return [self]
        pairs = zip(self.value, self.value.lines, strict=True)
        nodes = [Node(value, self.file, line, self.key) for value, line in pairs]
        return [node for node in nodes if node]

    def long_form(self, key: str) -> "Node":
        """The one value of `env_file: a.env` and of `env_file: {path: a.env}`."""
        if self.is_mapping:
            return self[key]
        return self

    @property
    def text(self) -> str:
        if type(self.value) is str:
            return self.value
        if self.value is None:
            return ""
        if self.is_mapping or self.is_list:
            raise self.error("must be text")
        return str(self.value).lower()

    def is_on(self, *, default: bool) -> bool:
        """As kubectl and yacron read it: `yes` and `on` are true."""
        if not self:
            return default
        return self.text.lower() in ("true", "yes", "y", "on", "1")

    def count(self, digits: str | None = None) -> int:
        """The value, or `digits` in its place, as a whole number."""
        if digits is None:
            digits = self.text
        if "{{" in digits:
            raise UnrenderedTemplate(self.place)
        if not (digits.isdecimal() and len(digits) < 10):
            raise self.error("must be a whole number")
        return int(digits)

    def count_or(self, default: int) -> int:
        if not self:
            return default
        return self.count()

    def error(self, problem: str) -> CronctlError:
        return CronctlError(f"{self.place}: {self.key} {problem}.")


def parse_nodes(content: bytes, file: str) -> tuple[list[Node], list[InvalidYaml]]:
    """Each document of a Compose file or manifest, and an error for each repeated key, whose last value has won."""
    repeats: list[InvalidYaml] = []
    try:
        documents = parse_yaml(content, file, tags=COMPOSE_TAGS, repeats=repeats)
    except InvalidYaml as error:
        nearby = content.splitlines()[max(error.line - 2, 0) : error.line]
        if TEMPLATE_LINE.search(content) or any(b"{{" in line for line in nearby):
            raise UnrenderedTemplate(Place(file, error.line)) from None
        raise
    return [Node(document, file, 1) for document in documents], repeats
