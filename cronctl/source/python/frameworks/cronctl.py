"""cronctl's own `@job` and `@daily_pass`."""

from dataclasses import replace

from cronctl.schedulers import CRONCTL
from cronctl.source.python.declarations import PythonFramework, PythonJob, cron_schedule
from cronctl.source.python.flags import flag_name
from cronctl.source.python.lang.call_sites import CallSite
from cronctl.source.python.lang.program import KnownPackage, PythonProgram
from cronctl.source.python.lang.syntax import enclosing_scope, is_conditional
from cronctl.source.python.lang.values import (
    Expr,
    ExternalName,
    Text,
    Value,
    as_bool,
    as_seconds,
    as_text,
    as_unknown,
)
from cronctl.source.python.signatures import rejected_keyword
from cronctl.source.python.wrappers import declared_by
from cronctl.source.python.zones import zone_name
from cronctl.source.spec import Unknown

DECORATORS = ("job", "daily_pass")
KEYWORDS = (
    *("schedule", "scope", "flag", "name", "timeout", "timezone", "lane", "spread", "monitor"),
    *("catch_up", "retries", "retry_delay"),
)


def find(program: PythonProgram) -> list[PythonJob]:
    if not program.contains("from cronctl", "import cronctl"):
        return []
    return [_with_registration(job) for name in DECORATORS for job in declared_by(program, name, _read)]


def scope_name(value: Value, at: Expr) -> Text:
    """`worker`, for `Scope.WORKER` or the string."""
    if isinstance(value, ExternalName) and value.name.startswith("cronctl.") and ".Scope." in value.name:
        return value.name.partition(".Scope.")[2].removesuffix(".value").lower()
    return as_text(value, at)


def _read(call: CallSite) -> PythonJob | None:
    module, _, name = call.external_name.rpartition(".")
    if module.partition(".")[0] != "cronctl" or name not in DECORATORS:
        return None
    get, at = call.arguments.get, call.at
    schedule = cron_schedule("cronctl", get("schedule", 0), at)
    return PythonJob(
        at=at,
        via=f"@{name}",
        scheduler=CRONCTL,
        schedule=replace(schedule, timezone=zone_name(get("timezone"), at) or "UTC"),
        task=call.decorated,
        name=call.text("name"),
        scope=scope_name(get("scope"), at),
        flag=flag_name(get("flag"), at),
        flag_value=get("flag"),
        timeout_seconds=as_seconds(get("timeout"), at),
        lane=call.text("lane"),
        takes_scope=True,
        takes_flag=True,
        is_daily_pass=name == "daily_pass",
        spread=_spread(call),
        invalid=rejected_keyword(f"@{name}", call.arguments.keywords, KEYWORDS) or _why_no_pass(name, call),
    )


def _why_no_pass(name: str, call: CallSite) -> str | None:
    if name == "daily_pass" and scope_name(call.arguments.get("scope"), call.at) == "both":
        return "a daily pass writes under a lease, which the scope `both` does not have"
    return None


def _spread(call: CallSite) -> bool | Unknown:
    given = call.arguments.find("spread")
    if not given:
        return call.arguments.keywords.unknown_keys or True
    is_spread = as_bool(given.value)
    if is_spread is None:
        return as_unknown(given.value, given)
    return is_spread


def _with_registration(job: PythonJob) -> PythonJob:
    """`cronctl run` imports every module that has a job, so only its place in the module leaves a doubt."""
    scope = enclosing_scope(job.at.node)
    if scope.type == "class_definition":
        job = replace(job, why_unregistered="it is a method, and runs if the application makes an instance")
    if is_conditional(job.at.node):
        return job
    return replace(job, key_space="cronctl", registered=scope.type == "module" or None)


FRAMEWORK = PythonFramework(
    title="@job",
    libraries=(KnownPackage("cronctl", "jobs.py"),),
    find=find,
)
