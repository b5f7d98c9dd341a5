"""The objects of a set of manifests, as they stand once all are applied."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from cronctl.errors import CronctlError
from cronctl.formats.nodes import Node, UnrenderedTemplate
from cronctl.text.times import parse_duration

# Where a kind keeps its pod template. Any other, such as Argo's Rollout, keeps it where a Deployment does.
POD_PATHS = {
    "Pod": (),
    "CronJob": ("spec", "jobTemplate", "spec", "template"),
    "ScaledJob": ("spec", "jobTargetRef", "template"),
}
USUAL_POD_PATH = ("spec", "template")
ZONE_PREFIX = re.compile(r"(?:CRON_)?TZ=(\S+)\s+(.*)")  # only objects from before 1.29 have it


class Manifests:
    def __init__(self, documents: Iterable[Node]) -> None:
        # The API server also knows each kind in lower case, and autoscalers are written that way.
        self._by_kind_and_name: dict[tuple[str, str], dict[str, Node]] = {}
        for node in _flatten_lists(documents):
            name = name_of(node)
            if "{{" in name:
                raise UnrenderedTemplate(node["metadata"].place)
            by_namespace = self._by_kind_and_name.setdefault((node["kind"].text.lower(), name), {})
            by_namespace[namespace_of(node)] = node

    def __iter__(self) -> Iterator[Node]:
        for by_namespace in self._by_kind_and_name.values():
            yield from by_namespace.values()

    def of_kind(self, kind: str) -> list[Node]:
        return [node for node in self if node["kind"].text == kind]

    def find(self, kind: str, name: str, near: Node) -> Node | None:
        """The object that `near` means. A manifest without a namespace is taken to be applied beside the others."""
        by_namespace = self._by_kind_and_name.get((kind.lower(), name), {})
        namespace = namespace_of(near)
        if not namespace and len(by_namespace) == 1:
            return next(iter(by_namespace.values()))
        return by_namespace.get(namespace) or by_namespace.get("")

    def pod_template(self, node: Node) -> Node | None:
        """None for an object that starts no containers."""
        if "workloadRef" in node["spec"]:  # a Rollout that borrows a Deployment's template
            reference = node["spec"]["workloadRef"]
            node = self.find(reference["kind"].text, reference["name"].text, node) or node
        for key in POD_PATHS.get(node["kind"].text, USUAL_POD_PATH):
            if key not in node:
                return None
            node = node[key]
        if "spec" in node and "containers" in node["spec"]:
            return node
        return None

    def workloads(self) -> Iterator[tuple[Node, Node]]:
        """Each object that starts containers, with its pod template."""
        for node in self:
            pod = self.pod_template(node)
            if pod and not self._is_owned_by_workload(node) and not _has_ended(node):
                yield node, pod

    def _is_owned_by_workload(self, node: Node) -> bool:
        """`kubectl get all` lists a Deployment, its ReplicaSets and their Pods, which are one workload."""
        for reference in node["metadata"]["ownerReferences"].items():
            owner = self.find(reference["kind"].text, reference["name"].text, node)
            if not owner and reference["kind"].text == "ReplicaSet":  # `get deploy,pods` leaves those out
                owner = self.find("Deployment", reference["name"].text.rpartition("-")[0], node)
            if owner and self.pod_template(owner):
                return True
        return False


def _has_ended(node: Node) -> bool:
    """A listing keeps a pod that was evicted or has finished."""
    return node["kind"].text == "Pod" and node["status"]["phase"].text in ("Failed", "Succeeded")


def is_manifest(document: Node) -> bool:
    return "kind" in document and "apiVersion" in document


def name_of(node: Node) -> str:
    return node["metadata"]["name"].text or node["metadata"]["generateName"].text


def namespace_of(node: Node) -> str:
    return node["metadata"]["namespace"].text


def cronjob_schedule(written: str) -> tuple[str | float, str | None]:
    """Its cron expression, or the seconds of `@every 1h`, and the zone in front of either."""
    expression, zone = written.strip(), None
    prefixed = ZONE_PREFIX.fullmatch(expression)
    if prefixed:
        zone, expression = prefixed.groups()
    if expression.startswith("@every "):
        with suppress(CronctlError):  # the dialect then says that it is not modelled
            return parse_duration(expression.removeprefix("@every ").strip(), "@every").total_seconds(), zone
    return expression, zone


def _flatten_lists(documents: Iterable[Node]) -> Iterator[Node]:
    for node in documents:
        if node["kind"].text.endswith("List") and "items" in node:
            yield from _flatten_lists(node["items"].items())
        else:
            yield node
