"""CronJobs and their Jobs, as `kubectl get cronjobs,jobs -o json` printed them. cronctl talks to no cluster."""

import json
import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any, Self

from cronctl.backends.protocol import Plan, RunPlan, SchedulerStore, StoreProfile
from cronctl.backends.snapshot import LatestRun, Part, ScheduleState, Snapshot, StoredSchedule, Switch
from cronctl.backends.switching import SwitchRequest, paused_keys
from cronctl.backends.target import KubectlOutput, Target
from cronctl.db.outcomes import Outcome
from cronctl.errors import CronctlError, Refused
from cronctl.history import PastRun, RunFilter
from cronctl.schedulers import KUBERNETES
from cronctl.text.words import format_duration

COMMAND = "kubectl get cronjobs,jobs -o json"
TICK_ANNOTATION = "batch.kubernetes.io/cronjob-scheduled-timestamp"
PILED_UP_AFTER = timedelta(hours=1)

Object = dict[str, Any]


class Kubernetes(SchedulerStore):
    name = "kubernetes"
    tables = ()
    profile = StoreProfile(
        title="Kubernetes",
        scheduler=KUBERNETES.name,
        process="the CronJob controller",
        grace=60,
        template_suffixes=(".yaml", ".yml"),
        history="keeps only the latest Jobs: by default 3 that succeeded and 1 that failed",
    )

    def __init__(self, output: KubectlOutput) -> None:
        self.location = output.name
        self.at = output.at
        try:
            document = json.loads(output.content)
            items = document["items"] if document["kind"].endswith("List") else [document]
            self.cronjobs = _by_name([item for item in items if item["kind"] == "CronJob"])
            self.runs = _runs_by_name(self.cronjobs, [item for item in items if item["kind"] == "Job"])
            self.schedules = [_schedule(name, cronjob, self.runs[name]) for name, cronjob in self.cronjobs.items()]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise CronctlError(f"{output.name} is not what `{COMMAND}` prints.") from None

    @classmethod
    def find(cls, target: Target) -> Self | None:
        if target.kubernetes is None:
            return None
        return cls(target.kubernetes)

    def snapshot(self, parts: Part = Part.ALL) -> Snapshot:
        switches = [Switch(key) for key in paused_keys(self.schedules, self.name)]
        runs = [_latest_run(one, self.runs[one.name], self.cronjobs[one.name], self.at) for one in self.schedules]
        return Snapshot(self.at, schedules=self.schedules, switches=switches, runs=runs).only(parts)

    def past_runs(self, schedules: Sequence[StoredSchedule], wanted: RunFilter) -> list[PastRun]:
        return [run for stored in schedules for run in self.runs[stored.name]]

    def plan_switch(self, request: SwitchRequest) -> Plan:
        cronjobs = [self.cronjobs[key.name] for key in request.keys]
        lines = [_patch(cronjob, suspend=request.off) for cronjob in cronjobs]
        if request.off:
            effect = "Active Jobs go on. `kubectl apply` undoes it if the manifest says `suspend: false`."
        else:
            effect = "The latest missed tick then starts at once"
            deadlines = [cronjob["spec"].get("startingDeadlineSeconds") for cronjob in cronjobs]
            if all(deadlines):
                effect += f", unless it is more than {format_duration(max(deadlines))} old"
            effect += "."
        compares = "If the server rejects the line, this is another cluster or the CronJob has changed: list it again."
        raise _left_to_kubectl(lines, f"{effect}\n{compares}")

    def plan_trigger(self, job: StoredSchedule, tick: datetime | None) -> RunPlan:
        cronjob = self.cronjobs[job.name]
        name = f"{_name(cronjob)}-{int(self.at.timestamp())}"
        line = _kubectl(cronjob, "create", "job", name, f"--from=cronjob/{_name(cronjob)}")
        raise _left_to_kubectl([line], "`Forbid` does not see that Job, so a scheduled one can start beside it.")


def _patch(cronjob: Object, *, suspend: bool) -> str:
    """It fails in any other cluster, and a resume also after any edit, such as a colleague's own suspend.

    `resourceVersion` would fail at each run, which changes the status.
    """
    compared = ("uid",) if suspend else ("uid", "generation")
    metadata = cronjob["metadata"]
    steps = [{"op": "test", "path": f"/metadata/{key}", "value": metadata[key]} for key in compared if key in metadata]
    steps.append({"op": "add", "path": "/spec/suspend", "value": suspend})
    patch = json.dumps(steps, separators=(",", ":"))
    return _kubectl(cronjob, "patch", "cronjob", _name(cronjob), "--type=json", "-p", patch)


def _left_to_kubectl(lines: Sequence[str], effect: str) -> Refused:
    return Refused("\n".join(["Nothing was changed: cronctl does not write to a cluster. Run:", *lines, effect]))


def _kubectl(cronjob: Object, *arguments: str) -> str:
    return shlex.join(["kubectl", "--namespace", cronjob["metadata"]["namespace"], *arguments])


def _name(item: Object) -> str:
    return str(item["metadata"]["name"])


def _full_name(item: Object) -> str:
    return f"{item['metadata']['namespace']}/{_name(item)}"


def _by_name(cronjobs: Sequence[Object]) -> dict[str, Object]:
    """A name that stands in several namespaces becomes `namespace/name`."""
    uses = Counter(map(_name, cronjobs))
    named = {_name(cronjob) if uses[_name(cronjob)] == 1 else _full_name(cronjob): cronjob for cronjob in cronjobs}
    return dict(sorted(named.items()))


def _time(text: str | None) -> datetime | None:
    if not text:
        return None
    return datetime.fromisoformat(text)


def _runs_by_name(cronjobs: dict[str, Object], jobs: Sequence[Object]) -> dict[str, list[PastRun]]:
    """Oldest first."""
    names = {cronjob["metadata"]["uid"]: name for name, cronjob in cronjobs.items()}
    runs: dict[str, list[PastRun]] = defaultdict(list)
    for job in sorted(jobs, key=lambda job: job["metadata"]["creationTimestamp"]):
        for owner in job["metadata"].get("ownerReferences", ()):
            name = names.get(owner["uid"])
            if name:
                runs[name].append(_run(name, len(runs[name]) + 1, job))
    return runs


def _run(name: str, number: int, job: Object) -> PastRun:
    from cronctl.text.secrets import hide_secrets  # every database command loads this module

    metadata, status = job["metadata"], job.get("status", {})
    conditions = {one["type"]: one for one in status.get("conditions", ()) if one["status"] == "True"}
    outcome, ended, error = Outcome.RUNNING, None, None
    if "Complete" in conditions:
        outcome, ended = Outcome.SUCCEEDED, _time(status.get("completionTime"))
    elif "Failed" in conditions:
        failure = conditions["Failed"]
        outcome = Outcome.TIMED_OUT if failure.get("reason") == "DeadlineExceeded" else Outcome.FAILED
        ended = _time(failure.get("lastTransitionTime"))
        error = hide_secrets(f"Job {_name(job)}: {failure.get('message') or failure.get('reason')}")
    started = datetime.fromisoformat(status.get("startTime") or metadata["creationTimestamp"])
    tick = _time(metadata.get("annotations", {}).get(TICK_ANNOTATION))
    return PastRun.elsewhere(name, number, started, outcome, tick=tick, ended=ended, error=error)


def _latest_run(stored: StoredSchedule, runs: Sequence[PastRun], cronjob: Object, now: datetime) -> LatestRun:
    """Successes may be deleted sooner than failures, so a failure counts only after the CronJob's last success."""
    last_success = _time(cronjob.get("status", {}).get("lastSuccessfulTime"))
    name, last_tick = stored.name, stored.last_tick
    ended = [run for run in runs if run.outcome != Outcome.RUNNING]
    failures = list(takewhile(lambda run: run.outcome != Outcome.SUCCEEDED, reversed(ended)))
    failures = [run for run in failures if not last_success or run.ended >= last_success]
    if failures:
        return LatestRun(name, failures[0].outcome, failures[0].ended, len(failures), failures[0].error)

    # A Job whose pod cannot start never fails. Under `Allow` the next ones pile up beside it.
    active = [run for run in runs if run.outcome == Outcome.RUNNING]
    stuck = [run for run in active if not last_success or run.started > last_success]
    if len(stuck) > 1 and now - stuck[0].started > PILED_UP_AFTER:
        error = f"the oldest began {format_duration(now - stuck[0].started)} ago: see whether their pods can start"
        return LatestRun(name, Outcome.RUNNING, None, len(stuck), error)

    if last_success and (not last_tick or last_success >= last_tick):
        return LatestRun(name, Outcome.SUCCEEDED, last_success)
    # Under `Replace` each is deleted by the next, so a success counts only if no tick lies between it and this run.
    following = last_success and stored.tick_after(last_success)
    if active and following and last_tick and following >= last_tick:
        return LatestRun(name, Outcome.SUCCEEDED, last_success)
    return LatestRun(name)


def _schedule(name: str, cronjob: Object, runs: Sequence[PastRun]) -> StoredSchedule:
    from cronctl.formats.kubernetes import cronjob_schedule  # with YAML, which no other store needs

    spec, status = cronjob["spec"], cronjob.get("status", {})
    schedule, zone = cronjob_schedule(spec["schedule"])
    last_tick = _time(status.get("lastScheduleTime"))
    running_since = min((run.started for run in runs if run.outcome == Outcome.RUNNING), default=None)
    blocked_since = None
    if spec.get("concurrencyPolicy") == "Forbid" and status.get("active"):
        blocked_since = running_since or last_tick
    # `Forbid` skips the ticks that fall in a run, and starts none of them that is past its deadline by the run's end.
    since = _time(cronjob["metadata"]["creationTimestamp"])
    if spec.get("concurrencyPolicy") == "Forbid" and since:
        since = max([since, *(run.ended for run in runs)])
    return StoredSchedule(
        name=name,
        scheduler=KUBERNETES.name,
        cron=schedule if isinstance(schedule, str) else None,
        every_seconds=None if isinstance(schedule, str) else schedule,
        timezone=zone or spec.get("timeZone"),
        last_tick=last_tick,
        since=since,
        aliases=frozenset((_name(cronjob), _full_name(cronjob))),
        state=ScheduleState.PAUSED if spec.get("suspend") else None,
        removal=f"`{_kubectl(cronjob, 'delete', 'cronjob', _name(cronjob))}`. "
        "If a chart or another project deploys it, list it under lint.ignore",
        from_source=not cronjob["metadata"].get("ownerReferences"),  # an operator made it, as for a database's backups
        blocked_since=blocked_since,
        running_since=running_since or blocked_since,
    )
