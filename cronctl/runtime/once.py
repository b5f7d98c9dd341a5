"""One run of one job, under its lease, outside any schedule."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from datetime import UTC, datetime

from cronctl.audit import current_actor
from cronctl.config import Config
from cronctl.db.audit import audited
from cronctl.db.database import Database
from cronctl.db.failures import Busy
from cronctl.db.make_up import REFUSALS
from cronctl.db.outcomes import ClaimVerdict, ProcessKind
from cronctl.db.requests import ExtraRun
from cronctl.errors import CronctlError, Refused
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
Start = Callable[[RunEngine, LoadedJob], Awaitable[int]]  # returns the fence


class Skipped(Refused):
    def __init__(self, name: str, verdict: ClaimVerdict, reason: str | None = None) -> None:
        self.verdict = verdict
        super().__init__(f"{name} did not run: {reason or REFUSALS[verdict]}.")


async def run_once(
    job: LoadedJob, config: Config, database: Database, start: Start, kind: ProcessKind = ProcessKind.ONCE
) -> RunResult:
    """Raises Skipped or DatabaseError if the job did not begin. Cancelling is a shutdown, with its grace period."""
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
        fence = await start(engine, job)
        result = await asyncio.shield(asyncio.wrap_future(ended))
    if fence % PRUNE_EVERY == PRUNE_EVERY - 1:
        await asyncio.to_thread(prune_history, process)
    return result


async def start_by_hand(
    engine: RunEngine, job: LoadedJob, tick: datetime | None, record: AuditedRun | None = None
) -> int:
    """It may make up any tick that has not done its work. If it is refused, the tick stays as it was."""
    if tick and tick.tzinfo is None:
        raise CronctlError(f"The tick {tick.isoformat()} has no time zone.")
    if tick and tick.timestamp() > engine.process.clock.now():
        raise CronctlError(f"The tick {tick.isoformat()} has not come yet.")

    def claim() -> Execution | None:
        now = datetime.fromtimestamp(engine.process.clock.now(), UTC)
        extra = ExtraRun(job=job.name, tick=tick and tick.astimezone(UTC), due=now, requested_by=current_actor())
        if job.is_leased:
            return claim_out_of_turn(engine, job, extra, record)
        return _without_lease(engine, job, (tick or now).timestamp(), record)

    return await start_run(engine, job, claim)


async def start_run(engine: RunEngine, job: LoadedJob, claim: Claim, *, not_before: float | None = None) -> int:
    """Returns the run's fence."""
    clock = engine.process.clock
    for tries in range(CLAIM_TRIES):
        while not_before and clock.now() < not_before:
            await asyncio.sleep(not_before - clock.now())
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


def _without_lease(engine: RunEngine, job: LoadedJob, tick: float, record: AuditedRun | None) -> Execution:
    switches = SwitchPoller(engine)
    switches.run()
    if switches.is_off(job):
        raise Skipped(job.name, ClaimVerdict.DISABLED)
    if record:
        with audited(engine.process.database, record.audit) as transaction:
            transaction.record([record.change])
    return engine.new_execution(job, tick, tick)
