"""The ticks that are due in this process, until each has been started or given up."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from itertools import islice
from typing import NamedTuple

from cronctl.db.gaps import CLAIM_SECONDS
from cronctl.runtime.lanes import Lanes
from cronctl.runtime.loaded_job import LoadedJob
from cronctl.runtime.log import log
from cronctl.runtime.process import SchedulerProcess
from cronctl.runtime.task_loop import NEVER, NOW, backoff
from cronctl.schedule import Schedule

CATCH_UP_SECONDS = 300  # the least that a job gets by default
MAX_BATCH = 500  # of one lane


class Tick(NamedTuple):
    time: int
    previous: int | None
    period: float  # to the nearer of its neighbours, so that Friday's tick of a weekday job has a day


@dataclass(slots=True)
class PendingTick:
    job: LoadedJob
    time: int
    previous: int | None
    due: int
    catch_up_ends: float
    expires: float  # then too, or never for one that waits for room in its lane
    overlaps: bool = False  # it came while the job was running here, and is only to be skipped
    is_late: bool = False  # it has expired, and is only to be recorded as missed
    tries: int = 0
    not_before: float = NOW

    @property
    def can_start(self) -> bool:
        return not (self.overlaps or self.is_late)


class TickCalendar:
    """Each job's next tick. Jobs with the same schedule share an entry."""

    def __init__(self, jobs: Sequence[LoadedJob], after: float, *, looks_back: bool) -> None:
        groups: dict[tuple[Schedule, tzinfo, int], list[LoadedJob]] = defaultdict(list)
        for job in jobs:
            if job.schedule:
                groups[job.schedule, job.zone, job.spread].append(job)
        self._groups = list(groups.items())
        self._latest = after
        self._start(after, looks_back=looks_back)

    @property
    def next_due(self) -> float:
        if not self._heap:
            return NEVER
        return self._heap[0][0]

    def pop(self, now: float) -> Iterator[tuple[LoadedJob, Tick]]:
        """The jobs that have come due, each with its latest tick only."""
        if now < self._latest - 1:  # the clock was set back, and the database knows which ticks have been used
            log.warning(
                "The database's clock went back %.0f s. No tick that has been used runs again", self._latest - now
            )
            self._start(now, looks_back=False)
        self._latest = now
        while self.next_due <= now:
            due, index = heapq.heappop(self._heap)
            (schedule, zone, spread), jobs = self._groups[index]
            time = due - spread
            following = self._push(index, now)
            if now - due >= 1 and schedule.next_tick(time, zone) != following:  # a newer tick has come
                time = schedule.previous_tick(now - spread, zone) or time
            previous = schedule.previous_tick(time - 1, zone)
            tick = Tick(time, previous, min(time - (previous or -NEVER), (following or NEVER) - time))
            yield from ((job, tick) for job in jobs)

    def _start(self, after: float, *, looks_back: bool) -> None:
        """If it `looks_back`, the latest tick that has passed is due at once."""
        self._heap: list[tuple[int, int]] = []
        for index, ((schedule, zone, spread), _) in enumerate(self._groups):
            latest = schedule.previous_tick(after - spread, zone) if looks_back else None
            if latest is None:
                self._push(index, after)
            else:
                heapq.heappush(self._heap, (latest + spread, index))

    def _push(self, index: int, after: float) -> int | None:
        """Returns the group's next tick."""
        (schedule, zone, spread), _ = self._groups[index]
        tick = schedule.next_tick(after - spread, zone)
        if tick is not None:
            heapq.heappush(self._heap, (tick + spread, index))
        return tick


class Backlog:
    """One tick a job. A newer one takes the older one's place in the queue, so that in a full lane no job starves."""

    def __init__(self, jobs: Sequence[LoadedJob], process: SchedulerProcess, lanes: Lanes, *, leased: bool) -> None:
        self._clock, self._lanes = process.clock, lanes
        self._leased = leased  # only such jobs are caught up, and have their missed ticks recorded
        self._catch_up = process.config.scheduler.catch_up
        self.started_at = self._clock.now()
        self._calendar = TickCalendar(jobs, self.started_at, looks_back=leased)
        self._queues: dict[str, dict[str, PendingTick]] = {job.lane: {} for job in jobs}  # by lane, then by job
        self._passing: dict[str, PendingTick] = {}  # those that cannot start, and need no room

    @property
    def waits_for_room(self) -> bool:
        return any(self._queues.values())

    def next_due(self) -> float:
        self._admit()
        soonest = self._clock.to_monotonic(self._calendar.next_due)
        for queue, _ in self._queues_with_room():
            for tick in queue.values():
                if tick.not_before == NOW:
                    return NOW
                soonest = min(soonest, tick.not_before)
        return soonest

    def ready(self) -> list[PendingTick]:
        """As many of the oldest as there is room for. They stay here until they are settled."""
        self._admit()
        monotonic, now = self._clock.monotonic(), self._clock.now()
        oldest: list[PendingTick] = []
        for queue, room in self._queues_with_room():
            oldest += islice((tick for tick in queue.values() if tick.not_before <= monotonic), room)
        ready = []
        for tick in oldest:
            if tick.expires > now or not tick.can_start:
                ready.append(tick)
            else:
                self.remove(tick)
                self._give_up(tick)
        return ready

    def remove(self, tick: PendingTick) -> None:
        queue = self._queues[tick.job.lane] if tick.can_start else self._passing
        if queue.get(tick.job.name) is tick:
            del queue[tick.job.name]

    def postpone(self, tick: PendingTick, seconds: float | None = None) -> None:
        tick.not_before = self._clock.monotonic() + (seconds or backoff(tick.tries))
        tick.tries += 1

    def _queues_with_room(self) -> Iterator[tuple[dict[str, PendingTick], int]]:
        yield self._passing, MAX_BATCH
        for lane, queue in self._queues.items():
            room = self._lanes.room[lane]
            if room > 0:
                yield queue, min(room, MAX_BATCH)

    def _admit(self) -> None:
        """Moves the ticks that have come due from the calendar to the queues."""
        now = self._clock.now()
        for job, tick in self._calendar.pop(now):
            queue = self._queues[job.lane]
            running = self._lanes.running.get(job.name)
            due = tick.time + job.spread
            expires = due + self._catch_up_seconds(job, tick, due)
            pending = PendingTick(job, tick.time, tick.previous, due, expires, expires)
            self._passing.pop(job.name, None)
            if running and running.run.lost and not running.state.keeps_lease:
                queue.pop(job.name, None)  # beside a run that lost its lease, the tick is left to other processes
            elif running and not running.state.makes_up_tick:
                queue.pop(job.name, None)
                pending.overlaps = True
                self._passing[job.name] = pending
            elif now >= expires:
                queue.pop(job.name, None)
                self._give_up(pending)
            else:
                others_waiting = len(queue)
                if job.name in queue:
                    others_waiting -= 1
                if others_waiting >= self._lanes.room[job.lane]:
                    pending.expires = NEVER
                queue[job.name] = pending

    def _catch_up_seconds(self, job: LoadedJob, tick: Tick, due: int) -> float:
        if not self._leased:
            return CATCH_UP_SECONDS
        seconds = job.declaration.catch_up
        if seconds is None:
            seconds = self._catch_up
        if seconds is None:
            return max(tick.period / 2, CATCH_UP_SECONDS)
        if due < self.started_at:
            return seconds
        return max(seconds, CLAIM_SECONDS)  # a process that was up at the tick is not catching up

    def _give_up(self, tick: PendingTick) -> None:
        """It is recorded once any process that was up in time has had its chance."""
        if self._leased:
            tick.is_late = True
            tick.not_before = self._clock.to_monotonic(tick.due + CLAIM_SECONDS)
            self._passing[tick.job.name] = tick
