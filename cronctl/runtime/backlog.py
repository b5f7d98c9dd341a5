"""The ticks that are due in this process, until each has been started or given up."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from itertools import islice

from cronctl.runtime.clock import Clock
from cronctl.runtime.lanes import Lanes
from cronctl.runtime.loaded_job import LoadedJob
from cronctl.runtime.task_loop import NEVER, NOW, backoff
from cronctl.schedule import Schedule

CATCH_UP_SECONDS = 300
MAX_BATCH = 500  # of one lane


@dataclass(slots=True)
class PendingTick:
    job: LoadedJob
    time: int
    due: int
    expires: float  # never, for one that waits for room in its lane
    overlaps: bool = False  # it came while the job was running here, and is only to be skipped
    tries: int = 0
    not_before: float = NOW


class TickCalendar:
    """Each job's next tick. Jobs with the same schedule share an entry."""

    def __init__(self, jobs: Sequence[LoadedJob], after: float) -> None:
        groups: dict[tuple[Schedule, tzinfo, int], list[LoadedJob]] = defaultdict(list)
        for job in jobs:
            if job.schedule:
                groups[job.schedule, job.zone, job.spread].append(job)
        self._groups = list(groups.items())
        self._latest = after
        self._start(after)

    @property
    def next_due(self) -> float:
        if not self._heap:
            return NEVER
        return self._heap[0][0]

    def pop(self, now: float) -> Iterator[tuple[LoadedJob, int]]:
        """The jobs that have come due, each with its latest tick only."""
        if now < self._latest - 1:  # the clock was set back, and the database knows which ticks have been used
            self._start(now)
        self._latest = now
        while self.next_due <= now:
            due, index = heapq.heappop(self._heap)
            (schedule, zone, spread), jobs = self._groups[index]
            tick = due - spread
            self._push(index, now)
            if now - due >= 1:  # late enough for a newer tick to have come
                tick = schedule.previous_tick(now - spread, zone) or tick
            yield from ((job, tick) for job in jobs)

    def _start(self, after: float) -> None:
        self._heap: list[tuple[int, int]] = []
        for index in range(len(self._groups)):
            self._push(index, after)

    def _push(self, index: int, after: float) -> None:
        (schedule, zone, spread), _ = self._groups[index]
        tick = schedule.next_tick(after - spread, zone)
        if tick is not None:
            heapq.heappush(self._heap, (tick + spread, index))


class Backlog:
    """One tick a job. A newer one takes the older one's place in the queue, so that in a full lane no job starves."""

    def __init__(self, jobs: Sequence[LoadedJob], clock: Clock, lanes: Lanes, *, catch_up_seconds: float = 0) -> None:
        self._clock, self._lanes = clock, lanes
        self._calendar = TickCalendar(jobs, clock.now() - catch_up_seconds)
        self._queues: dict[str, dict[str, PendingTick]] = {job.lane: {} for job in jobs}  # by lane, then by job
        self._overlapping: dict[str, PendingTick] = {}  # they need no room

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
            if tick.expires > now:
                ready.append(tick)
            else:
                self.remove(tick)
        return ready

    def remove(self, tick: PendingTick) -> None:
        queue = self._overlapping if tick.overlaps else self._queues[tick.job.lane]
        if queue.get(tick.job.name) is tick:
            del queue[tick.job.name]

    def postpone(self, tick: PendingTick, seconds: float | None = None) -> None:
        tick.not_before = self._clock.monotonic() + (seconds or backoff(tick.tries))
        tick.tries += 1

    def _queues_with_room(self) -> Iterator[tuple[dict[str, PendingTick], int]]:
        yield self._overlapping, MAX_BATCH
        for lane, queue in self._queues.items():
            room = self._lanes.room[lane]
            if room > 0:
                yield queue, min(room, MAX_BATCH)

    def _admit(self) -> None:
        """Moves the ticks that have come due from the calendar to the queues."""
        now = self._clock.now()
        for job, time in self._calendar.pop(now):
            queue = self._queues[job.lane]
            running = self._lanes.running.get(job.name)
            due = time + job.spread
            expires: float = due + CATCH_UP_SECONDS
            self._overlapping.pop(job.name, None)
            if now >= expires or (running and running.run.lost):
                queue.pop(job.name, None)  # beside a run that lost its lease, the tick is left to other processes
            elif running:
                queue.pop(job.name, None)
                self._overlapping[job.name] = PendingTick(job, time, due, expires, overlaps=True)
            else:
                others_waiting = len(queue)
                if job.name in queue:
                    others_waiting -= 1
                if others_waiting >= self._lanes.room[job.lane]:
                    expires = NEVER
                queue[job.name] = PendingTick(job, time, due, expires)
