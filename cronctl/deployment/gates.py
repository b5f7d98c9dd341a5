"""What in the source may keep a job from running in a process that loads it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from cronctl.deployment.code import Code
from cronctl.deployment.conditions import holds
from cronctl.deployment.firings import CLOCKS, Firing, Unit
from cronctl.deployment.needs import is_plain_nest
from cronctl.deployment.processes import Replicas
from cronctl.formats.variables import EnvValue
from cronctl.jobs import Job, Place, State

# ENABLE_CRON, SCHEDULER_DISABLED, RUN_JOBS
GATE_NAME = re.compile(r"\b(?=\w*(?:CRON|SCHEDUL|JOBS))[A-Z_]*(?:ABLE|RUN|SKIP|ROLE)[A-Z_]*\b")
NODE_VARIABLE = re.compile(r"process\.env\.(\w+)")
INSTANCE_NUMBER = re.compile(r"NODE_APP_INSTANCE|\bpm_id\b|INSTANCE_ID|uwsgi\.worker_id")


class Gates:
    """Each method gives None for a process where the job is off."""

    def __init__(self, units: Sequence[Unit], code: Code | None, deciding: Sequence[str], jobs: Sequence[Job]) -> None:
        self.units = units
        self.code = code
        self.deciding = deciding
        self.jobs = jobs

    def passes_by(self, name: str, job: Job) -> bool:
        """Other jobs test this variable for themselves and this one does not, so it is no switch for them all."""
        if not self.code or not is_plain_nest(job) or not job.registered or job.state:
            return False
        return name in self._tested_by_jobs and name not in self.code.method_of(job)

    @cached_property
    def _tested_by_jobs(self) -> set[str]:
        """The words of the jobs' conditions and first statements."""
        jobs = list(filter(is_plain_nest, self.jobs))
        guards = [self.code.guard_of(job) for job in jobs] if self.code else []
        tests = [job.condition or "" for job in jobs] + [guard.test for guard in guards if guard]
        return {word for test in tests for word in re.findall(r"\w+", test)}

    def conditioned(self, firing: Firing, job: Job) -> Firing | None:
        """After the job's own condition, and any sign of a guard that the reader did not see."""
        condition = self._condition(firing.unit, job)
        if condition:
            is_met = self._holds(condition, firing.unit)
            if is_met is False:
                return None
            if is_met is None and (INSTANCE_NUMBER.search(condition) or not firing.unit.is_meant_for(job)):
                doubt = f"it starts only if `{condition}`{_unseen_in(condition, firing.unit)}"
                return replace(firing, doubt=doubt, is_guarded=True)
            return firing
        if not self.code or job.scheduler in CLOCKS or job.scope or firing.doubt:
            return firing
        own_text = self.code.texts.get(self.code.path_of(job.file), "")
        tested = [name for name in self.deciding if name in own_text and not firing.unit.is_meant_for(job)]
        tested += [name for name in self._possible_gates if self._is_set_anywhere(name)]
        if firing.instances != Replicas():
            tested += self._instance_numbers
        guard = self.code.guard_of(job) if is_plain_nest(job) else None
        judged_later = guard.test if guard else ""
        tested = [name for name in tested if not self.passes_by(name, job) and name not in judged_later]
        if tested:
            return replace(firing, doubt=f"the source reads {tested[0]}, which may switch it off")
        return firing

    def _condition(self, unit: Unit, job: Job) -> str | None:
        """With that of the application that this unit boots, where applications differ."""
        conditions = [job.condition] if job.state is State.CONDITIONAL else []
        if job.conditional_starts and self.code:
            code = self.code
            loaded = {path for entry in unit.entries(code) for path in code.loaded_by(entry)}
            booted = [place for place in job.started_at if code.path_of(place.file) in loaded]
            own = [start.condition for start in job.conditional_starts if Place(start.file, start.line) in booted]
            if own and len(own) == len(booted):
                conditions.append(" || ".join(own))
        if len(conditions) > 1:
            return " && ".join(f"({condition})" for condition in conditions)
        return next(iter(conditions), None)

    def guarded(self, firing: Firing, job: Job) -> Firing | None:
        """A job that returns at once in some processes does its work only in the others."""
        if not self.code or job.scope or firing.doubt:
            return firing
        if job.file.endswith(".ts") and self.code.stops_jobs:
            return replace(firing, doubt=f"{self.code.stops_jobs} may stop it")
        guard = self.code.guard_of(job)
        passes = self._holds(guard.test, firing.unit) if guard else True
        if not guard or passes:
            return firing
        if passes is False and guard.is_whole:
            return None
        return replace(firing, doubt=f"it begins by testing `{guard.test}`", is_guarded=passes is False)

    def _holds(self, condition: str, unit: Unit) -> bool | None:
        def variables(name: str) -> EnvValue | None:
            found = unit.program.command.variables(name)
            is_set_later = INSTANCE_NUMBER.fullmatch(name) or (not found and self.code and self.code.may_set(name))
            return EnvValue("", unknown=True) if is_set_later else found

        return holds(condition, variables)

    def _is_set_anywhere(self, name: str) -> bool:
        values = [unit.program.command.variables(name) for unit in self.units]
        return any(value and not value.guessed for value in values)

    @cached_property
    def _possible_gates(self) -> list[str]:
        texts = self.code.texts.values() if self.code and not self.deciding else ()
        hopeful = [text for text in texts if "CRON" in text or "SCHEDUL" in text or "JOBS" in text]
        return sorted({name for text in hopeful for name in GATE_NAME.findall(text)})

    @cached_property
    def _instance_numbers(self) -> list[str]:
        texts = self.code.texts.values() if self.code else ()
        return sorted({name for text in texts for name in INSTANCE_NUMBER.findall(text)})


def _unseen_in(condition: str, unit: Unit) -> str:
    """Names a variable that an absent Secret or env file may set."""
    for name in NODE_VARIABLE.findall(condition):
        found = unit.program.command.variables(name)
        if found and found.unknown:
            return f"; set {name} on {unit.process.name} itself to settle that"
    return ""
