"""The scheduler that an application embeds, and that `cronctl run` serves."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, closing
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from types import ModuleType
from typing import Any, Self, TypeVar

from cronctl.config import Config, load_config
from cronctl.db.database import Database
from cronctl.db.outcomes import ProcessKind
from cronctl.errors import CronctlError, did_you_mean
from cronctl.jobs import Role, boot_line
from cronctl.runtime.boot import boot
from cronctl.runtime.discovery import JobSet, collect
from cronctl.runtime.engine import RunEngine
from cronctl.runtime.importing import import_inventoried, import_named, loaded_modules
from cronctl.runtime.loaded_job import LoadedJob
from cronctl.runtime.log import log
from cronctl.runtime.observer import Observers, RunResult
from cronctl.runtime.once import run_once, start_by_hand
from cronctl.runtime.process import SchedulerProcess, disabled_flags, open_scheduler_database
from cronctl.runtime.telemetry.logs import ensure_info_logging
from cronctl.runtime.telemetry.setup import observers_for

T = TypeVar("T")
Source = str | ModuleType | Callable[..., Any]


class Scheduler:
    """Runs an application's jobs for as long as it is entered with `async with`. It leaves signals alone.

    Args:
        jobs: Modules, their names, or job functions. By default, the modules in which the inventory finds jobs.
        instances: Objects whose methods are jobs.
        lanes: Lanes and their capacities, besides those of cronctl.yaml.
        serve: The lanes that this process works on. By default, all.
        database: A URL. By default CRONCTL_DATABASE_URL, else cronctl.yaml's.
        config: The folder from which cronctl.yaml is looked for. By default, the working folder.
    """

    def __init__(
        self,
        jobs: Iterable[Source] | Source | None = None,
        *,
        instances: Iterable[object] = (),
        lanes: Mapping[str, int] | None = None,
        serve: Iterable[str] | None = None,
        database: str | None = None,
        config: Config | Path | str | None = None,
    ) -> None:
        self._sources: list[Source] | None = _as_list(jobs)
        self._instances = list(instances)
        self._lanes = dict(lanes or {})
        self._serve: list[str] | None = _as_list(serve)
        self._database = database
        self._config = config
        self._entered: AsyncExitStack | None = None

    @cached_property
    def config(self) -> Config:
        if isinstance(self._config, Config):
            return self._config
        return load_config(Path(self._config or "."))

    @cached_property
    def database(self) -> Database:
        """The store, for an application that keeps its own tables there. It connects on first use."""
        return open_scheduler_database(self._database, self.config)

    def jobs(self) -> list[LoadedJob]:
        """The application's jobs, of every role. Raises CronctlError for a declaration that would fail the boot."""
        return self._job_set.jobs

    def job_named(self, name: str) -> LoadedJob:
        return self._job_set.named(name)

    async def __aenter__(self) -> Self:
        if self._entered:
            raise CronctlError("This scheduler is running already.")
        self._entered = AsyncExitStack()
        try:
            await self._entered.enter_async_context(self.serving())
        except BaseException:
            self._entered = None
            raise
        return self

    async def __aexit__(self, *error: object) -> None:
        entered, self._entered = self._entered, None
        if entered:
            await entered.aclose()

    @asynccontextmanager
    async def lifespan(self, application: object = None) -> AsyncIterator[None]:
        """For `FastAPI(lifespan=scheduler.lifespan)`, and Starlette's equal."""
        async with self:
            yield

    async def run_once(self, name: str, tick: datetime | None = None) -> RunResult:
        """Runs one job now, under its lease and whatever the role. Raises Skipped if it is disabled or running.

        With `tick`, a time that has passed, the run makes that tick up, unless it has done its work already.
        """
        job = self._job_set.named(name)
        with ExitStack() as stack:
            if not self._entered:  # a running scheduler still needs its connections
                stack.callback(self.database.close)
            return await run_once(job, self.config, self.database, partial(start_by_hand, tick=tick))

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[RunEngine | None]:
        """Yields nothing where the gate is off."""
        ensure_info_logging()
        role = self.config.roles.role_in(os.environ)
        if role is None:
            log.info("%s is off, so no job is registered in this process", self.config.roles.gate)
            yield None
            return
        process = self._process(role)
        observers = Observers(observers_for(process.role, process.jobs))
        engine = RunEngine(process, observers, asyncio.get_running_loop())
        with closing(process.database):
            async with observers.serving():
                await asyncio.to_thread(boot, engine)
                async with engine.running():
                    yield engine
                    if engine.lanes.running:
                        log.info("Stopping: waiting up to %g s for the runs", self.config.scheduler.grace)

    def _process(self, role: Role) -> SchedulerProcess:
        served = self._served()
        all_jobs = self._job_set.all_jobs
        ensure_info_logging()  # again, since importing the jobs may have configured logging
        own = [job for job in all_jobs if role.runs(job.declaration.scope) and job.lane in served]
        self._job_set.require_instances(own)
        process = SchedulerProcess(
            kind=ProcessKind.SCHEDULER,
            role=role.value,
            config=self.config,
            database=self.database,
            jobs=own,
            capacities=served,
            other_jobs={job.name for job in all_jobs} - {job.name for job in own},
        )
        all_scopes = [job.declaration.scope for job in all_jobs]
        own_scopes = [job.declaration.scope for job in own]
        log.info(boot_line(role, all_scopes, own_scopes))
        _report_disabled(process, all_jobs)
        return process

    @cached_property
    def _capacities(self) -> dict[str, int]:
        try:
            return replace(self.config.scheduler, lanes=self.config.scheduler.lanes | self._lanes).capacities
        except ValueError as error:
            raise CronctlError(f"Scheduler: {error}.") from None

    def _served(self) -> dict[str, int]:
        for lane in self._serve or ():
            if lane not in self._capacities:
                hint = did_you_mean(lane, self._capacities) or f" The lanes are: {', '.join(self._capacities)}."
                raise CronctlError(f"The lane {lane} is not declared.{hint}")
        return {lane: size for lane, size in self._capacities.items() if self._serve is None or lane in self._serve}

    @cached_property
    def _job_set(self) -> JobSet:
        sources: Sequence[Source] | None = self._sources
        if sources is None:
            sources = _discover(self.config)
        modules: list[ModuleType] = []
        functions: list[Callable[..., Any]] = []
        for source in sources:
            if isinstance(source, str):
                modules.append(import_named(source, self.config))
            elif isinstance(source, ModuleType):
                modules.append(source)
            elif callable(source):
                functions.append(source)
            else:
                raise CronctlError(f"{source!r} is no module or job function. Objects go in `instances=[...]`.")
        job_set = collect(_with_submodules(modules), functions, self._instances)
        job_set.check(self._capacities, self.config)
        return job_set


def load_scheduler(
    config: Config, modules: Sequence[str] = (), *, database: str | None = None, serve: Sequence[str] | None = None
) -> Scheduler:
    """Imports the named modules, or else the inventory's, and takes every job that comes in with them.

    A Scheduler at the top of one of them gives its instances and lanes, so that both ways to run it agree.
    """
    imported = _import_application(config, modules)
    own = _scheduler_in(imported)
    sources: list[Source] = [*imported]
    if own._sources is not None:
        sources += own._sources
    elif modules:  # its Scheduler() takes the inventory's jobs, which the named modules need not have imported
        sources += _discover(config)
    if database is None:
        database = own._database
    return Scheduler(
        sources,
        instances=own._instances,
        lanes=own._lanes,
        serve=serve or own._serve,
        database=database,
        config=own._config or config,
    )


def _import_application(config: Config, names: Sequence[str]) -> list[ModuleType]:
    """Returns those modules, and every module that was loaded with them."""
    loaded_before = loaded_modules()
    if names:
        sys.path.append(os.getcwd())
        modules = [import_named(name, config) for name in (*names, *config.scheduler.modules)]
    else:
        modules = _discover(config)
    modules += [module for name, module in loaded_modules().items() if name not in loaded_before]
    return list(dict.fromkeys(modules))


def _scheduler_in(modules: Sequence[ModuleType]) -> Scheduler:
    """The application's own, or else an empty one. `isinstance` would wake the application's lazy proxies."""
    found = {value for module in modules for value in vars(module).values() if issubclass(type(value), Scheduler)}
    if len(found) > 1:
        raise CronctlError(f"The imported modules hold {len(found)} Schedulers. Name the one module to run.")
    return next(iter(found), Scheduler([]))


def _as_list(given: Iterable[T] | T | None) -> list[T] | None:
    """One name, given in place of a list, must not be read letter by letter."""
    if given is None:
        return None
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(given)
    return [given]


def _discover(config: Config) -> list[ModuleType]:
    return [import_named(name, config) for name in config.scheduler.modules] + import_inventoried(config)


def _with_submodules(modules: list[ModuleType]) -> list[ModuleType]:
    packages = tuple(f"{module.__name__}." for module in modules if "__path__" in vars(module))
    submodules = [module for name, module in loaded_modules().items() if name.startswith(packages)]
    return list(dict.fromkeys(modules + submodules))


def _report_disabled(process: SchedulerProcess, all_jobs: Sequence[LoadedJob]) -> None:
    variable = process.config.roles.disabled
    flags = {"*"} | {job.declaration.flag for job in all_jobs if job.declaration.flag}
    if process.disabled:
        log.warning("%s switches off %d job(s) in this process", variable, len(process.disabled))
    for entry in sorted(disabled_flags(process.config) - flags):
        log.warning("%s names %r, which is no job's flag.%s", variable, entry, did_you_mean(entry, flags))
