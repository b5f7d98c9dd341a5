"""One run of one job, under its lease, outside any schedule."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from datetime import UTC, datetime
from functools import partial

from cronctl.audit import current_actor
from cronctl.config import Config
from cronctl.db.audit import audited
from cronctl.db.database import Database
from cronctl.db.failures import Busy
from cronctl.db.make_up import REFUSALS
from cronctl.db.outcomes import ClaimVerdict, ProcessKind
from cronctl.db.requests import ExtraRun
from cronctl.errors import Refused
from cronctl.runtime.boot import prune_history
from cronctl.runtime.both_jobs import SwitchPoller
from cronctl.runtime.engine import RunEngine
from cronctl.runtime.execution import Execution
from cronctl.runtime.leases import AuditedRun
from cronctl.runtime.loaded_job import LoadedJob
from cronctl.runtime.observer import Observers, RunResult
from cronctl.runtime.process import SchedulerProcess
from cronctl.runtime.task_loop import backoff
from cronctl.runtime.telemetry.setup import observers_for

CLAIM_TRIES = 9  # about five seconds
PRUNE_EVERY = 50  # runs, since a database may have no scheduler to do it

Claim = Callable[[], Execution | None]  # None: ask again
Start = Callable[[RunEngine, LoadedJob, float | None], Awaitable[int]]  # given the tick, it returns the fence


class Skipped(Refused):
    def __init__(self, name: str, verdict: ClaimVerdict, reason: str | None = None) -> None:
        self.verdict = verdict
        super().__init__(f"{name} did not run: {reason or REFUSALS[verdict]}.")


async def run_once(
    job: LoadedJob,
    config: Config,
    database: Database,
    *,
    kind: ProcessKind = ProcessKind.ONCE,
    choose_tick: Callable[[float], float] | None = None,
    on_start: Callable[[RunEngine], None] | None = None,
    record: AuditedRun | None = None,
    start: Start | None = None,
) -> RunResult:
    """Raises Skipped or DatabaseError if the job did not begin. Cancelling this is a shutdown, with its grace period.

    `choose_tick` is given the database's time, and returns the tick to use up; an early one is waited for.
    """
    observers = Observers(observers_for(kind.value, [job]))
    process = SchedulerProcess(
        kind=kind,
        role=kind.value,
        config=config,
        database=database,
        jobs=[job],
        capacities={job.lane: 1},
    )
    if process.disabled:
        raise Skipped(job.name, ClaimVerdict.DISABLED, f"{config.roles.disabled} switches it off in this environment")
    engine = RunEngine(process, observers, asyncio.get_running_loop())
    ended: Future[RunResult] = Future()
    engine.on_finish = lambda _, result: ended.set_result(result)
    await asyncio.to_thread(engine.leases.register)
    async with observers.serving(), engine.running():
        if on_start:
            on_start(engine)
        tick = None
        if choose_tick:
            tick = choose_tick(process.clock.now())
        start = start or partial(_start_by_hand, record=record)
        fence = await start(engine, job, tick)
        result = await asyncio.shield(asyncio.wrap_future(ended))
    if fence % PRUNE_EVERY == PRUNE_EVERY - 1:
        await asyncio.to_thread(prune_history, process)
    return result


async def _start_by_hand(engine: RunEngine, job: LoadedJob, tick: float | None, record: AuditedRun | None) -> int:
    claim = _claim_by_hand if job.is_leased else _without_lease
    return await start_run(engine, job, tick, partial(claim, engine, job, tick, record))


async def start_run(engine: RunEngine, job: LoadedJob, tick: float | None, claim: Claim) -> int:
    """Returns the run's fence."""
    clock = engine.process.clock
    for tries in range(CLAIM_TRIES):
        while tick is not None and clock.now() < tick:
            await asyncio.sleep(tick - clock.now())
        execution = await asyncio.to_thread(_try_to_start, engine, job, claim)
        if execution:
            return execution.state.fence
        await asyncio.sleep(backoff(tries, longest=2))
    raise Busy(f"{job.name} did not run: another open transaction has its row or its lease locked.")


def _try_to_start(engine: RunEngine, job: LoadedJob, claim: Claim) -> Execution | None:
    """All on one thread, so that a cancellation cannot come between the claim and the start."""
    if not engine.lanes.reserve(job):
        raise Refused(f"{job.name} did not run: the process was told to stop.")
    return engine.start_or_unreserve(job, claim)


def _claim_by_hand(
    engine: RunEngine, job: LoadedJob, tick: float | None, record: AuditedRun | None
) -> Execution | None:
    """It may make up any tick that has not done its work. If it is refused, the tick stays as it was."""
    extra = ExtraRun(
        job=job.name,
        tick=datetime.fromtimestamp(tick, UTC) if tick else None,
        due=datetime.fromtimestamp(engine.process.clock.now(), UTC),
        requested_by=current_actor(),
    )
    return claim_out_of_turn(engine, job, extra, record)


def claim_out_of_turn(
    engine: RunEngine, job: LoadedJob, extra: ExtraRun, record: AuditedRun | None = None
) -> Execution | None:
    owner = engine.process.new_owner()
    claim, trusted_until = engine.leases.claim_extra(job, extra, owner, record)
    verdict, fence = claim.result.verdicts[job.name]
    if fence is None:
        raise_if_skipped(engine, job, verdict)
        return None
    return engine.extra_execution(job, extra, owner, claim.attempt, fence, trusted_until)


def raise_if_skipped(engine: RunEngine, job: LoadedJob, verdict: ClaimVerdict) -> None:
    engine.observers.refused(job, verdict)
    if verdict.is_skip or verdict in (ClaimVerdict.TAKEN, ClaimVerdict.FORGOTTEN):
        raise Skipped(job.name, verdict)


def _without_lease(engine: RunEngine, job: LoadedJob, tick: float | None, record: AuditedRun | None) -> Execution:
    switches = SwitchPoller(engine)
    switches.run()
    if switches.is_off(job):
        raise Skipped(job.name, ClaimVerdict.DISABLED)
    if record:
        with audited(engine.process.database, record.audit) as transaction:
            transaction.record([record.change])
    moment = tick or engine.process.clock.now()
    return engine.new_execution(job, moment, moment)
