"""Walking a YAML document. A value of the wrong shape is an error with its line, and without the value."""

from typing import Any

from cronctl.errors import CronctlError
from cronctl.formats.yaml import Mapping, Sequence, Tagged
from cronctl.jobs import Place

RESET = "!reset"
TAGS = (RESET, "!override")


def unrendered(file: str, line: int) -> CronctlError:
    return CronctlError(
        f"{file}:{line}: this is an unrendered template. Render it first, as in\n"
        "`helm template CHART | cronctl role check -` or `kubectl kustomize FOLDER | cronctl role check -`."
    )


class Node:
    """False where the value is absent, null or reset."""

    __slots__ = ("file", "key", "line", "tagged", "value")

    def __init__(self, value: Any, file: str, line: int, key: str = "the document") -> None:
        self.tagged = type(value) is Tagged  # it discards what earlier Compose files say
        self.value: Any = (None if value.tag == RESET else value.value) if self.tagged else value
        self.file, self.line, self.key = file, line, key

    def __bool__(self) -> bool:
        return self.value is not None

    def __contains__(self, key: str) -> bool:
        return self.is_mapping and key in self.value

    def __getitem__(self, key: str) -> "Node":
        if self.value is not None and type(self.value) is not Mapping:
            raise self.wrong("must be a mapping")
        if self.value is None or key not in self.value:
            return Node(None, self.file, self.line, key)
        node = Node(self.value[key], self.file, self.value.lines[key], key)
        if node.tagged and not node:
            # Compose drops a reset entry before it applies `<<`, which uncovers the anchor's.
            sources = (one.value for one in self.layers() if key in one.value)
            node = next(filter(None, (Node(one[key], self.file, one.lines[key], key) for one in sources)), node)
            node.tagged = True
        return node

    def layers(self) -> list["Node"]:
        """A mapping, and then everything that its `<<` brings in, each once."""
        found: dict[int, Node] = {}
        waiting = [self.value]
        while waiting:
            if id(mapping := waiting.pop()) not in found:
                found[id(mapping)] = Node(mapping, self.file, self.line, self.key)
                waiting += reversed(mapping.merged)
        return list(found.values())

    @property
    def is_mapping(self) -> bool:
        return type(self.value) is Mapping

    @property
    def is_list(self) -> bool:
        return type(self.value) is Sequence

    @property
    def place(self) -> Place:
        return Place(self.file, self.line)

    def entries(self) -> dict[str, "Node"]:
        if self and not self.is_mapping:
            raise self.wrong("must be a mapping")
        return {key: self[key] for key in self.value or ()}

    def items(self) -> list["Node"]:
        """A list's items, where a lone value counts as one."""
        if not self.is_list:
            return [self] if self else []
        items = zip(self.value, self.value.lines, strict=True)
        return [node for value, line in items if (node := Node(value, self.file, line, self.key))]

    @property
    def text(self) -> str:
        if type(self.value) is str:
            return self.value
        if self.is_mapping or self.is_list:
            raise self.wrong("must be text")
        return "" if self.value is None else str(self.value).lower()

    def count(self, text: str | None = None) -> int:
        """The value, or `text` in its place, as a whole number."""
        digits = self.text if text is None else text
        if "{{" in digits:
            raise unrendered(self.file, self.line)
        if not (digits.isdecimal() and len(digits) < 10):
            raise self.wrong("must be a whole number")
        return int(digits)

    def wrong(self, problem: str) -> CronctlError:
        return CronctlError(f"{self.file}:{self.line}: {self.key} {problem}.")


def is_manifest(document: Node) -> bool:
    return "kind" in document and "apiVersion" in document
