"""What runs a job: a row for each scheduler. How it reads a cron expression is its dialect, in `schedule/`."""

import re
from enum import Enum, auto
from typing import NamedTuple


class Processes(Enum):
    """What comes of running a scheduler in several processes."""

    EACH_FIRES = auto()  # it lives in the application's process, so each replica starts every job
    ONLY_ONE = auto()  # it has a process of its own, such as `celery beat`, and a second one doubles every job
    SHARE_TICKS = auto()  # they agree through a store, and one of them takes each tick
    UNKNOWN = auto()


class SchedulerKind(NamedTuple):
    name: str  # a job's `scheduler`
    processes: Processes
    dialect: str | None = None  # None where the scheduler alone does not settle it
    candidate_dialects: tuple[str, ...] = ()  # what it may be, then
    default_zone: str | None = None  # None: the host's
    is_known: bool = True  # false where no call of an engine was found, and only the language is known
    is_outside: bool = False  # a machine or a platform runs it, and no process of the application
    uses_node_timers: bool = False  # its intervals are `setInterval`, which cannot wait longer than 24.8 days


NPM_CRON_DIALECTS = ("npm-cron-2", "npm-cron")  # the installed version decides
JAVASCRIPT_DIALECTS = (*NPM_CRON_DIALECTS, "bullmq")
PYTHON_DIALECTS = ("apscheduler", "celery", "procrastinate")  # the last is croniter, which home-made schedulers use

CRONCTL = SchedulerKind("cronctl", Processes.SHARE_TICKS, "cronctl", default_zone="UTC")
CELERY = SchedulerKind("celery", Processes.ONLY_ONE, "celery", default_zone="UTC")
APSCHEDULER = SchedulerKind("apscheduler", Processes.EACH_FIRES, "apscheduler")
SCHEDULE = SchedulerKind("schedule", Processes.EACH_FIRES, "schedule")
HUEY = SchedulerKind("huey", Processes.ONLY_ONE, "huey", default_zone="UTC")
PROCRASTINATE = SchedulerKind("procrastinate", Processes.SHARE_TICKS, "procrastinate", default_zone="UTC")
RQ_SCHEDULER = SchedulerKind("rq-scheduler", Processes.SHARE_TICKS, None, ("rq-scheduler", "rq-scheduler-0.11"))
PYTHON_TIMER = SchedulerKind("python-timer", Processes.EACH_FIRES)
UNKNOWN_PYTHON = SchedulerKind("unknown-python", Processes.UNKNOWN, None, PYTHON_DIALECTS, is_known=False)

NEST_SCHEDULE = SchedulerKind("@nestjs/schedule", Processes.EACH_FIRES, None, NPM_CRON_DIALECTS, uses_node_timers=True)
NPM_CRON = SchedulerKind("cron", Processes.EACH_FIRES, None, NPM_CRON_DIALECTS)
BULLMQ = SchedulerKind("bullmq", Processes.SHARE_TICKS, "bullmq")  # and Bull
NODE_CRON = SchedulerKind("node-cron", Processes.EACH_FIRES, None, ("node-cron-3", "node-cron"))
CRONER = SchedulerKind("croner", Processes.EACH_FIRES, None, ("croner-10", "croner"))
NODE_SCHEDULE = SchedulerKind("node-schedule", Processes.EACH_FIRES, "node-schedule")
PG_BOSS = SchedulerKind("pg-boss", Processes.SHARE_TICKS, "pg-boss", default_zone="UTC")
AGENDA = SchedulerKind("agenda", Processes.SHARE_TICKS, "agenda")
TEMPORAL = SchedulerKind("temporal", Processes.SHARE_TICKS)  # a workflow that loops and sleeps
NODE_TIMER = SchedulerKind("setInterval", Processes.EACH_FIRES, uses_node_timers=True)
UNKNOWN_JAVASCRIPT = SchedulerKind("unknown-javascript", Processes.UNKNOWN, None, JAVASCRIPT_DIALECTS, is_known=False)

KUBERNETES = SchedulerKind("kubernetes", Processes.SHARE_TICKS, "kubernetes", is_outside=True)
CRONTAB = SchedulerKind("crontab", Processes.ONLY_ONE, "crontab", is_outside=True)
SYSTEMD = SchedulerKind("systemd", Processes.ONLY_ONE, "systemd", is_outside=True)
YACRON = SchedulerKind("yacron", Processes.ONLY_ONE, "yacron", is_outside=True)
VERCEL = SchedulerKind("vercel", Processes.SHARE_TICKS, "vercel", default_zone="UTC", is_outside=True)

UNKNOWN = SchedulerKind("unknown", Processes.UNKNOWN, None, (*JAVASCRIPT_DIALECTS, *PYTHON_DIALECTS), is_known=False)

# Every row above, so that a new one needs no second line.
SCHEDULERS = {row.name: row for row in list(globals().values()) if isinstance(row, SchedulerKind)}


# A full day field beside a restricted one, as in `0 9 */1 * 1`, or a weekday step up to 7, as in `0 9 * * 2/2`.
CRON_PARSER_4_DIFFERS = re.compile(r" (?:1-31|\*/1) \S+ [^*?]\S*$| [^*?]\S* \S+ (?:[01]-7|\*/1)$|(?:[ ,]\w+|-7)/\S+$")


def older_bullmq_dialect(pattern: str) -> str | None:
    """Where Bull and BullMQ 5 read it otherwise than 6 does. They run on cron-parser 4."""
    if CRON_PARSER_4_DIFFERS.search(pattern):
        return "bullmq-5"
    return None


def scheduler_named(name: str) -> SchedulerKind:
    """An inventory that a later cronctl saved may name one that has no row here."""
    return SCHEDULERS.get(name, UNKNOWN)


def scheduler_for_dialect(dialect: str | None, otherwise: SchedulerKind = UNKNOWN) -> SchedulerKind:
    """For where only the dialect is given, as in cronctl.yaml's `decorators`."""
    if dialect in NPM_CRON_DIALECTS:
        return NPM_CRON
    if dialect == "apscheduler-crontab":
        return APSCHEDULER
    if dialect in RQ_SCHEDULER.candidate_dialects:
        return RQ_SCHEDULER
    if dialect == "bullmq-5":
        return BULLMQ
    if dialect == "procrastinate":  # it is croniter's, so the scheduler may be home-made and share no ticks
        return otherwise
    for scheduler in SCHEDULERS.values():
        if dialect and scheduler.dialect == dialect:
            return scheduler
    return otherwise
