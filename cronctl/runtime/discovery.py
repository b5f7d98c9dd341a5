"""Finding an application's jobs in its modules and objects, and checking them as a whole."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

from cronctl.config import Config
from cronctl.errors import CronctlError, did_you_mean
from cronctl.runtime.declaration import JOBS_ATTRIBUTE, Declaration, declarations_on
from cronctl.runtime.loaded_job import LoadedJob

Function = Callable[..., Any]
Key = tuple[Declaration, int | None]  # with the instance's id, so that one met twice counts once


@dataclass(frozen=True)
class JobSet:
    jobs: list[LoadedJob]
    unbound: list[LoadedJob]  # methods with no instance: known, and not to be called

    def check(self, lanes: Collection[str], config: Config) -> None:
        everything = [*self.jobs, *self.unbound]
        if not everything:
            raise CronctlError(f"No job was found in {config.root}. Declare one with @job, or name its module.")
        for name, count in Counter(job.name for job in everything).items():
            if count > 1:
                places = dict.fromkeys(_place(job) for job in everything if job.name == name)
                cause = " and ".join(places) if len(places) > 1 else f"{count} of {next(iter(places))}"
                raise CronctlError(f"Job {name} is declared more than once: {cause}. A name is one job's lease.")
        for job in everything:
            if job.schedule is None:
                raise CronctlError(f"Job {job.name}: it has no schedule.")
            if job.lane not in lanes:
                hint = did_you_mean(job.lane, lanes) or " Add it to `scheduler.lanes` in cronctl.yaml."
                raise CronctlError(f"Job {job.name}: the lane {job.lane} is not declared.{hint}")
        for check in dict.fromkeys(job.declaration.check for job in everything if job.declaration.check):
            check({job.name: job.function for job in everything if job.declaration.check is check}, config)

    def named(self, name: str) -> LoadedJob:
        known = {job.name: job for job in (*self.jobs, *self.unbound)}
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


def collect(modules: Sequence[ModuleType], functions: Iterable[Function], instances: Iterable[object]) -> JobSet:
    found: dict[Key, Function] = {}
    for function in functions:
        found.update(_required(function, _of_function(function)))
    for instance in instances:
        found.update(_required(instance, _of_instance(instance)))
    methods: dict[Declaration, Function] = {}
    for module in modules:
        for declaration, function in vars(module).get(JOBS_ATTRIBUTE, {}).items():
            if callable_now := _in_module(module, declaration, function):
                found.setdefault((declaration, None), callable_now)
            else:
                methods[declaration] = function
    owners = [*instances, *_module_instances(modules, methods.keys() - _covered(instances) - {key[0] for key in found})]
    for instance in owners:
        for key, function in _of_instance(instance):
            found.setdefault(key, function)
    missing = methods.keys() - _covered(owners) - {key[0] for key in found}
    return JobSet(
        [LoadedJob.load(declaration, function) for (declaration, _), function in found.items()],
        [
            LoadedJob.load(declaration, _stand_in(methods[declaration]))
            for declaration in methods
            if declaration in missing
        ],
    )


def _required(source: object, jobs: Iterator[tuple[Key, Function]]) -> dict[Key, Function]:
    if not (found := dict(jobs)):
        what = getattr(source, "__qualname__", None) or f"An instance of {type(source).__qualname__}"
        raise CronctlError(f"{what} was given to the scheduler, and carries no @job.")
    return found


def _of_function(function: Function) -> Iterator[tuple[Key, Function]]:
    owner = getattr(function, "__self__", None)
    for declaration in declarations_on(function):
        yield (declaration, None if owner is None or isinstance(owner, type) else id(owner)), function


def _of_instance(instance: object) -> Iterator[tuple[Key, Function]]:
    for name, member in _job_members(type(instance)).items():
        shared = isinstance(member, staticmethod | classmethod)
        for declaration in declarations_on(member):
            yield (declaration, None if shared else id(instance)), getattr(instance, name)


def _job_members(kind: type) -> dict[str, object]:
    """An override keeps the schedule of the method that it replaces, unless it declares its own."""
    return {
        name: member for base in kind.__mro__[::-1] for name, member in vars(base).items() if declarations_on(member)
    }


def _declared_in(kind: type) -> set[Declaration]:
    return {each for base in kind.__mro__ for member in vars(base).values() for each in declarations_on(member)}


def _covered(instances: Iterable[object]) -> set[Declaration]:
    return {declaration for instance in instances for declaration in _declared_in(type(instance))}


def _in_module(module: ModuleType, declaration: Declaration, function: Function) -> Function | None:
    """What its name means now, which includes the decorators above @job. None for a method that needs an instance."""
    if isinstance(function, partial):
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
        return None
    return getattr(holder, name) if declaration in declarations_on(member) else function


def _module_instances(modules: Sequence[ModuleType], wanted: set[Declaration]) -> list[object]:
    values = [value for module in modules if wanted for value in vars(module).values()]
    kinds = {kind for kind in set(map(type, values)) if not wanted.isdisjoint(_declared_in(kind))}
    return [value for value in values if type(value) in kinds]


def _stand_in(method: Function) -> Function:
    """Bound to nothing, so that its declaration and its signature can still be checked."""
    return MethodType(method, object())


def _place(job: LoadedJob) -> str:
    return f"{getattr(job.function, '__module__', '')}.{getattr(job.function, '__qualname__', job.name)}"
