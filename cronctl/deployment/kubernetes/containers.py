"""Kubernetes workloads as containers, with the replicas that their autoscalers allow."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from cronctl.deployment.kubernetes.environment import ContainerEnvironment
from cronctl.deployment.processes import Container, Replicas
from cronctl.formats.kubernetes import Manifests, name_of, namespace_of
from cronctl.formats.nodes import Node, UnrenderedTemplate
from cronctl.formats.variables import look_up

KEDA_DEFAULT_MAX = 100


def read_kubernetes(documents: Iterable[Node], names: Sequence[str]) -> list[Container]:
    manifests = Manifests(documents)
    autoscaled = dict(_autoscaled_replicas(manifests))
    workloads = list(manifests.workloads())
    workload_names = _distinct_names([workload for workload, _ in workloads])
    containers = []
    for (workload, pod), name in zip(workloads, workload_names, strict=True):
        replicas = autoscaled.get(workload) or _declared_replicas(workload)
        for node in _running_containers(pod):
            image = node["image"].text
            if "{{" in image:
                raise UnrenderedTemplate(node["image"].place)
            environment = ContainerEnvironment(node, pod, workload, manifests)
            variables = look_up(names, environment.variable)
            container = Container(name, node.place, variables, replicas, image, name_in_pod=node["name"].text)
            containers.append(replace(container, startup=environment.startup()))
    return containers


def _running_containers(pod: Node) -> list[Node]:
    """An init container ends before the others start, unless it is a sidecar."""
    sidecars = [node for node in pod["spec"]["initContainers"].items() if node["restartPolicy"].text == "Always"]
    return [*pod["spec"]["containers"].items(), *sidecars]


def _distinct_names(workloads: list[Node]) -> list[str]:
    """Each workload's name, with its namespace and then its kind where two would be alike."""
    names = [name_of(node) for node in workloads]
    names = _qualify(names, [namespace_of(node) for node in workloads])
    return _qualify(names, [node["kind"].text.lower() for node in workloads])


def _qualify(names: list[str], prefixes: list[str]) -> list[str]:
    """`prod/worker`, where another `worker` has another prefix."""
    pairs = list(zip(prefixes, names, strict=True))
    prefix_counts = Counter(name for _, name in set(pairs))
    qualified = []
    for prefix, name in pairs:
        if prefix and prefix_counts[name] > 1:
            name = f"{prefix}/{name}"
        qualified.append(name)
    return qualified


def _autoscaled_replicas(manifests: Manifests) -> Iterator[tuple[Node, Replicas]]:
    """KEDA's come last, to overrule the HorizontalPodAutoscalers that it makes and that a live listing shows."""
    for kind, read_replicas in (("HorizontalPodAutoscaler", _horizontal_replicas), ("ScaledObject", _keda_replicas)):
        for autoscaler in manifests.of_kind(kind):
            target = autoscaler["spec"]["scaleTargetRef"]
            workload = manifests.find(target["kind"].text or "Deployment", target["name"].text, autoscaler)
            if not workload:
                continue
            replicas = read_replicas(autoscaler, workload)
            if replicas:
                yield workload, replace(replicas, why=f"{kind} {name_of(autoscaler)}")


def _horizontal_replicas(autoscaler: Node, workload: Node) -> Replicas | None:
    """None for a workload that is set to zero, which it leaves alone."""
    least = autoscaler["spec"]["minReplicas"].count_or(1)
    if least and workload["spec"]["replicas"].value == 0:
        return None
    most = autoscaler["spec"]["maxReplicas"]
    if not most:
        return Replicas(least, None, most.place)
    return Replicas(least, most.count(), most.place)


def _keda_replicas(autoscaler: Node, workload: Node) -> Replicas:
    paused = autoscaler["metadata"]["annotations"]["autoscaling.keda.sh/paused-replicas"]
    if paused:
        return Replicas(paused.count(), paused.count(), paused.place)
    spec = autoscaler["spec"]
    least = spec["idleReplicaCount"] or spec["minReplicaCount"]
    most = spec["maxReplicaCount"]
    return Replicas(least.count_or(0), most.count_or(KEDA_DEFAULT_MAX), most.place)


def _declared_replicas(workload: Node) -> Replicas:
    kind = workload["kind"].text
    spec = workload["spec"]
    if kind == "DaemonSet":
        return Replicas(1, None, workload["kind"].place, "one on each node")
    if kind in ("Job", "CronJob"):
        why = f"a {kind} runs to its end"
        if spec["suspend"].value is True:
            return Replicas(0, 0, why=why)
        if kind == "CronJob":
            spec = spec["jobTemplate"]["spec"]
        return Replicas(0, spec["parallelism"].count_or(1), why=why)
    if kind == "ScaledJob":
        return Replicas(0, None, why="a ScaledJob runs on demand")
    if kind == "Service":  # only Knative's has a pod template
        annotations = spec["template"]["metadata"]["annotations"]
        least = _knative_scale(annotations, "min")
        most = _knative_scale(annotations, "max") or None  # 0 is no limit
        return Replicas(least, most, why="Knative's autoscaler")
    count, strategy = spec["replicas"].count_or(1), spec["strategy"]
    has_surge = strategy["type"].text != "Recreate" and strategy["rollingUpdate"]["maxSurge"].text not in ("0", "0%")
    surge = "two during a rolling update" if kind == "Deployment" and count == 1 and has_surge else None
    return Replicas(count, count, spec["replicas"].place if spec["replicas"] else None, surge)


def _knative_scale(annotations: Node, bound: str) -> int:
    prefix = f"autoscaling.knative.dev/{bound}"
    return (annotations[f"{prefix}-scale"] or annotations[f"{prefix}Scale"]).count_or(0)
