"""The rules for what the logs say is running."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from posixpath import basename
from shlex import quote

from cronctl import rules
from cronctl.deployment.logs import Running
from cronctl.deployment.processes import Lack, Process, at
from cronctl.deployment.rules import overlaps
from cronctl.findings import Finding
from cronctl.jobs import Inventory, Role
from cronctl.text.words import format_duration, plural

STALE = timedelta(minutes=12)
CLOCK_SKEW = timedelta(minutes=2)
MOST_WORDS = 20
SEPARATOR = re.compile(r"[._/-]")


def check_logs(
    running: Sequence[Running], configured: Sequence[Process], inventory: Inventory | None, now: datetime
) -> list[Finding]:
    by_name = {SEPARATOR.sub("-", process.name): process for process in configured}
    matched = [
        _configured_as(basename(one.name), by_name) or _configured_as(basename(one.file), by_name) for one in running
    ]
    counts = {role: _expected_jobs(inventory, role) for role in Role} if inventory and inventory.complete else {}
    one_of_each = list({(process.role, process.lack): process for process in configured}.values())
    findings, alive = [], []
    for one, wanted in zip(running, matched, strict=True):
        process = Process(one.name, one.beat.role, place=one.place, source=one.place)
        findings += [*_age(one, process, now), *_lease(one, process), *_job_count(one, process, counts)]
        findings += _role(process, wanted, one_of_each)
        alive += [process] if one.logged and now - one.logged.time <= STALE else []
    return [*findings, *_absent(configured, running, matched), *overlaps(alive, inventory)]


def _configured_as(name: str, configured: dict[str, Process]) -> Process | None:
    """The process whose name is the longest part of a container's or pod's, as `worker` is of `shop-worker-1`."""
    words = SEPARATOR.split(name)[-MOST_WORDS:]
    for length in range(len(words), 0, -1):
        # From the right, since a Compose project's name comes before the service's.
        for start in range(len(words) - length, -1, -1):
            if process := configured.get("-".join(words[start : start + length])):
                return process
    return None


def _age(one: Running, process: Process, now: datetime) -> Iterator[Finding]:
    if not one.logged:
        message = f"the last heartbeat of {one.name} has no time, so its age is not known"
        yield process.finding(rules.HEARTBEAT_UNDATED, message, None, None, "fetch the logs with --timestamps")
        return
    age = now - one.logged.time
    event = "last heartbeat" if one.beat.total is None else "booted"
    detail = f"{event} at {one.logged.time.isoformat(timespec='seconds')}"
    detail += f", assuming {one.logged.assumed}" if one.logged.assumed else ""
    if age > STALE:
        message = f"{one.name} has logged no heartbeat for {format_duration(age)}"
        help = "see whether it is running and its event loop is free; for a saved log, pass --now"
        yield process.finding(rules.HEARTBEAT_STALE, message, None, detail, help)
    elif -age > CLOCK_SKEW:
        message = f"the last heartbeat of {one.name} lies in the future, so its age is not known"
        help = "pass the log's zone as --tz, or fetch the logs with --timestamps"
        yield process.finding(rules.HEARTBEAT_UNDATED, message, None, detail, help)


def _lease(one: Running, process: Process) -> Iterator[Finding]:
    # The reason is left in the log: a database error can quote a connection string.
    if one.beat.failures is not None:
        detail = f"{plural(one.beat.failures, 'failure')} since the heartbeat before; that line ends with the reason"
        help = "check that the database is reachable and has the table cron_lease"
        yield process.finding(rules.LEASE_UNUSABLE, f"{one.name} cannot use the lease table", None, detail, help)


def _expected_jobs(inventory: Inventory, role: Role) -> range:
    """A job that only may be registered is allowed either way."""
    jobs = [job for _, job in inventory.registrations(role)]
    sure = sum(job.registered is True and (role is Role.ALL or "scope" not in job.unread) for job in jobs)
    return range(sure, len(jobs) + 1)


def _job_count(one: Running, process: Process, counts: dict[Role, range]) -> Iterator[Finding]:
    role, jobs, total = one.beat.role, one.beat.jobs, one.total
    if not counts:
        return
    if jobs not in counts[role]:
        message = (
            f"{one.name} registered {plural(jobs, 'job')}, and the inventory gives {role} {_between(counts[role])}"
        )
    elif total is not None and total not in counts[Role.ALL]:
        message = f"{one.name} knows {plural(total, 'job')} in all, and the inventory has {_between(counts[Role.ALL])}"
    else:
        return
    help = "check that the source is the deployed commit; if it is, a job did not register"
    yield process.finding(rules.JOB_COUNT_MISMATCH, message, None, None, help)


def _between(counts: range) -> str:
    return f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else str(counts[0])


def _role(process: Process, wanted: Process | None, configured: Sequence[Process]) -> Iterator[Finding]:
    """A process whose name matches none is still wrong if its role is given to none."""
    candidates = [wanted] if wanted else configured
    if not candidates or any(one.lack is Lack.UNRESOLVED or one.role is process.role for one in candidates):
        return
    if wanted:
        given = wanted.role or ("its gate off" if wanted.lack is Lack.OFF else "no valid role")
        message = f"{process.name} runs as {process.role}, and is configured with {given}"
    else:
        message = f"{process.name} runs as {process.role}, which no process is configured with"
    detail = f"set at {at(wanted.source)}\n" if wanted and wanted.source else ""
    detail += "if these logs are another deployment's, name its files beside them"
    help = "recreate it, with `docker compose up -d` or `kubectl rollout restart`"
    yield process.finding(rules.ROLE_MISMATCH, message, None, detail, help)


def _absent(
    configured: Sequence[Process], running: Sequence[Running], matched: list[Process | None]
) -> Iterator[Finding]:
    """Only logs that name their processes can show that one is absent."""
    names = {process.name for process in matched if process}
    unnamed = {one.beat.role for one, process in zip(running, matched, strict=True) if not process}
    for process in configured if names else ():
        if process.role and process.replicas.least and process.name not in names and process.role not in unnamed:
            message = f"{process.name} has no boot line or heartbeat in these logs"
            help = f"see whether it is running; if its logs were left out, pass them or --ignore {quote(process.name)}"
            yield process.finding(rules.HEARTBEAT_MISSING, message, None, None, help)
