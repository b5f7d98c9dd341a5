"""Each switch with what it stops, as `switch list`, `switch explain`, `status` and `show` report it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal, NamedTuple

from cronctl.backends.protocol import Switchable
from cronctl.backends.snapshot import Part, Switch, SwitchKey, SwitchKind
from cronctl.backends.stores import Stores
from cronctl.errors import Refused
from cronctl.jobs import Flag, FlagCheck
from cronctl.operate.job_index import JobIndex, KnownJob
from cronctl.schedulers import CRONCTL
from cronctl.text.words import join_truncated


@dataclass(frozen=True, kw_only=True)
class SwitchStatus:
    """The fields are `switch list`'s JSON."""

    kind: SwitchKind
    name: str
    key: str | None
    state: Literal["on", "off", "unknown"]  # unknown: its jobs read a place that cronctl was not told of
    stored_in: str  # the backend's name
    jobs: list[str]  # those that it stops
    known: bool | None  # whether a flag or job has this name; null where that cannot be told
    problem: str | None  # why it does not do what it seems to
    disabled_at: datetime | None
    disabled_by: str | None
    reason: str | None
    review_at: datetime | None
    review_due: bool
    ends_at: datetime | None = None

    @property
    def subject(self) -> str:
        return SwitchKey(self.kind, self.name, self.stored_in).subject


class FlagExplanation(NamedTuple):
    value: str
    key: str | None
    declarations: list[Flag]
    jobs: list[KnownJob]  # those that it stops
    may_stop_more: bool  # some jobs or flags could not be read
    checks: list[FlagCheck] | None  # None without the source
    checks_notice: bool  # whether switching the flag changes what those checks see
    switch: SwitchStatus | None  # None where no store was read


def list_switches(stores: Stores, index: JobIndex) -> list[SwitchStatus]:
    """Those that are off, and then every other flag."""
    pauses = _list_pauses(stores)
    in_use = [store for store in stores.switchable if store.is_set_up]
    if (stores.schedulers or in_use) and not any("flag" in store.traits.kinds for store in in_use):
        return pauses + [switch for store in in_use for switch in _list_off(index, store)]

    flag_store = stores.flag_store
    for store in stores.switchable:
        is_in_use = store.is_set_up and any(store.owns(job) for job in index.jobs)
        if store is flag_store or is_in_use:
            store.check_switches(index.declarations)

    listed = pauses
    for store in stores.switchable:
        listed += _list_off(index, store)

    flags_off = {switch.name for switch in listed if switch.kind == "flag"}
    at = flag_store.snapshot(Part.NONE).at
    for value in sorted(index.declarations.keys() - flags_off):
        switch = Switch(SwitchKey("flag", value, flag_store.name))
        listed.append(_describe(index, flag_store, switch, at, is_off=False))
    return listed


def _list_off(index: JobIndex, store: Switchable) -> list[SwitchStatus]:
    snapshot = store.snapshot(Part.SWITCHES)
    return [_describe(index, store, switch, snapshot.at, is_off=True) for switch in snapshot.switches or ()]


def recorded_elsewhere(stores: Stores, switches: Sequence[SwitchStatus]) -> list[SwitchStatus]:
    """Those that are off, and whose record and review time may be in another user's audit file."""
    unrecorded = [switch for switch in switches if switch.state == "off" and switch.disabled_at is None]
    if not unrecorded or stores.shared_records() is None:
        return unrecorded
    in_redis = {store.name for store in stores.schedulers if store.location != stores.name}
    return [switch for switch in unrecorded if switch.stored_in in in_redis]


def _list_pauses(stores: Stores) -> list[SwitchStatus]:
    """What is paused in other schedulers' stores."""
    listed = []
    for store in stores.schedulers:
        snapshot = store.snapshot(Part.SCHEDULES | Part.SWITCHES)
        for switch in snapshot.switches or ():
            key = switch.key
            jobs = [key.name]
            if key.kind == "queue":
                jobs = [stored.name for stored in snapshot.schedules or () if stored.lane == key.name]
            listed.append(_status(switch, snapshot.at, jobs))
    return listed


def explain_flag(given: str, index: JobIndex, switches: Sequence[SwitchStatus]) -> FlagExplanation:
    value = index.find_flag(given)
    if value is None:
        raise index.unknown_flag(given)
    return FlagExplanation(
        value=value,
        key=index.flag_key(value),
        declarations=index.declarations[value],
        jobs=index.stopped_by(value),
        may_stop_more=index.inventory is not None and not index.knows_every("flag"),
        checks=index.inline_checks(value) if index.inventory else None,
        checks_notice=any(job.scheduler != CRONCTL.name for job in index.flag_readers(value)),
        switch=next((switch for switch in switches if (switch.kind, switch.name) == ("flag", value)), None),
    )


def refuse_if_switched_off(stores: Stores, name: str, flag: str | None) -> None:
    """Before a job of cronctl's scheduler is run by hand."""
    job = KnownJob(name, (name,), CRONCTL.name, flag, timeout_seconds=None)
    for store in stores.switchable:
        if not store.owns(job):
            continue
        for switch in store.snapshot(Part.SWITCHES).switches or ():
            if (switch.key.kind, switch.key.name) in (("job", name), ("flag", flag)):
                raise Refused(
                    f"{switch.disabled_by} switched {switch.key.subject} off, which stops {name}: {switch.reason}\n"
                    "Try it with --dry-run. To run it for real while its ticks stay off, repeat with --force."
                )


def jobs_stopped(index: JobIndex, key: SwitchKey, store: Switchable) -> list[str]:
    if key.kind == "flag":
        jobs = index.stopped_by(key.name)
    else:
        jobs = index.by_name.get(key.name, [])
    return list(dict.fromkeys(job.name for job in jobs if store.owns(job)))


def _describe(index: JobIndex, store: Switchable, switch: Switch, at: datetime, *, is_off: bool) -> SwitchStatus:
    key = switch.key
    enum_key = why_unread = problem = None
    if key.kind == "flag":
        enum_key = index.flag_key(key.name)
        why_unread = index.why_unread(key.name, store)
        problem = why_unread or _lacked_by_deployed_code(index, key.name)

    known = _is_known(index, key)
    if not known:
        problem = _matches_nothing(index, key, is_certain=known is False)

    state: Literal["on", "off", "unknown"] = "on"
    if is_off:
        state = "off"
    elif why_unread:
        state = "unknown"

    status = _status(switch, at, jobs_stopped(index, key, store))
    return replace(status, key=enum_key, state=state, known=known, problem=problem)


def _status(switch: Switch, at: datetime, jobs: list[str]) -> SwitchStatus:
    """As one that is off, and stops these jobs."""
    return SwitchStatus(
        kind=switch.key.kind,
        name=switch.key.name,
        key=None,
        state="off",
        stored_in=switch.key.store,
        jobs=jobs,
        known=True,
        problem=None,
        disabled_at=switch.disabled_at,
        disabled_by=switch.disabled_by,
        reason=switch.reason,
        review_at=switch.review_at,
        review_due=switch.review_at is not None and switch.review_at <= at,
        ends_at=switch.ends_at,
    )


def _is_known(index: JobIndex, key: SwitchKey) -> bool | None:
    if index.has(key):
        return True
    if index.knows_every("flag" if key.kind == "flag" else "name"):
        return False
    return None


def _lacked_by_deployed_code(index: JobIndex, value: str) -> str | None:
    lacking = index.deployed_without(value)
    if not lacking:
        return None
    return f"it does not stop {join_truncated(lacking)}, deployed without this flag"


def _matches_nothing(index: JobIndex, key: SwitchKey, *, is_certain: bool) -> str | None:
    meant = index.matching_flags(key.name)  # PAY_IN was stored, where the application looks for PayIn
    if key.kind == "flag" and len(meant) == 1:
        return f"matches no flag, so it stops nothing: the value to store is {meant[0]}"
    if is_certain:
        return f"matches no {key.kind}, so it stops nothing"
    if index.inventory:
        return f"matches no {key.kind} that could be read"
    return None


def describe_environment_override(variable: str) -> str:
    return f"A process's {variable}, or its own code, can still keep a flag off."
