"""Finding an application's jobs in its modules and objects, and checking them as a whole."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

from cronctl.config import Config
from cronctl.errors import CronctlError, did_you_mean
from cronctl.runtime.declaration import JOBS_ATTRIBUTE, JobDeclaration, declarations_on
from cronctl.runtime.loaded_job import LoadedJob
from cronctl.schedulers import CRONCTL

Function = Callable[..., Any]
Key = tuple[JobDeclaration, int | None]  # with the instance's id, so that one met twice counts once


@dataclass(frozen=True)
class JobSet:
    jobs: list[LoadedJob]
    unbound: list[LoadedJob]  # methods with no instance: known, and not to be called

    @property
    def all_jobs(self) -> list[LoadedJob]:
        return [*self.jobs, *self.unbound]

    def check(self, lanes: Collection[str], config: Config) -> None:
        all_jobs = self.all_jobs
        if not all_jobs:
            raise _no_jobs(config)
        for name, count in Counter(job.name for job in all_jobs).items():
            if count > 1:
                places = list(dict.fromkeys(_qualified_name(job) for job in all_jobs if job.name == name))
                cause = " and ".join(places)
                if len(places) == 1:
                    cause = f"{count} of {cause}"
                raise CronctlError(f"Job {name} is declared more than once: {cause}. A name is one job's lease.")
        for job in all_jobs:
            if job.schedule is None:
                raise CronctlError(f"Job {job.name}: it has no schedule.")
            if job.lane not in lanes:
                hint = did_you_mean(job.lane, lanes) or " Add it to `scheduler.lanes` in cronctl.yaml."
                raise CronctlError(f"Job {job.name}: the lane {job.lane} is not declared.{hint}")
        for check in dict.fromkeys(job.declaration.check for job in all_jobs if job.declaration.check):
            check({job.name: job.function for job in all_jobs if job.declaration.check is check}, config)

    def named(self, name: str) -> LoadedJob:
        known = {job.name: job for job in self.all_jobs}
        if name not in known:
            hint = did_you_mean(name, known) or " `cronctl inventory` lists them."
            raise CronctlError(f"No job is named {name}.{hint}")
        self.require_instances([known[name]])
        return known[name]

    def require_instances(self, jobs: Collection[LoadedJob]) -> None:
        for job in self.unbound:
            if job in jobs:
                raise CronctlError(
                    f"Job {job.name} is a method, and no instance was handed over, so it would never run.\n"
                    "Pass one in Scheduler(instances=[...]), or keep one at the top of a module in `scheduler.modules`."
                )


def collect(modules: Sequence[ModuleType], functions: Iterable[Function], instances: Sequence[object]) -> JobSet:
    found: dict[Key, Function] = {}
    for function in functions:
        found.update(_require_jobs(function, _jobs_of_function(function)))
    for instance in instances:
        found.update(_require_jobs(instance, _jobs_of_instance(instance)))

    methods: dict[JobDeclaration, Function] = {}
    for module in modules:
        for declaration, function in vars(module).get(JOBS_ATTRIBUTE, {}).items():
            resolved = _resolve_in_module(module, declaration, function)
            if resolved:
                found.setdefault((declaration, None), resolved)
            else:
                methods[declaration] = function

    # A method that was given no instance takes those at the top of the modules: `payouts = PayoutService()`.
    unbound = methods.keys() - _covered(instances) - {declaration for declaration, _ in found}
    module_instances = _module_instances(modules, unbound)
    for instance in module_instances:
        for key, function in _jobs_of_instance(instance):
            found.setdefault(key, function)
    unbound -= _covered(module_instances)

    jobs = [LoadedJob.load(declaration, function) for (declaration, _), function in found.items()]
    stand_ins = [LoadedJob.load(each, _stand_in(method)) for each, method in methods.items() if each in unbound]
    return JobSet(jobs, stand_ins)


def _require_jobs(source: object, jobs: Iterator[tuple[Key, Function]]) -> dict[Key, Function]:
    found = dict(jobs)
    if not found:
        what = getattr(source, "__qualname__", None) or f"An instance of {type(source).__qualname__}"
        raise CronctlError(f"{what} was given to the scheduler, and carries no @job.")
    return found


def _jobs_of_function(function: Function) -> Iterator[tuple[Key, Function]]:
    owner = getattr(function, "__self__", None)
    instance_id = None
    if owner is not None and not isinstance(owner, type):
        instance_id = id(owner)
    for declaration in declarations_on(function):
        yield (declaration, instance_id), function


def _jobs_of_instance(instance: object) -> Iterator[tuple[Key, Function]]:
    for name, member in _job_members(type(instance)).items():
        instance_id = None if isinstance(member, staticmethod | classmethod) else id(instance)
        for declaration in declarations_on(member):
            yield (declaration, instance_id), getattr(instance, name)


def _job_members(kind: type) -> dict[str, object]:
    """An override keeps the schedule of the method that it replaces, unless it declares its own."""
    return {
        name: member
        for base in reversed(kind.__mro__)
        for name, member in vars(base).items()
        if declarations_on(member)
    }


def _declared_in(kind: type) -> set[JobDeclaration]:
    return {each for base in kind.__mro__ for member in vars(base).values() for each in declarations_on(member)}


def _covered(instances: Iterable[object]) -> set[JobDeclaration]:
    """The declarations that these instances run or override."""
    return {declaration for instance in instances for declaration in _declared_in(type(instance))}


def _resolve_in_module(module: ModuleType, declaration: JobDeclaration, function: Function) -> Function | None:
    """What its name means now, which includes the decorators above @job. None for a method that needs an instance."""
    if isinstance(function, partial):  # job(...)(service.payout)
        return function
    *outer, name = getattr(function, "__qualname__", "").split(".")
    holder: object = module
    for part in outer:
        holder = getattr(holder, part, None)
    member = getattr(holder, "__dict__", {}).get(name)
    if type(member) is FunctionType and not declarations_on(member) and function.__module__ == module.__name__:
        raise CronctlError(
            f"Job {declaration.name} would run without the decorator above its @job: {name} is now another function.\n"
            "Give that decorator's wrapper `@functools.wraps(function)`."
        )
    if outer and outer[-1] != "<locals>" and not isinstance(member, staticmethod | classmethod):
        return None  # PayoutService.payout
    if declaration in declarations_on(member):  # @traced above @job, with functools.wraps
        resolved: Function = getattr(holder, name)
        return resolved
    return function  # make_job.<locals>.payout


def _module_instances(modules: Sequence[ModuleType], wanted: set[JobDeclaration]) -> list[object]:
    if not wanted:
        return []
    values = [value for module in modules for value in vars(module).values()]
    kinds = {kind for kind in set(map(type, values)) if not wanted.isdisjoint(_declared_in(kind))}
    return [value for value in values if type(value) in kinds]


def _stand_in(method: Function) -> Function:
    """Bound to nothing, so that its declaration and its signature can still be checked."""
    return MethodType(method, object())


def _qualified_name(job: LoadedJob) -> str:
    return f"{getattr(job.function, '__module__', '')}.{getattr(job.function, '__qualname__', job.name)}"


def _no_jobs(config: Config) -> CronctlError:
    from cronctl.source.read import read_inventory

    schedulers = {job.scheduler for job in read_inventory(config.root, config, jobs_only=True).jobs}
    if schedulers and CRONCTL.name not in schedulers:
        return CronctlError(
            f"No job was found for cronctl's scheduler in {config.root}.\n"
            f"Its jobs run on {' and '.join(sorted(schedulers))}, and need no `cronctl run`."
        )
    return CronctlError(f"No job was found in {config.root}. Declare one with @job, or name its module.")
