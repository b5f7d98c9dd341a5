import json

import pytest

from cronctl.errors import CronctlError


def resource(kind, name, namespace="shop", **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}, **fields}


def pod(*others, **container):
    containers = [{"name": "app", "image": "shop/api:1", **container}, *others]
    return {"metadata": {"labels": {"role": "api"}}, "spec": {"containers": containers}}


def role(value="all", **entry):
    return {"name": "CRON_ROLE", **(entry or {"value": value})}


def workload(name="w", kind="Deployment", namespace="shop", template=None, **spec):
    return resource(kind, name, namespace, spec={"template": template or pod(env=[role()]), **spec})


def manifests(*resources):
    return {"app.yaml": "\n---\n".join(map(json.dumps, resources))}


def key(kind, name, key="CRON_ROLE", **more):
    return role(valueFrom={f"{kind}KeyRef": {"name": name, "key": key, **more}})


def whole(kind, name, **more):
    return {f"{kind}Ref": {"name": name}, **more}


STORED = [
    resource("ConfigMap", "map", data={"CRON_ROLE": "api", "ROLE": "worker"}),
    resource("ConfigMap", "elsewhere", "other", data={"CRON_ROLE": "api"}),
    resource("ConfigMap", "anywhere", None, data={"CRON_ROLE": "api"}),
    resource("Secret", "secret", data={"CRON_ROLE": "d29ya2Vy", "BOTH_ROLE": "YXBp"}, stringData={"BOTH_ROLE": "all"}),
    resource("Secret", "sops", data={"CRON_ROLE": "ENC[AES256_GCM,data:x]"}),
]
MAP = whole("configMap", "map")


@pytest.mark.parametrize(
    ("container", "expected"),
    [
        ({"env": [role("api"), role("worker")]}, "worker"),
        ({"env": [role()], "envFrom": [MAP, whole("secret", "absent")]}, "all"),
        ({"envFrom": [MAP, whole("secret", "secret")]}, "worker"),
        ({"envFrom": [whole("secret", "absent"), MAP]}, "api"),
        ({"envFrom": [MAP, whole("secret", "absent")]}, "unresolved"),
        ({"envFrom": [MAP, whole("secret", "absent", prefix="DB_")]}, "api"),
        ({"envFrom": [whole("configMap", "map", prefix="CRON_")]}, "worker"),
        ({"envFrom": [whole("configMap", "elsewhere")]}, "unresolved"),
        ({"envFrom": [whole("configMap", "anywhere")]}, "api"),
        ({"env": [key("secret", "secret", "BOTH_ROLE")]}, "all"),
        ({"env": [key("secret", "sops")]}, "unresolved"),
        ({"env": [key("secret", "absent", optional=True)]}, "unresolved"),
        ({"env": [key("configMap", "map", "NONE")], "envFrom": [MAP]}, "none"),
        ({"env": [key("configMap", "map", "NONE", optional=True)], "envFrom": [MAP]}, "api"),
        ({"env": [role("$(ROLE)")], "envFrom": [MAP]}, "worker"),
        ({"env": [role("$(LATER)"), {"name": "LATER", "value": "api"}]}, "$(LATER)"),
        ({"env": [role("$$(ROLE)")], "envFrom": [MAP]}, "$(ROLE)"),
        ({"env": [role("${ROLE}")]}, "unresolved"),
        ({"env": [{"name": "CRON_ROLE"}]}, "invalid"),
        ({"env": [role(valueFrom={"fieldRef": {"fieldPath": "metadata.labels['role']"}})]}, "api"),
        ({"env": [role(valueFrom={"fieldRef": {"fieldPath": "metadata.name"}})]}, "unresolved"),
        ({"envFrom": [MAP], "command": ["sh", "-c"], "args": ["CRON_ROLE=$(ROLE) node main"]}, "worker"),
    ],
)
def test_the_role_is_the_one_that_the_kubelet_gives(check, container, expected):
    assert check(manifests(*STORED, workload(template=pod(**container)))).roles == {"w": expected}


def autoscaler(kind="HorizontalPodAutoscaler", namespace="shop", target="Deployment", **spec):
    return resource(kind, "s", namespace, spec={"scaleTargetRef": {"kind": target, "name": "w"}, **spec})


KNATIVE = pod(env=[role()]) | {"metadata": {"annotations": {"autoscaling.knative.dev/max-scale": "1"}}}
PAUSED = autoscaler("ScaledObject", minReplicaCount=1, maxReplicaCount=1)
PAUSED["metadata"]["annotations"] = {"autoscaling.keda.sh/paused-replicas": "0"}
TWICE, NEVER = "multiple-workers", "scope-uncovered"


@pytest.mark.parametrize(
    ("resources", "replicas", "rules"),
    [
        ([workload()], "1", []),
        ([workload(replicas=5), workload(replicas=1)], "1", []),
        ([workload(kind="StatefulSet", replicas=2)], "2", [TWICE]),
        ([workload(), autoscaler(maxReplicas=4)], "1 to 4", [TWICE]),
        ([workload(replicas=3), autoscaler(maxReplicas=1)], "1", []),
        ([workload(), autoscaler(namespace="other", maxReplicas=4)], "1", []),
        ([workload(replicas=0), autoscaler(maxReplicas=4)], "0", [NEVER]),
        ([workload(), autoscaler("ScaledObject")], "0 to 100", [NEVER, TWICE]),
        ([workload(), autoscaler("ScaledObject", target="deployment")], "0 to 100", [NEVER, TWICE]),
        ([workload(), autoscaler("ScaledObject", maxReplicaCount=1), autoscaler(maxReplicas=1)], "0 to 1", [NEVER]),
        ([workload(), autoscaler("ScaledObject", idleReplicaCount=0, minReplicaCount=1)], "0 to 100", [NEVER, TWICE]),
        ([workload(), PAUSED], "0", [NEVER]),
        ([workload(kind="DaemonSet")], "1 or more", [TWICE]),
        ([workload(kind="Service", template=KNATIVE)], "0 to 1", [NEVER]),
        ([resource("CronJob", "w", spec={"jobTemplate": workload(parallelism=2)})], "0 to 2", [NEVER, TWICE]),
        ([resource("List", None, items=[resource("Pod", "w", spec=pod(env=[role()])["spec"])])], "1", []),
    ],
)
def test_replicas_span_what_may_run(check, resources, replicas, rules):
    checked = check(manifests(*resources))
    assert (checked.replicas, checked.rules) == ({"w": replicas}, rules)


def test_a_live_listing_counts_a_deployment_once(check):
    made = workload("w-5d9", "ReplicaSet")
    made["metadata"]["ownerReferences"] = [{"kind": "Deployment", "name": "w"}]
    assert check(manifests(workload(), made)).roles == {"w": "all"}


def test_a_rollout_may_borrow_a_deployments_template(check):
    rollout = resource("Rollout", "w", spec={"replicas": 2, "workloadRef": {"kind": "Deployment", "name": "w"}})
    assert check(manifests(workload(replicas=0), rollout)).replicas == {"deployment/w": "0", "rollout/w": "2"}


def test_names_are_qualified_only_where_they_collide(check):
    second = {"name": "jobs", "image": "shop/api:1", "env": [role("worker")]}
    pair = pod({"name": "proxy", "image": "shop/proxy"}, second, env=[role("api")])
    pair["spec"]["initContainers"] = [{"name": "migrate", "image": "shop/api:1"}]
    checked = check(manifests(workload(), workload(namespace="test"), workload("pair", template=pair)))
    assert checked.roles == {"shop/w": "all", "test/w": "all", "pair/app": "api", "pair/jobs": "worker"}


def test_naming_a_workload_leaves_out_its_sidecar(check):
    template = pod({"name": "proxy", "image": "shop/proxy"})
    assert check(manifests(workload(template=template)), processes=("w",)).roles == {"w": "none"}


HEAD = "apiVersion: apps/v1\nkind: Deployment\n"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.yaml": HEAD + "metadata:\n  name: {{ .Release.Name }}"}, "a.yaml:4: this is an unrendered template"),
        ({"a.yaml": "{{- if .Values.on }}\n" + HEAD + "{{- end }}"}, "unrendered template"),
        (manifests(workload(template=pod(env=[role("{{ .Values.role }}")]))), "unrendered template"),
        ({"kustomization.yaml": "resources: [a.yaml]"}, "kubectl kustomize"),
        (manifests(workload(template=pod(env=[role(True)]))), "value must be in quotes"),
        (manifests(workload(replicas="many")), "replicas must be a whole number"),
        (
            manifests(
                workload(template=pod(env=[key("secret", "s")])), resource("Secret", "s", data={"CRON_ROLE": "all"})
            ),
            "is not base64",
        ),
    ],
)
def test_what_kubernetes_would_not_take_is_refused(check, files, message):
    with pytest.raises(CronctlError, match=message):
        check(files)


def test_braces_in_another_objects_text_are_no_template(check):
    alerts = resource("ConfigMap", "alerts", data={"rule": "{{ $labels.pod }} is down"})
    assert check(manifests(workload(), alerts)).rules == []


def test_a_repeated_key_takes_its_last_value_as_in_kubectl(check):
    text = json.dumps(workload(replicas=1)).replace('"replicas"', '"replicas": 3,\n"replicas"')
    checked = check({"a.yaml": text})
    assert checked.replicas == {"w": "1"}
    assert checked.warnings == ["a.yaml:2: this key is repeated. kubectl takes its last value."]


def test_a_secrets_other_key_is_never_printed(check):
    secret = resource("Secret", "s", stringData={"SERVICE_ROLE": "hunter2"})
    checked = check(manifests(secret, workload(template=pod(env=[key("secret", "s", "SERVICE_ROLE")]))))
    assert (checked.roles, "hunter2" in repr(checked)) == ({"w": "invalid"}, False)
