"""Whether the source has a worker for a queue. It may be in another repository, so finding none proves nothing."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from cronctl import rules
from cronctl.jobs import Place
from cronctl.source.search import holds
from cronctl.source.spec import JobSpec
from cronctl.source.typescript.faults import with_fault
from cronctl.source.typescript.lang.conditions import Condition, either, spelt
from cronctl.source.typescript.lang.decorator_uses import uses_in
from cronctl.source.typescript.lang.syntax import line
from cronctl.source.typescript.lang.values import Declaration, External, Record, Value
from cronctl.source.typescript.nest.registration import Explorer, Registry
from cronctl.source.typescript.sites import Source

PROCESSOR = Explorer("@Processor", frozenset({"providers"}), skips_per_request=False)


class Worker(NamedTuple):
    place: Place
    is_started: bool | None
    why_not: str | None = None
    started_at: tuple[Place | None, ...] = ()  # None for an application whose boot was not found
    condition: Condition = ()


class Workers:
    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self.evaluator = registry.evaluator
        self.program = registry.program

    def with_consumer(self, spec: JobSpec) -> JobSpec:
        queue = spec.lane
        if not isinstance(queue, str):
            return spec
        spec = replace(spec, queue=queue)
        workers = self._by_queue[queue]
        may_have_others = any(worker.is_started is None for worker in workers)
        may_have_others |= any(worker.is_started is not False for worker in self._by_queue[None])
        condition = either(worker.condition for worker in workers if worker.is_started)
        if condition:
            return replace(spec, why_unconsumed=f"its processor is loaded only if `{spelt(condition)}`")
        if any(worker.is_started for worker in workers):
            starts = [place for worker in workers for place in worker.started_at]
            if may_have_others or None in starts:
                starts = []
            return replace(spec, consumed=True, workers_at=tuple(dict.fromkeys(filter(None, starts))))
        if may_have_others:
            return spec
        if not workers:
            return replace(spec, why_unconsumed=f"none for the queue {queue} was found in the source")
        place, why = workers[0].place, workers[0].why_not
        message = f"{{jobs}} will be queued on {queue}, where nothing in the source works"
        help = "add the processor to the `providers` of a module that the application loads"
        spec = replace(spec, why_unconsumed=why)
        return with_fault(spec, rules.NO_WORKER, message, why, help, is_proved=True, at=place)

    @cached_property
    def _by_queue(self) -> defaultdict[str | None, list[Worker]]:
        """Under None are those whose queue is not known."""
        found = defaultdict(list)
        for file in self.program.holding(b"@Processor("):
            for use in uses_in(self.evaluator, file, "Processor"):
                if isinstance(use.decorator, External) and use.decorator.package.startswith("@nestjs/bull"):
                    verdict = self.registry.verdict(Declaration(file, use.cls), None, PROCESSOR)
                    boots = tuple(copy.application.boot for copy in verdict.instances)
                    condition = either(copy.condition for copy in verdict.instances)
                    worker = Worker(Place(file.path, line(use.node)), verdict.registered, verdict.why, boots, condition)
                    found[self._queue(use.arguments)].append(worker)
        for file in self.program.files(path for path, data in self.program.sources.items() if _may_work(data)):
            for call, function in Source(self.evaluator, file).calls_into("bullmq", "Worker"):
                if function.names == ("Worker",):
                    worker = Worker(call.place, True, started_at=(call.place,))
                    found[self._queue(self.evaluator.arguments(call))].append(worker)
            if b".process(" in file.data and b"@Processor(" not in file.data:  # Bull's queue.process(run)
                found[None].append(Worker(Place(file.path, 1), None))
        return found

    def _queue(self, arguments: Record) -> str | None:
        name: Value = self.evaluator.resolve(arguments, "0")
        if isinstance(name, Record):  # @Processor({ name: 'mail' })
            name = self.evaluator.resolve(name, "name")
        if name is None:
            return "default"
        return name if isinstance(name, str) else None


def _may_work(data: bytes) -> bool:
    return holds(data, b"bull") and (b"new Worker" in data or b".Worker" in data or b".process(" in data)
