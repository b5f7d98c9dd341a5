"""Which job a person's word means. Every command that takes a job asks here, so that all take the same words."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePath

from cronctl.errors import CronctlError, did_you_mean
from cronctl.jobs import Job, Place

MAX_CANDIDATES = 20
JOB_PREFIX = "job "  # as previews and the audit have it


class UnknownJob(CronctlError):
    """No job has this name."""


def find_jobs(
    jobs: Sequence[Job], given: str, aliases: Mapping[str, Collection[str]] | None = None, *, by_method: bool = True
) -> list[Job]:
    """The jobs of one name, asked for by anything that cronctl prints for them. None or a choice is an error.

    `aliases` are what a store also calls a job, by its name. The more exact way of naming wins.
    """
    aliases = aliases or {}
    named = [job for job in jobs if given == job.name or given in job.runs_as]
    if named:
        return named
    if given.startswith(JOB_PREFIX):
        return find_jobs(jobs, given.removeprefix(JOB_PREFIX), aliases, by_method=by_method)
    found = (
        [job for job in jobs if given == job.symbol or given in aliases.get(job.name, ())]
        or [job for job in jobs if is_at(job, given)]
        or [job for job in jobs if by_method and given == method_name(job)]
    )
    if not found:
        known = {name for job in jobs for name in (job.name, *job.runs_as, job.symbol) if name}
        hint = did_you_mean(given, sorted(known)) or " `cronctl inventory` lists them."
        raise UnknownJob(f"No job is named {given}.{hint}")
    names = {job.name for job in found}
    if len(names) > 1:
        raise ambiguous(given, names)
    return found


def ambiguous(given: str, names: Collection[str]) -> CronctlError:
    lines = sorted(names)[:MAX_CANDIDATES]
    if len(names) > MAX_CANDIDATES:
        lines.append(f"and {len(names) - MAX_CANDIDATES:,} more")
    return CronctlError("\n".join([f"{given} could mean {len(names):,} jobs. Name one of them:", *lines]))


def is_at(job: Job, given: str) -> bool:
    """Whether `file:line` is where the job is declared, or its function defined."""
    file, _, line = given.rpartition(":")
    places = [place for place in (job.place, job.handler) if place and str(place.line) == line]
    return any(_is_same_file(place, file) for place in places)


def _is_same_file(place: Place, file: str) -> bool:
    """Tables print `pay.ts` for src/pay.ts, and findings `backend/src/pay.ts`."""
    shorter, longer = sorted((PurePath(place.file).parts, PurePath(file).parts), key=len)
    return bool(shorter) and longer[-len(shorter) :] == shorter


def method_name(job: Job) -> str:
    """`send` for `PayoutService::send` and for `shop.tasks.send`."""
    return re.split(r"\.|::", job.symbol or job.name)[-1]
