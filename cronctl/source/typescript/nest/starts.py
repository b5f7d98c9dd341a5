"""How many times one process registers a job: its class's objects, times the schedulers that look at them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from cronctl import rules
from cronctl.jobs import ConditionalStart, State
from cronctl.schedulers import Processes
from cronctl.source.spec import JobSpec
from cronctl.source.typescript.faults import never_registered, with_fault
from cronctl.source.typescript.lang.conditions import Condition, both, either, exclude_each_other, spelt
from cronctl.source.typescript.lang.program import Program
from cronctl.source.typescript.nest.applications import NestApplication
from cronctl.source.typescript.nest.copies import NEST_SCHEDULE, Copy, by_application, count
from cronctl.source.typescript.nest.registration import Verdict
from cronctl.source.typescript.nest.schedule_module import ScheduleModules
from cronctl.text.words import join_truncated

FIRST_TO_REFUSE_A_NAME_TWICE = (12, 0, 0)  # of @nestjs/schedule; before it, the last one wins
FIRST_TO_SKIP_ALIASES = (12, 0, 4)
ONE_PROVIDER = "list the class in one module and export it, and import that module where it is needed"
ONE_ROOT = "keep one forRoot(), in the root module; the other modules need no import of ScheduleModule"


def on_condition(spec: JobSpec, condition: Condition) -> JobSpec:
    """`copies` and `started_at` then say what happens where the condition holds."""
    if not condition or spec.registered is False or spec.state is State.DISABLED:
        return spec
    if spec.condition:
        condition = both((spec.condition,), condition)
    why = f"it is registered depending on `{spelt(condition)}`"
    return replace(spec, registered=None, why_unregistered=why, state=State.CONDITIONAL, condition=spelt(condition))


def with_own_scheduler(spec: JobSpec, verdict: Verdict, program: Program) -> JobSpec:
    """For a job that the application's own code starts, which may or may not skip a class's second object."""
    applications = _in_started_applications(verdict)
    conditions = {
        application: either(copy.condition for copy in copies) for application, copies in applications.items()
    }
    spec = _started(spec, conditions)
    is_single = len(verdict.instances) == 1 and not verdict.may_have_more
    if is_single or spec.scheduler.processes is Processes.SHARE_TICKS:  # where registering it again changes nothing
        return spec
    why_maybe_same = "the application's own code may skip the second"
    counts = []
    for copies in applications.values():
        spec, number = _for_objects(
            spec, [copy._replace(why_maybe_same=copy.why_maybe_same or why_maybe_same) for copy in copies]
        )
        counts.append(number)
    return _in_one_process(_with_counts(spec, counts, verdict), list(applications), program)


def with_schedule_module(spec: JobSpec, verdict: Verdict, modules: ScheduleModules, switch: str) -> JobSpec:
    """For a job of @nestjs/schedule. `switch` is the option of `forRoot()` for its kind."""
    objects = _in_started_applications(verdict)
    if not objects:
        return spec
    roots = by_application(modules.copies(switch))
    running = [application for application in objects if application in roots]
    if not running:
        return _without_scheduler(spec, verdict, modules, switch)
    counts: list[int | None] = []
    conditions = {}
    for application in running:
        copies = _seen_by_explorer(objects[application], modules.program)
        if spec.name is None:
            spec, on_objects = _for_objects(spec, copies)
        else:
            spec, on_objects = _for_name(spec, copies, modules.program)
        spec, schedulers = _for_repeats(spec, roots[application], "is imported", ONE_ROOT)
        counts.append(on_objects and schedulers and on_objects * schedulers)
        has_root = either(root.condition for root in roots[application])
        conditions[application] = both(has_root, either(copy.condition for copy in copies))
    spec = _with_counts(_started(spec, conditions), counts, verdict)
    spec = _in_one_process(spec, running, modules.program)
    if spec.state is State.DISABLED:  # however often it is registered, it does not run
        return replace(spec, faults=tuple(fault for fault in spec.faults if fault.rule != rules.REGISTERED_TWICE.id))
    return spec


def _in_started_applications(verdict: Verdict) -> dict[NestApplication, list[Copy]]:
    started = [copy for copy in verdict.instances if copy.application.is_started]
    return by_application(started or verdict.instances)


def _started(spec: JobSpec, conditions: dict[NestApplication, Condition]) -> JobSpec:
    spec = replace(spec, started_at=tuple(application.boot for application in conditions if application.boot))
    whole = {application: both(application.condition, own) for application, own in conditions.items()}
    if len(set(whole.values())) > 1:
        starts = [
            ConditionalStart(application.boot.file, application.boot.line, spelt(condition))
            for application, condition in whole.items()
            if application.boot and condition
        ]
        spec = replace(spec, conditional_starts=tuple(starts))
    return on_condition(spec, either(whole.values()))


def _with_counts(spec: JobSpec, counts: Sequence[int | None], verdict: Verdict) -> JobSpec:
    """One count for each application."""
    if verdict.may_have_more and spec.name is None:
        return replace(spec, copies=None, why_copies=spec.why_copies or verdict.may_have_more)
    if len(set(counts)) > 1:
        return replace(spec, copies=None)
    return replace(spec, copies=next(iter(counts), 1))


def _seen_by_explorer(copies: list[Copy], program: Program) -> list[Copy]:
    """`useExisting` makes no object, but older versions find the same one again under its second name."""
    boot = copies[0].application.boot or copies[0].place
    finds_aliases = program.packages.is_before(boot.file, NEST_SCHEDULE, FIRST_TO_SKIP_ALIASES)
    if finds_aliases:
        return copies
    if finds_aliases is False:
        return [copy for copy in copies if not copy.is_alias]
    why_maybe_same = f"{NEST_SCHEDULE} skips `useExisting` from 12.0.4 on, and the version is not known"
    return [copy._replace(why_maybe_same=why_maybe_same) if copy.is_alias else copy for copy in copies]


def _for_objects(spec: JobSpec, copies: list[Copy]) -> tuple[JobSpec, int | None]:
    """Each subclass runs the job under a name of its own, so only the objects of one class are repeats."""
    by_class = defaultdict(list)
    for copy in copies:
        by_class[copy.subject].append(copy)
    counts = set()
    for of_class in by_class.values():
        help = ONE_PROVIDER
        if any(copy.is_alias for copy in of_class):
            help = "inject the class itself in place of the `useExisting` alias, or move the job to a class of its own"
        elif any("`controllers`" in copy.evidence for copy in of_class):
            help = "move the job to a class that is only a provider"
        spec, number = _for_repeats(spec, of_class, "is listed", help)
        counts.add(number)
    if len(counts) > 1:
        return spec, None
    return spec, counts.pop()


def _for_repeats(spec: JobSpec, copies: list[Copy], verb: str, help: str) -> tuple[JobSpec, int | None]:
    exact, least, is_likely_several = count(copies)
    if exact == 1:
        return spec, 1
    why = _evidence(copies, verb)
    if why not in (spec.why_copies or ""):
        spec = replace(spec, why_copies="; ".join(filter(None, (spec.why_copies, why))))
    if is_likely_several and copies[0].application.boot:
        message = "{jobs} may run more than once a tick"
        if least > 1:
            message = f"{{jobs}} will run {_times(least)} a tick"
        last = _in_order(copies)[-1].place
        spec = with_fault(spec, rules.REGISTERED_TWICE, message, why, help, is_proved=least > 1, at=last)
    return spec, exact


def _for_name(spec: JobSpec, copies: list[Copy], program: Program) -> tuple[JobSpec, int | None]:
    """One scheduler keeps one job of a name."""
    _, least, is_likely_several = count(copies)
    boot = copies[0].application.boot
    if not is_likely_several or boot is None:
        return spec, 1
    keeps_last = program.packages.is_before(boot.file, NEST_SCHEDULE, FIRST_TO_REFUSE_A_NAME_TWICE)
    if keeps_last:
        return spec, 1
    is_proved = least > 1 and keeps_last is False
    why = f"{_evidence(copies, 'is listed')}; from version 12 on, {NEST_SCHEDULE} throws on a name that it has met"
    spec = replace(spec, why_copies=why)
    message, last = "{jobs} {will} fail the boot", _in_order(copies)[-1].place
    return with_fault(spec, rules.DUPLICATE_NAME, message, why, ONE_PROVIDER, is_proved=is_proved, at=last), None


def _in_order(copies: list[Copy]) -> list[Copy]:
    """Nearest the root first, since the copy there is usually the one to keep."""
    return sorted(copies, key=lambda copy: (copy.place.file.count("/"), copy.place.file, copy.place.line))


def _evidence(copies: list[Copy], verb: str) -> str:
    places = []
    for copy in _in_order(copies):
        place = f"{copy.evidence} ({copy.place})"
        if copy.condition:
            place += f" if `{spelt(copy.condition)}`"
        places.append(place)
    subjects = " and ".join(dict.fromkeys(copy.subject for copy in copies))
    doubts = dict.fromkeys(copy.why_maybe_same for copy in copies if copy.why_maybe_same)
    return "; ".join([f"{subjects} {verb} {join_truncated(places)}", *doubts])


def _times(number: int) -> str:
    if number == 2:
        return "twice"
    return f"{number} times"


def _in_one_process(spec: JobSpec, applications: list[NestApplication], program: Program) -> JobSpec:
    """As after `NestFactory.create(AppModule)` and `NestFactory.createMicroservice(AppModule)` in one file."""
    for first, second in combinations(applications, 2):
        if not first.boot or not second.boot or first.boot.file != second.boot.file:
            continue
        if exclude_each_other(first.condition, second.condition):
            continue
        early, late = sorted((first.boot, second.boot), key=lambda place: place.line)
        why = f"the applications that are made at {early} and {late} both load it"
        spec = replace(spec, copies=None, why_copies=spec.why_copies or why)
        if first.condition == second.condition and b".close(" not in program.data(early.file):
            help = "make one application, with connectMicroservice() for a second transport"
            message = "{jobs} may run more than once a tick"
            return with_fault(spec, rules.REGISTERED_TWICE, message, why, help, is_proved=False, at=late)
    return spec


def _without_scheduler(spec: JobSpec, verdict: Verdict, modules: ScheduleModules, switch: str) -> JobSpec:
    graph = modules.graph
    applications = list(by_application(verdict.instances))
    boot = applications[0].boot
    unsure = modules.unfollowed()
    for root in modules.roots:
        if any(load.application in applications for load in graph.loads(root.call)):  # so it is switched off there
            why = f"ScheduleModule.forRoot() is given `{switch}: false`"
            help = "remove the option, or the jobs if they are meant to be off"
            spec = never_registered(spec, why, root.call.place, help, is_proved=False)
            return replace(
                spec, registered=None if unsure else False, state=State.DISABLED, condition=f"{switch}: false"
            )
    if unsure:
        why = f"the ScheduleModule at {unsure} may or may not be loaded with it"
        return replace(spec, registered=None, why_unregistered=why)
    if boot is None:
        return replace(spec, registered=None, why_unregistered="no module imports ScheduleModule.forRoot()")

    why = "no module of the application imports ScheduleModule.forRoot()"
    if modules.roots:
        why += f"; the one at {modules.roots[0].call.place} is in a module that it does not load"
    bare = modules.bare_import()
    if bare:
        why += f"; without the call, the ScheduleModule at {bare} fails the boot"
    package = modules.unread_importer(boot.file)
    if package:
        why += f", unless a module of {package} does"
    entries = map(modules.program.expression, verdict.listed)
    is_only_home = not modules.roots or (not verdict.may_have_more and all(map(graph.is_followed, entries)))
    is_read = not any(problem.may_hold_job for problem in modules.program.tree.problems.values())
    help = "add ScheduleModule.forRoot() to the root module's `imports`"
    return never_registered(spec, why, bare or boot, help, is_proved=is_only_home and is_read and not package)
