"""The rules for what the logs say is running."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from posixpath import basename
from shlex import quote

from cronctl import rules
from cronctl.deployment.logs.read import LoggedProcess, named_by_file
from cronctl.deployment.processes import NoRole, Process
from cronctl.deployment.rules.coverage import check_overlaps, most_replicated
from cronctl.findings import Finding, Severity
from cronctl.jobs import Inventory, Role
from cronctl.text.words import format_duration, plural

STALE_AFTER = timedelta(minutes=12)
CLOCK_SKEW = timedelta(minutes=2)
MAX_NAME_WORDS = 20
SEPARATOR = re.compile(r"[._/-]")


def check_logs(
    running: Sequence[LoggedProcess], configured: Sequence[Process], inventory: Inventory | None, now: datetime
) -> list[Finding]:
    by_name = {SEPARATOR.sub("-", process.name): process for process in configured}
    matches = [_match_name(logged.name, by_name) or _match_name(logged.file, by_name) for logged in running]
    one_of_each_role = list({(process.role, process.no_role): process for process in configured}.values())
    expected_jobs = {}
    if inventory and inventory.complete:
        expected_jobs = {role: _expected_jobs(inventory, role) for role in Role}

    findings: list[Finding] = []
    alive = []
    for logged, match in zip(running, matches, strict=True):
        findings += _heartbeat_age(logged, now)
        findings += _lease_unusable(logged)
        if expected_jobs:
            findings += _job_count_mismatch(logged, expected_jobs)
        findings += _role_mismatch(logged.process, match, one_of_each_role)
        if logged.at and now - logged.at.time <= STALE_AFTER:
            alive.append(logged.process)
    missing = list(_heartbeat_missing(configured, running, matches)) or _replicas_missing(configured, running)
    return [*findings, *missing, *check_overlaps(alive, inventory)]


def _match_name(name: str, configured: dict[str, Process]) -> Process | None:
    """The process whose name is the longest part of a container's or pod's, as `worker` is of `shop-worker-1`."""
    words = SEPARATOR.split(basename(name))[-MAX_NAME_WORDS:]
    for length in range(len(words), 0, -1):
        # From the right, since a Compose project's name comes before the service's.
        for start in range(len(words) - length, -1, -1):
            part = "-".join(words[start : start + length])
            if part in configured:
                return configured[part]
    return None


def _heartbeat_age(logged: LoggedProcess, now: datetime) -> Iterator[Finding]:
    if not logged.at:
        message = f"the last heartbeat of {logged.name} has no time, so its age is not known"
        yield logged.process.finding(rules.HEARTBEAT_UNDATED, message, help="fetch the logs with --timestamps")
        return
    age = now - logged.at.time
    event = "booted" if logged.report.is_boot else "last heartbeat"
    detail = f"{event} at {logged.at.time.isoformat(timespec='seconds')}"
    if logged.at.assumed:
        detail += f", assuming {logged.at.assumed}"
    if age > STALE_AFTER:
        message = f"{logged.name} has logged no heartbeat for {format_duration(age)}"
        help = "see whether it is running and its event loop is free; for a saved log, pass --now"
        yield logged.process.finding(rules.HEARTBEAT_STALE, message, detail=detail, help=help)
    elif age < -CLOCK_SKEW:
        message = f"the last heartbeat of {logged.name} lies in the future, so its age is not known"
        help = "pass the log's zone as --tz, or fetch the logs with --timestamps"
        yield logged.process.finding(rules.HEARTBEAT_UNDATED, message, detail=detail, help=help)


def _lease_unusable(logged: LoggedProcess) -> Iterator[Finding]:
    failures = logged.report.lease_failures
    if failures is not None:
        yield logged.process.finding(
            rules.LEASE_UNUSABLE,
            f"{logged.name} cannot use the lease table",
            # The reason is left in the log: a database error can quote a connection string.
            detail=f"{plural(failures, 'failure')} since the heartbeat before; that line ends with the reason",
            help="check that the database is reachable and has the table cron_lease",
        )


def _expected_jobs(inventory: Inventory, role: Role) -> range:
    """A job that only may be registered is allowed either way."""
    jobs = [job for _, job in inventory.registrations(role)]
    certain = sum(job.registered is True and (role is Role.ALL or "scope" not in job.unread) for job in jobs)
    return range(certain, len(jobs) + 1)


def _job_count_mismatch(logged: LoggedProcess, expected: dict[Role, range]) -> Iterator[Finding]:
    role = logged.report.role
    if logged.report.jobs not in expected[role]:
        jobs = plural(logged.report.jobs, "job")
        message = f"{logged.name} registered {jobs}, and the inventory gives {role} {_format_range(expected[role])}"
    elif logged.total_jobs is not None and logged.total_jobs not in expected[Role.ALL]:
        jobs = plural(logged.total_jobs, "job")
        message = f"{logged.name} knows {jobs} in all, and the inventory has {_format_range(expected[Role.ALL])}"
    else:
        return
    help = "check that the source is the deployed commit; if it is, a job did not register"
    yield logged.process.finding(rules.JOB_COUNT_MISMATCH, message, help=help)


def _format_range(counts: range) -> str:
    if len(counts) > 1:
        return f"{counts[0]} to {counts[-1]}"
    return str(counts[0])


def _role_mismatch(process: Process, match: Process | None, configured: Sequence[Process]) -> Iterator[Finding]:
    """A process whose name matches none is still wrong if its role is given to none."""
    candidates = [match] if match else configured
    if not candidates or any(other.no_role is NoRole.UNRESOLVED or other.role is process.role for other in candidates):
        return
    if not match:
        problem = "which no process is configured with"
    elif match.no_role is NoRole.OFF:
        problem = "and is configured with its gate off"
    else:
        problem = f"and is configured with {match.role or 'no valid role'}"
    detail = "if these logs are another deployment's, name its files beside them"
    if match and match.source:
        detail = f"set at {match.source}\n{detail}"
    yield process.finding(
        rules.ROLE_MISMATCH,
        f"{process.name} runs as {process.role}, {problem}",
        detail=detail,
        help="recreate it, with `docker compose up -d` or `kubectl rollout restart`",
    )


def _heartbeat_missing(
    configured: Sequence[Process], running: Sequence[LoggedProcess], matches: list[Process | None]
) -> Iterator[Finding]:
    """Only logs that name their processes can show that one is absent."""
    seen = {match.name for match in matches if match}
    if not seen:
        return
    unmatched_roles = {logged.report.role for logged, match in zip(running, matches, strict=True) if not match}
    for process in configured:
        if process.role and process.replicas.least and process.name not in seen and process.role not in unmatched_roles:
            message = f"{process.name} has no boot line or heartbeat in these logs"
            help = f"see whether it is running; if its logs were left out, pass them or --ignore {quote(process.name)}"
            yield process.finding(rules.HEARTBEAT_MISSING, message, help=help)


def _replicas_missing(configured: Sequence[Process], running: Sequence[LoggedProcess]) -> Iterator[Finding]:
    """Only a warning where the lines name no replica: several that beat in step then look like one."""
    for role in Role:
        processes = [process for process in configured if process.role is role]
        seen = [logged for logged in running if logged.report.role is role]
        least = sum(process.replicas.least for process in processes)
        if 0 < len(seen) < least:
            message = f"these logs show only {len(seen)} of the {least} processes with the role {role}"
            help = "see whether all are running; pass the logs of each, with their prefixes, or give --scale"
            finding = most_replicated(processes).finding(rules.HEARTBEAT_MISSING, message, help=help)
            is_proved = all(_names_a_replica(logged, processes) for logged in seen)
            yield finding if is_proved else replace(finding, severity=Severity.WARNING)


def _names_a_replica(logged: LoggedProcess, processes: list[Process]) -> bool:
    """`api-2` or `api-5d9f-x2k4p`, unlike `api`, a host's name or a file's."""
    if logged.writer == named_by_file(logged.file):
        return False
    return any(re.search(rf"{re.escape(process.name)}[._-].*\d", logged.name) for process in processes)
