"""The objects of a set of manifests, as they stand once all are applied."""

from collections.abc import Iterable, Iterator

from cronctl.deployment.nodes import Node, unrendered


class Objects:
    def __init__(self, documents: Iterable[Node]) -> None:
        self._named: dict[tuple[str, str], dict[str, Node]] = {}
        for node in _unlisted(documents):
            if "{{" in (name := name_of(node)):
                raise unrendered(node.file, node["metadata"].line)
            self._named.setdefault((node["kind"].text.lower(), name), {})[namespace_of(node)] = node

    def __iter__(self) -> Iterator[Node]:
        return (node for by_namespace in self._named.values() for node in by_namespace.values())

    def find(self, kind: str, name: str, near: Node) -> Node | None:
        """The object that `near` means. A manifest without a namespace is taken to be applied beside the others."""
        # The API server also knows each kind in lower case, and autoscalers are written that way.
        found, namespace = self._named.get((kind.lower(), name), {}), namespace_of(near)
        if not namespace and len(found) == 1:
            return next(iter(found.values()))
        return found.get(namespace) or found.get("")


def name_of(node: Node) -> str:
    return node["metadata"]["name"].text or node["metadata"]["generateName"].text


def namespace_of(node: Node) -> str:
    return node["metadata"]["namespace"].text


def _unlisted(documents: Iterable[Node]) -> Iterator[Node]:
    for node in documents:
        if node["kind"].text.endswith("List") and "items" in node:
            yield from _unlisted(node["items"].items())
        else:
            yield node
