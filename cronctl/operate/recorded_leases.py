"""Whether the jobs of an application's own scheduler run, as far as their leases and the record of those show."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from cronctl import rules
from cronctl.backends.snapshot import LeaseState
from cronctl.backends.stores import Stores
from cronctl.backends.switching import latest_records
from cronctl.findings import Finding
from cronctl.history import Recording
from cronctl.jobs import Inventory, Job, Scope
from cronctl.operate.drift import parse_schedule
from cronctl.operate.state import StoreState
from cronctl.schedule import load_zone
from cronctl.schedulers import CRONCTL, scheduler_named
from cronctl.text.words import format_duration, format_time, join_truncated

GRACE = timedelta(minutes=2)
OWN_DELAY_GRACE = timedelta(minutes=10)  # for a job whose application waits a while before each run
EVERY_OFFSET = [timezone(timedelta(minutes=minutes)) for minutes in range(-12 * 60, 14 * 60 + 1, 15)]
CLOCK_CHANGE = timedelta(hours=1)
NOT_RECORDED = Recording(is_on=False, since=None, last_ended={}, has_run=set())


class LeaseReview:
    def __init__(self, stores: Stores, state: StoreState, inventory: Inventory | None) -> None:
        self.stores = stores
        self.state = state
        self.recording = stores.lease_recording or NOT_RECORDED
        self.inventory = inventory
        self.leases = {lease.name: lease for lease in state.leases or ()}
        self.leasing = self._leasing()
        self.watched = self.leasing if self.recording.is_on else {}

    def _leasing(self) -> dict[str, Job]:
        """By run-time name: those that were seen to take a lease, and those that are declared just as such a one."""
        jobs = [job for job in self.inventory.jobs if job.scheduler != CRONCTL.name] if self.inventory else []
        seen = self.recording.has_run | self.leases.keys()
        leasing_decorators = {job.via for job in jobs if seen.intersection(job.run_time_names)}
        leasing = {}
        for job in jobs:
            has_schedule = (job.every_seconds or parse_schedule(job)) and "schedule" not in job.unread
            if job.registered is False or not has_schedule or job.default:
                continue
            is_like_one_seen = job.via in leasing_decorators and job.scope in (Scope.WORKER, Scope.API)
            for name in job.run_time_names:
                if name in seen or (is_like_one_seen and job.registered and not job.state):
                    leasing[name] = job
        return leasing

    def findings(self) -> Iterator[Finding]:
        if self.stores.lease_recording and not self.recording.is_on:
            yield rules.STORE_UNREAD.finding(
                "leases are no longer recorded: the trigger on cron_lease was dropped or disabled",
                help="`cronctl db record-leases` puts it back, and --remove drops the old records",
            )
        judged = self.watched
        if not self.recording.is_on:  # any later run would have taken over the row that a dead worker left
            judged = {
                name: job for name, job in self.leasing.items() if name in self.leases and job.scope != Scope.BOTH
            }
        if not judged:
            return
        at = self.state.snapshot.at
        off = {switch.subject for switch in self.state.switches_off or ()}
        switched = latest_records(self.stores.name, self.stores.shared_records() or ())
        for name, job in judged.items():
            lease = self.leases.get(name)
            subjects = {f"job {name}", job.flag or ""}
            if subjects & off or (lease and lease.state is not LeaseState.EXPIRED):
                continue
            excused_until = [self.recording.since, self.recording.last_ended.get(name)]
            if lease:
                excused_until.append(lease.expires)
            excused_until += [switched[subject].at for subject in subjects & switched.keys()]
            settled = max(filter(None, excused_until), default=None)
            due = settled and _overdue_tick(job, settled, at - (OWN_DELAY_GRACE if job.own_delay else GRACE))
            if due:
                yield self._overdue(name, due)

    def _overdue(self, name: str, due: datetime) -> Finding:
        detail = "none of its leases is on record"
        if name in self.leases:
            detail = f"its last lease expired at {format_time(self.leases[name].expires)}"
        elif name in self.recording.last_ended:
            detail = f"its last lease ended at {format_time(self.recording.last_ended[name])}"
        return rules.JOB_OVERDUE.finding(
            f"{name} was due at least {format_duration(self.state.snapshot.at - due)} ago, and has taken no lease",
            detail=detail,
            help="see whether its process is up, this source is deployed, and its flag is not off in the environment",
            subject=name,
        )

    def unknown(self, elsewhere: Sequence[Job] | None) -> Iterator[str]:
        yield "whether the application's runs succeed: a lease shows only that a run started and ended."
        if elsewhere is None:
            yield "whether its jobs are overdue: --source or --inventory gives their schedules."
            return
        jobs = [job for job in elsewhere if job.scheduler != CRONCTL.name and job.registered is not False]
        names = [name for job in jobs for name in job.run_time_names if name not in self.watched]
        if names:
            yield f"whether {join_truncated(names, 3)} are overdue: no lease was seen, or the schedule is not known."


def _overdue_tick(job: Job, settled: datetime, deadline: datetime) -> datetime | None:
    """The first tick after `settled`, if it came before the deadline. In a host's unknown zone, the latest possible."""
    if job.every_seconds:
        due = settled + timedelta(seconds=job.every_seconds)
        return due if due < deadline else None
    schedule = parse_schedule(job)
    assert schedule
    zone_name = job.timezone or scheduler_named(job.scheduler).default_zone
    zones: Sequence[tzinfo] = EVERY_OFFSET
    if zone_name and "timezone" not in job.unread:
        zones = [load_zone(zone_name)]

    ticks = []
    for zone in zones:
        tick = schedule.next_tick(settled.timestamp(), zone)
        if tick is None or tick >= deadline.timestamp():
            return None
        ticks.append(datetime.fromtimestamp(tick, UTC))
    due = max(ticks)
    if due - min(ticks) > CLOCK_CHANGE:
        due += CLOCK_CHANGE
    return due if due < deadline else None
