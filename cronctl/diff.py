"""Two inventories to the changes between them."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

from cronctl.document.listing import known
from cronctl.jobs import Job
from cronctl.schedule import Timing, duration_words
from cronctl.schedulers import BULLMQ

REGISTERED = {True: "yes", False: "never", None: "unknown"}


@dataclass(frozen=True)
class Change:
    aspect: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class Pair:
    """One job, before and after."""

    before: Job
    after: Job
    changes: tuple[Change, ...]
    consequence: str | None  # of a change to its run-time names


@dataclass(frozen=True)
class Difference:
    added: list[Job]
    removed: list[Job]
    renamed: list[Pair]
    changed: list[Pair]
    unchanged: int
    uncompared: list[str]  # the jobs whose schedule is unresolved on both sides


def aspects(job: Job) -> dict[str, str | None]:
    """A schedule counts by its meaning: another spelling is no change, and another dialect may be one."""
    timing = Timing(job)
    timeout = duration_words(job.timeout_seconds) if job.timeout_seconds else None
    return {
        "schedule": timing.words + (" (an interval)" if job.every_seconds else ""),
        "time zone": timing.zone_words if timing.zone else job.timezone or timing.zone_words,
        "scope": known(job, "scope", job.scope) or None,
        "flag": known(job, "flag", job.flag) or None,
        "lane": known(job, "lane", job.lane) or None,
        "timeout": known(job, "timeout", timeout) or None,
    }


def _settings(job: Job) -> Hashable:
    return job.via, job.cron, job.every_seconds, job.after_seconds, job.timezone, job.scope, job.flag, job.lane


def _method(job: Job) -> str:
    return re.split(r"\.|::", job.symbol or job.name)[-1]


Key = Callable[[Job], Hashable]

# From the surest sign that two declarations are one job to the weakest.
SAME_NAME: tuple[Key, ...] = (
    lambda job: (job.name, job.file, _settings(job)),
    attrgetter("name", "file"),
    lambda job: (job.name, _settings(job)),
    attrgetter("name"),
)
OTHER_NAME: tuple[Key, ...] = (
    lambda job: job.symbol and (job.symbol, job.file),
    lambda job: (_method(job), _settings(job), job.file),
    lambda job: (job.file, _settings(job)),
    lambda job: job.flag and _settings(job),
    lambda job: (_method(job), _settings(job)),
)


def compare(before: Sequence[Job], after: Sequence[Job]) -> Difference:
    old, new = dict(enumerate(before)), dict(enumerate(after))
    matched = [pair for key in SAME_NAME for pair in _take_pairs(old, new, key, only_if_unique=False)]
    matched += [pair for key in OTHER_NAME for pair in _take_pairs(old, new, key, only_if_unique=True)]
    pairs = [_pair(*jobs) for jobs in sorted(matched, key=lambda jobs: (jobs[1].file, jobs[1].line))]
    renamed = [pair for pair in pairs if pair.before.name != pair.after.name]
    changed = [pair for pair in pairs if pair.before.name == pair.after.name and pair.changes]
    return Difference(
        added=list(new.values()),
        removed=list(old.values()),
        renamed=renamed,
        changed=changed,
        unchanged=len(pairs) - len(renamed) - len(changed),
        uncompared=[p.after.name for p in pairs if "schedule" in p.before.unread and "schedule" in p.after.unread],
    )


def _take_pairs(
    old: dict[int, Job], new: dict[int, Job], key: Key, *, only_if_unique: bool
) -> Iterator[tuple[Job, Job]]:
    """Removes, from both sides, the jobs that have a key in common."""
    groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, jobs in enumerate((old, new)):
        for index, job in jobs.items():
            groups[key(job)][side].append(index)
    for shared, (olds, news) in groups.items():
        if shared and (not only_if_unique or len(olds) == len(news) == 1):
            yield from ((old.pop(left), new.pop(right)) for left, right in zip(olds, news, strict=False))


def _pair(before: Job, after: Job) -> Pair:
    if before == after:
        return Pair(before, after, (), None)
    old, new = aspects(before), aspects(after)
    changes = [Change(aspect, old[aspect], new[aspect]) for aspect in old if old[aspect] != new[aspect]]
    if (before.registered is False) != (after.registered is False):
        changes.append(Change("registered", REGISTERED[before.registered], REGISTERED[after.registered]))
    old_names, new_names = set(before.runs_as), set(after.runs_as)
    rekeyed = bool(old_names and new_names) and old_names != new_names
    if rekeyed and (old_names, new_names) != ({before.name}, {after.name}):
        changes.append(Change("runs as", ", ".join(sorted(old_names)), ", ".join(sorted(new_names))))
    lost_name = old_names - new_names if old_names and new_names else before.name != after.name
    return Pair(before, after, tuple(changes), _consequence(before) if lost_name else None)


def removal_consequence(job: Job) -> str | None:
    if job.scheduler == BULLMQ.name and job.registered is not False:
        return "Its schedule stays in Redis, and fires, until something removes it."
    return None


def _consequence(job: Job) -> str | None:
    if job.registered is False:
        return None
    if job.scheduler == BULLMQ.name:
        return "This changes its scheduler key: the old schedule stays in Redis, and fires, until something removes it."
    if job.key_space is None:
        return "Any lease or scheduler key that is made from its name changes too."
    return (
        "This changes its lease or scheduler key: what is stored under the old name no longer applies, "
        "and during the deploy both names can run at once."
    )
