"""Two inventories to the changes between them."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

from cronctl.document.listing import or_unresolved, timeout_words
from cronctl.job_names import method_name
from cronctl.jobs import EXEC, Inventory, Job, PassedOver
from cronctl.schedule import NotModelled, Timing
from cronctl.schedule.handover import ZonedSchedule, next_mishap
from cronctl.schedulers import BULLMQ, CRONCTL, scheduler_named

REGISTERED = {True: "yes", False: "never", None: "unknown"}


@dataclass(frozen=True)
class AspectChange:
    aspect: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class JobPair:
    """One job, before and after."""

    before: Job
    after: Job
    changes: tuple[AspectChange, ...]
    consequence: str | None  # of a change to its run-time names, its scheduler or its schedule


@dataclass(frozen=True)
class InventoryDiff:
    added: list[Job]
    removed: list[Job]
    renamed: list[JobPair]
    changed: list[JobPair]
    unchanged: int
    uncompared: list[str]  # the jobs whose schedule is unresolved on both sides, and has no default
    passed_over: Sequence[PassedOver] = ()  # the signs of scheduled work that is not listed, afterwards
    newly_passed_over: Sequence[PassedOver] = ()


def _settings(job: Job) -> Hashable:
    schedule = job.cron, job.every_seconds, job.after_seconds, job.default, job.written
    return job.via, schedule, job.timezone, job.scope, job.flag, job.lane


MatchKey = Callable[[Job], Hashable]  # None for a job that it does not apply to

# From the surest sign that two declarations are one job to the weakest.
SAME_NAME: tuple[MatchKey, ...] = (
    lambda job: (job.name, job.file, _settings(job)),  # untouched
    lambda job: (job.name, job.file),  # a new schedule
    lambda job: (job.name, _settings(job)),  # moved to another file
    lambda job: job.name,  # both
)
OTHER_NAME: tuple[MatchKey, ...] = (
    lambda job: job.symbol and (job.symbol, job.file),  # name: 'pay' became name: 'payouts' on the same method
    lambda job: (method_name(job), _settings(job), job.file),  # Shop::pay became Store::pay
    lambda job: (job.file, _settings(job)),  # Shop::pay became Shop::settle
    lambda job: job.flag and _settings(job),  # renamed and moved, and known by its flag
    lambda job: (method_name(job), _settings(job)),  # Shop::pay moved to Bank::pay in another file
)


def compare(before: Sequence[Job], after: Sequence[Job]) -> InventoryDiff:
    old, new = dict(enumerate(before)), dict(enumerate(after))
    pairs = []
    for key in SAME_NAME:
        pairs += _take_pairs(old, new, key, only_if_unique=False)
    for key in OTHER_NAME:
        pairs += _take_pairs(old, new, key, only_if_unique=True)
    pairs.sort(key=lambda pair: (pair.after.file, pair.after.line))

    renamed = [pair for pair in pairs if pair.before.name != pair.after.name]
    changed = [pair for pair in pairs if pair.before.name == pair.after.name and pair.changes]
    uncompared = [pair for pair in pairs if _is_unresolved(pair.before) and _is_unresolved(pair.after)]
    return InventoryDiff(
        added=list(new.values()),
        removed=list(old.values()),
        renamed=renamed,
        changed=changed,
        unchanged=len(pairs) - len(renamed) - len(changed),
        uncompared=[pair.after.name for pair in uncompared if not pair.changes],
    )


def compare_inventories(before: Inventory, after: Inventory) -> InventoryDiff:
    known = Counter(_sign_key(sign) for sign in before.notices)
    new = []
    for sign in after.notices:
        known[_sign_key(sign)] -= 1
        if known[_sign_key(sign)] < 0:
            new.append(sign)
    return replace(compare(before.jobs, after.jobs), passed_over=after.notices, newly_passed_over=new)


def _sign_key(sign: PassedOver) -> Hashable:
    """Less its line, and any that it quotes, which an edit above it moves."""
    return sign.file, re.sub(r":\d+", "", sign.what)


def _is_unresolved(job: Job) -> bool:
    return "schedule" in job.unread and not job.default


def aspects(job: Job) -> dict[str, str | None]:
    """A schedule counts by its meaning: another spelling is no change, and another dialect may be one."""
    timing = Timing(job)
    schedule = timing.words
    if job.every_seconds:
        schedule += " (an interval)"
    zone = timing.zone_words
    if job.timezone and not timing.zone:  # one that does not exist, such as PST, is compared as written
        zone = job.timezone
    if job.default and job.default.timezone:
        zone = job.timezone or f"{job.default.timezone} by default"
    return {
        "schedule": schedule,
        "time zone": zone,
        "scope": or_unresolved(job, "scope", job.scope) or None,
        "flag": or_unresolved(job, "flag", job.flag) or None,
        "lane": or_unresolved(job, "lane", job.lane) or None,
        "timeout": timeout_words(job) or None,
    }


def removal_consequence(job: Job) -> str | None:
    if job.scheduler == BULLMQ.name and job.registered is not False:
        return "Its schedule stays in Redis, and fires, until something removes it."
    return _row_left_behind(job)


def _row_left_behind(job: Job) -> str | None:
    if job.outlives_source is False or job.registered is False:
        return None
    effect = "the old row stays there and keeps firing, until someone deletes it. `cronctl status` finds such rows."
    if job.outlives_source is None:
        return f"If beat uses django-celery-beat's database, {effect}"
    return f"Its scheduler keeps it in a store: {effect}"


def _take_pairs(old: dict[int, Job], new: dict[int, Job], key: MatchKey, *, only_if_unique: bool) -> list[JobPair]:
    """Removes, from both sides, the jobs that have a key in common."""
    pairs = []
    new_by_key = _indexes_by_key(new, key)
    for shared, old_indexes in _indexes_by_key(old, key).items():
        new_indexes = new_by_key.get(shared, [])
        if not shared or (only_if_unique and max(len(old_indexes), len(new_indexes)) > 1):
            continue
        for old_index, new_index in zip(old_indexes, new_indexes, strict=False):
            pairs.append(_pair(old.pop(old_index), new.pop(new_index)))
    return pairs


def _indexes_by_key(jobs: dict[int, Job], key: MatchKey) -> dict[Hashable, list[int]]:
    indexes = defaultdict(list)
    for index, job in jobs.items():
        indexes[key(job)].append(index)
    return indexes


def _pair(before: Job, after: Job) -> JobPair:
    if before == after:
        return JobPair(before, after, (), None)
    old, new = aspects(before), aspects(after)
    changes = [AspectChange(aspect, old[aspect], new[aspect]) for aspect in old if old[aspect] != new[aspect]]
    has_other_code = before.written and after.written and before.written != after.written
    if has_other_code and _is_unresolved(before) and _is_unresolved(after):
        changes.append(AspectChange("unresolved schedule", before.written, after.written))
    if (before.registered is False) != (after.registered is False):
        changes.append(AspectChange("registered", REGISTERED[before.registered], REGISTERED[after.registered]))
    if _has_other_run_time_names(before, after):
        changes.append(AspectChange("runs as", ", ".join(sorted(before.runs_as)), ", ".join(sorted(after.runs_as))))

    consequence = None
    if _has_other_scheduler(before, after):
        changes.append(AspectChange("scheduler", before.scheduler, after.scheduler))
        consequence = removal_consequence(before)
    if not consequence and _loses_a_name(before, after):
        consequence = _rename_consequence(before)
    return JobPair(before, after, tuple(changes), consequence or _schedule_consequence(before, after))


def _schedule_consequence(before: Job, after: Job) -> str | None:
    old, new = Timing(before), Timing(after)
    if not old.schedule or not new.schedule or before.registered is False or after.registered is False:
        return None
    schedules = ZonedSchedule(old.schedule, old.known_zone), ZonedSchedule(new.schedule, new.known_zone)
    try:
        mishap = next_mishap(*schedules, time.time())
    except NotModelled:
        return None
    if not mishap:
        return None
    effect = mishap.effect
    if after.via != EXEC:  # which runs when it is called, and only then
        if after.scheduler == CRONCTL.name:
            effect = mishap.effect_on_cronctl
        elif not mishap.doubles:
            effect += ", unless its scheduler catches up"
    return f"If deployed between {mishap.window} ({old.zone_words}), it {effect}."


def _has_other_scheduler(before: Job, after: Job) -> bool:
    old, new = scheduler_named(before.scheduler), scheduler_named(after.scheduler)
    return old.is_known and new.is_known and old != new


def _has_other_run_time_names(before: Job, after: Job) -> bool:
    """Beyond what a rename already says: Base::pay ran as Card::pay, and now runs as Wire::pay."""
    old, new = set(before.runs_as), set(after.runs_as)
    if not old or not new or old == new:
        return False
    return old != {before.name} or new != {after.name}


def _loses_a_name(before: Job, after: Job) -> bool:
    if before.runs_as and after.runs_as:
        return not set(before.runs_as) <= set(after.runs_as)
    return before.name != after.name


def _rename_consequence(job: Job) -> str | None:
    if job.registered is False:
        return None
    if job.scheduler == BULLMQ.name:
        return "This changes its scheduler key: the old schedule stays in Redis, and fires, until something removes it."
    left_behind = _row_left_behind(job)
    if left_behind:
        return left_behind
    if job.key_space is None:
        return "Any lease or scheduler key that is made from its name changes too."
    consequence = (
        "This changes its lease or scheduler key: what is stored under the old name no longer applies, "
        "and during the deploy both names can run at once."
    )
    if job.scheduler == CRONCTL.name:
        consequence += " To keep it one job, give it the old name as `name=`."
    return consequence
