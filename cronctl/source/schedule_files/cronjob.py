"""Kubernetes CronJobs."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace

from cronctl import rules
from cronctl.errors import CronctlError
from cronctl.formats.kubernetes import Manifests, cronjob_schedule, is_manifest, name_of
from cronctl.formats.nodes import Node, parse_nodes
from cronctl.jobs import EXEC, Fault, PassedOver, State
from cronctl.schedulers import KUBERNETES
from cronctl.source.files import FileTree, line_at
from cronctl.source.schedule_files.entries import running, unless_filled_in
from cronctl.source.spec import Every, JobSpec

KIND = re.compile(r"""(?:^[ \t-]*kind|"kind"):[ \t]*["']?CronJob\b|^  jobTemplate:""", re.MULTILINE)
PATCH = re.compile(r"""^[^#\n]*path"?: *["']?/spec/schedule\b""", re.MULTILINE)
AT_LEAST_HOURLY = re.compile(r"@hourly|\S+\s+\*(?:/1)?\s.*")


def find(tree: FileTree, path: str, text: str) -> Iterator[JobSpec | PassedOver]:
    patch = PATCH.search(text)
    if patch:
        yield PassedOver(
            file=path,
            line=line_at(text, patch.start()),
            what="a patch changes a CronJob's schedule, so the listed one may not be the deployed one",
            help="render it into the project, as with `kustomize build DIR > rendered.yaml`",
        )
    kind = KIND.search(text)
    if not kind:
        return
    try:
        documents, _ = parse_nodes(text.encode(), path)
        manifests = Manifests(filter(is_manifest, documents))
        cronjobs = [node for node in manifests.of_kind("CronJob") if node["spec"]["schedule"]]  # a patch may have none
        jobs = [_job(node, manifests.pod_template(node)) for node in cronjobs]
    except CronctlError:
        if "{{" not in text and "{%" not in text:
            raise
        yield PassedOver(
            file=path,
            line=line_at(text, kind.start()),
            what="an unrendered template with a CronJob",
            help="render it into the project, as with `helm template CHART > rendered.yaml`",
        )
    else:
        yield from jobs
        yield from filter(None, map(_miswritten, filter(is_manifest, documents)))


def _miswritten(node: Node) -> PassedOver | None:
    """A manifest that is meant as a CronJob, and that Kubernetes refuses."""
    template, kind = node["spec"]["jobTemplate"], node["kind"].text
    if not template or not node["apiVersion"].text.startswith("batch/"):
        return None
    if kind != "CronJob":
        what = f"a manifest with a jobTemplate whose kind is {kind}, and not CronJob"
    elif template["schedule"] or template["spec"]["schedule"] or node["schedule"]:
        what = "a CronJob whose schedule is not at spec.schedule"
    else:
        return None
    return PassedOver(file=node.file, line=node["kind"].line, what=what, help="correct the file")


def _job(cronjob: Node, pod: Node | None) -> JobSpec:
    spec = cronjob["spec"]
    schedule, zone = cronjob_schedule(spec["schedule"].text)
    job = JobSpec(
        file=cronjob.file,
        line=spec["schedule"].line,
        via="CronJob",
        scheduler=KUBERNETES,
        schedule=unless_filled_in(schedule) if isinstance(schedule, str) else Every(schedule),
        timezone=unless_filled_in(zone or spec["timeZone"].text) or None,
        name=unless_filled_in(name_of(cronjob)) or None,
    )
    deadline = spec["jobTemplate"]["spec"]["activeDeadlineSeconds"]
    if type(deadline.value) is int:
        job = replace(job, timeout_seconds=deadline.value)
    if spec["suspend"].is_on(default=False):
        job = replace(job, state=State.PAUSED, condition="suspend: true")
    containers = pod["spec"]["containers"].items() if pod else []
    job = running("\n".join(map(_command, containers)), job)

    is_whole = any(container["image"] for container in containers)  # and not a patch of one that is
    is_guarded = spec["concurrencyPolicy"] or deadline or job.via == EXEC
    if is_whole and not is_guarded and AT_LEAST_HOURLY.fullmatch(str(schedule)):
        return replace(job, faults=(_overlap(job),))
    return job


def _command(container: Node) -> str:
    words = [word.text for key in ("command", "args") for word in container[key].items()]
    scripts = [word for word in words if "cronctl exec" in word]  # sh -c "cronctl exec ..."
    return "\n".join([*scripts, shlex.join(words)]).replace("\\\n", " ")


def _overlap(job: JobSpec) -> Fault:
    return Fault(
        rule=rules.OVERLAPPING_RUNS.id,
        file=job.file,
        line=job.line,
        message="slow runs of {jobs} pile up",
        detail="with no concurrencyPolicy, Kubernetes starts a run beside the last one, and nothing ends a stuck one",
        help="set `concurrencyPolicy: Forbid` and the job's `activeDeadlineSeconds`, or `Allow` if overlap is meant",
    )
