"""Kubernetes workloads as containers, with the replicas that their autoscalers allow."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from cronctl.deployment.kubernetes_environment import Environment
from cronctl.deployment.kubernetes_objects import Objects, name_of, namespace_of
from cronctl.deployment.nodes import Node, unrendered
from cronctl.deployment.processes import Container, Replicas

KEDA_MOST = 100
POD_PATHS = {
    "Pod": (),
    "CronJob": ("spec", "jobTemplate", "spec", "template"),
    "ScaledJob": ("spec", "jobTargetRef", "template"),
}


def read_kubernetes(documents: Iterable[Node], names: Sequence[str]) -> list[Container]:
    objects = Objects(documents)
    autoscalers = dict(_autoscalers(objects))
    workloads = [(node, pod) for node in objects if (pod := _pod(node, objects)) and not _is_made_by(node, objects)]
    containers = []
    for (workload, pod), name in zip(workloads, _names([node for node, _ in workloads]), strict=True):
        replicas = autoscalers.get(workload) or _replicas(workload)
        # An init container ends before the others start, unless it is a sidecar.
        sidecars = [one for one in pod["spec"]["initContainers"].items() if one["restartPolicy"].text == "Always"]
        for container in (*pod["spec"]["containers"].items(), *sidecars):
            if "{{" in (image := container["image"].text):
                raise unrendered(container.file, container["image"].line)
            environment = Environment(container, pod, workload, objects)
            settings = {variable: found for variable in names if (found := environment.at_start(variable))}
            containers.append(Container(name, container.place, settings, replicas, image, part=container["name"].text))
    return containers


def _pod(node: Node, objects: Objects) -> Node | None:
    """The pod template, which custom kinds such as Argo's Rollout keep where a Deployment does."""
    if "workloadRef" in node["spec"]:
        reference = node["spec"]["workloadRef"]
        node = objects.find(reference["kind"].text, reference["name"].text, node) or node
    for key in POD_PATHS.get(node["kind"].text, ("spec", "template")):
        if key not in node:
            return None
        node = node[key]
    return node if "spec" in node and "containers" in node["spec"] else None


def _is_made_by(node: Node, objects: Objects) -> bool:
    """`kubectl get all` lists a Deployment, its ReplicaSets and their Pods, which are one workload."""
    owners = node["metadata"]["ownerReferences"].items()
    return any(
        (owner := objects.find(one["kind"].text, one["name"].text, node)) and _pod(owner, objects) for one in owners
    )


def _names(workloads: list[Node]) -> list[str]:
    """Each workload's name, with its namespace and then its kind where two would be alike."""
    names = [name_of(node) for node in workloads]
    for qualifier in (namespace_of, lambda node: node["kind"].text.lower()):
        uses, pairs = Counter(names), Counter(zip(names, map(qualifier, workloads), strict=True))
        names = [
            f"{qualifier(node)}/{name}" if qualifier(node) and uses[name] > pairs[name, qualifier(node)] else name
            for name, node in zip(names, workloads, strict=True)
        ]
    return names


def _autoscalers(objects: Objects) -> Iterator[tuple[Node, Replicas]]:
    """KEDA's come last, to overrule the HorizontalPodAutoscalers that it makes and that a live listing shows."""
    for kind, bounds in (("HorizontalPodAutoscaler", _horizontal), ("ScaledObject", _keda)):
        for node in (one for one in objects if one["kind"].text == kind):
            target = node["spec"]["scaleTargetRef"]
            workload = objects.find(target["kind"].text or "Deployment", target["name"].text, node)
            if workload and (replicas := bounds(node, workload)):
                yield workload, replicas._replace(why=f"{kind} {name_of(node)}")


def _horizontal(autoscaler: Node, workload: Node) -> Replicas | None:
    """None for a workload that is set to zero, which it leaves alone."""
    least, most = _count(autoscaler["spec"]["minReplicas"], 1), autoscaler["spec"]["maxReplicas"]
    if least and workload["spec"]["replicas"].value == 0:
        return None
    return Replicas(least, most.count() if most else None, most.place)


def _keda(autoscaler: Node, workload: Node) -> Replicas:
    if paused := autoscaler["metadata"]["annotations"]["autoscaling.keda.sh/paused-replicas"]:
        return Replicas(paused.count(), paused.count(), paused.place)
    spec = autoscaler["spec"]
    least, most = spec["idleReplicaCount"] or spec["minReplicaCount"], spec["maxReplicaCount"]
    return Replicas(_count(least, 0), _count(most, KEDA_MOST), most.place)


def _count(node: Node, default: int) -> int:
    return node.count() if node else default


def _replicas(workload: Node) -> Replicas:
    kind, spec = workload["kind"].text, workload["spec"]
    if kind == "DaemonSet":
        return Replicas(1, None, workload["kind"].place, "one on each node")
    if kind in ("Job", "CronJob"):
        job = spec["jobTemplate"]["spec"] if kind == "CronJob" else spec
        most = 0 if spec["suspend"].value is True else _count(job["parallelism"], 1)
        return Replicas(0, most, None, f"a {kind} runs to its end")
    if kind == "ScaledJob":
        return Replicas(0, None, None, "a ScaledJob runs on demand")
    if kind == "Service":
        return _knative(spec["template"]["metadata"]["annotations"])
    count = _count(spec["replicas"], 1)
    return Replicas(count, count, spec["replicas"].place if spec["replicas"] else None)


def _knative(annotations: Node) -> Replicas:
    def bound(end: str) -> int:
        nodes = (annotations[f"autoscaling.knative.dev/{name}"] for name in (f"{end}-scale", f"{end}Scale"))
        return next((node.count() for node in nodes if node), 0)

    return Replicas(bound("min"), bound("max") or None, None, "Knative's autoscaler")
