"""Every rule of every command. A rule that is added here is known to cronctl.yaml, suppression comments and SARIF."""

from cronctl.findings import Rule, Severity


class RuleSet(list[Rule]):
    """The rules of one command, in the order in which they are declared."""

    def error(self, id: str, summary: str) -> Rule:
        return self._add(Rule(id, Severity.ERROR, summary))

    def warning(self, id: str, summary: str) -> Rule:
        return self._add(Rule(id, Severity.WARNING, summary))

    def _add(self, rule: Rule) -> Rule:
        self.append(rule)
        return rule


# `cronctl lint`
LINT = RuleSet()
INVALID_SCHEDULE = LINT.error("invalid-schedule", "The job's engine rejects its schedule, or it never fires")
UNRESOLVED_SCHEDULE = LINT.warning("unresolved-schedule", "The job's schedule could not be read from the source")
UNREAD_SCHEDULES = LINT.warning("unread-schedules", "There are signs of scheduled work that is not listed")
SURPRISING_SCHEDULE = LINT.warning("surprising-schedule", "The schedule does not do what it seems to say")
LONG_INTERVAL = LINT.warning("long-interval", "An interval of a day or more starts again with each deploy")
OVERLAPPING_RUNS = LINT.warning("overlapping-runs", "A frequent CronJob starts beside its last run")
DUPLICATE_NAME = LINT.error("duplicate-name", "Two jobs have one name, and that name is a key")
UNKNOWN_TASK = LINT.error("unknown-task", "A beat entry names a task that does not exist")
MODULE_NOT_IMPORTED = LINT.error("module-not-imported", "Celery never imports the module of a task or a schedule")
WRONG_ARGUMENTS = LINT.error("wrong-arguments", "The job's arguments do not fit its function")
SCHEDULE_REPLACED = LINT.error("schedule-replaced", "One beat schedule takes the place of another")
SIGNAL_ALREADY_SENT = LINT.error("signal-already-sent", "Jobs are added on a Celery signal that was sent earlier")
NEVER_AWAITED = LINT.error("never-awaited", "An async job runs on an executor that does not await it")
NEVER_RESUMED = LINT.warning("never-resumed", "The job is added paused, and nothing resumes it")
SHORT_MISFIRE_GRACE = LINT.warning("short-misfire-grace", "A daily job is skipped when it is one second late")
STORED_JOB_READDED = LINT.warning("stored-job-readded", "Each boot adds a job that its store already has")
MISSING_TENANTS = LINT.error("missing-tenants", "There is a daily pass, and cronctl.yaml has no lifecycle.tenants")
NAME_MISMATCH = LINT.warning("name-mismatch", "A job named Class.method is not that class's method")
NEVER_REGISTERED = LINT.error("never-registered", "The job provably never runs")
REGISTERED_TWICE = LINT.error("registered-twice", "One process registers the job more than once")
NO_WORKER = LINT.warning("no-worker", "The only worker for the job's queue is never started")
UNHANDLED_REJECTION = LINT.warning("unhandled-rejection", "A failed run of the job ends the process")
TWO_INSTANCES = LINT.warning("two-instances", "The job's class is both a controller and a provider")
MULTIPLE_REGISTRATIONS = LINT.warning("multiple-registrations", "A base class's job runs once for each subclass")
MISSING_SCOPE = LINT.error("missing-scope", "The job has no scope, or an unknown one")
UNMANAGED_TIMER = LINT.error("unmanaged-timer", "A timer bypasses the project's own job decorator")
REDUNDANT_GUARD = LINT.warning("redundant-guard", "The job begins by testing whether crons are enabled")
MISSING_FLAG = LINT.warning("missing-flag", "The job has no kill switch, in a project that has them")
UNUSED_FLAG = LINT.warning("unused-flag", "The flag is on no job, and is checked nowhere")
STALE_DOC = LINT.error("stale-doc", "The generated document is out of date")
STALE_IGNORE = LINT.error("stale-ignore", "A suppression matches nothing, or gives no reason")


# `cronctl scope` and `cronctl lint --deep`
SCOPE = RuleSet()
WORKER_FEEDS_REQUESTS = SCOPE.error("worker-feeds-requests", "A worker job keeps up memory that only requests read")
JOB_NEEDS_SPLIT = SCOPE.warning("job-needs-split", "A job writes shared data, and memory that requests rely on")
REQUEST_STATE_IN_WORKER = SCOPE.warning("request-state-in-worker", "A worker job reads memory that requests update")
SHARED_WRITE_EVERYWHERE = SCOPE.warning("shared-write-everywhere", "A job writes shared data in every process")


# `cronctl role check`
ROLE = RuleSet()
ROLE_MISSING = ROLE.error("role-missing", "An application process has no role")
ROLE_INVALID = ROLE.error("role-invalid", "A role or gate has a value that is not allowed")
ROLE_UNRESOLVED = ROLE.error("role-unresolved", "A role is held somewhere that the files do not show")
UNKNOWN_DISABLED_FLAG = ROLE.error("unknown-disabled-flag", "The list of disabled flags holds something that is none")
SCOPE_UNCOVERED = ROLE.error("scope-uncovered", "No running process registers the jobs of a scope")
ALL_BESIDE_SPLIT = ROLE.error("all-beside-split", "A process with role all runs beside api or worker")
MULTIPLE_WORKERS = ROLE.error("multiple-workers", "More than one process can run the worker jobs")
MULTIPLE_SCHEDULERS = ROLE.error("multiple-schedulers", "More than one beat or Huey consumer sends each tick")
NO_SCHEDULER = ROLE.error("no-scheduler", "No process runs the jobs' scheduler")
QUEUE_UNSERVED = ROLE.error("queue-unserved", "No worker takes the queue that a job is sent to")
STALE_IN_SERVER = ROLE.error("stale-in-server", "A server does not run a job that keeps up memory for its requests")
ROLE_UNREAD = ROLE.warning("role-unread", "The source never reads the role variable or the gate")
REPLICATED_API_JOBS = ROLE.warning("replicated-api-jobs", "An api job takes effect in only one of several replicas")
HEARTBEAT_STALE = ROLE.error("heartbeat-stale", "A process has logged no heartbeat for 12 minutes")
HEARTBEAT_MISSING = ROLE.error("heartbeat-missing", "A configured process is absent from the logs")
HEARTBEAT_UNDATED = ROLE.warning("heartbeat-undated", "The age of a heartbeat cannot be told")
LEASE_UNUSABLE = ROLE.error("lease-unusable", "A process cannot use the lease table")
JOB_COUNT_MISMATCH = ROLE.error("job-count-mismatch", "A process registered another number of jobs than the inventory")
ROLE_MISMATCH = ROLE.error("role-mismatch", "A process runs another role than the configured one")
PROCESS_SILENT = ROLE.error("process-silent", "A process went silent without shutting down")
JOB_UNSERVED = ROLE.error("job-unserved", "A declared job is registered by no live process")


# `cronctl status`, which also reports the role rules
STATUS = RuleSet()
JOB_HUNG = STATUS.error("job-hung", "A run still holds its lease, past the job's timeout")
JOB_BLOCKING = STATUS.warning("job-blocking", "A run has blocked many ticks, and is not past a timeout")
JOB_OVERDUE = STATUS.error("job-overdue", "A tick was due, the job is enabled, and no run started")
JOB_FAILING = STATUS.error("job-failing", "A job's latest run did not do its work, or it keeps failing")
JOB_MISSED = STATUS.error("job-missed", "A tick never ran, and no run has succeeded since")
EFFECTS_LOST = STATUS.error("effects-lost", "After-commit effects of a day failed, or are not known to have run")
RELEASES_DISAGREE = STATUS.warning("releases-disagree", "Live processes give a job different schedules or flags")
JOB_NOT_TRIGGERED = STATUS.error("job-not-triggered", "A trigger lapsed, and no run has started since")
JOB_OVERRAN = STATUS.warning("job-overran", "A job's latest run ended well, but past its timeout")
JOB_UNDEPLOYED = STATUS.warning("job-undeployed", "A job in the source is in no live process's code")
LEASE_STALE = STATUS.error("lease-stale", "A lease is no longer renewed")
LEASE_ABANDONED = STATUS.warning("lease-abandoned", "A lease expired, and no run has taken it since")
LEASE_PINNED = STATUS.warning("lease-pinned", "A lease lasts longer than any renewal could make it")
SCHEDULER_SILENT = STATUS.error("scheduler-silent", "Another scheduler has no live process, or starts nothing")
LOCK_DEAD = STATUS.error("lock-dead", "Another scheduler's lock is held by a process that is dead or silent")
JOB_PAUSED = STATUS.error("job-paused", "A job or queue is paused, and no record says who did it or why")
STORE_UNREACHABLE = STATUS.error("store-unreachable", "The Redis that is configured beside the database failed")
STORE_UNREAD = STATUS.warning("store-unread", "A scheduler's store is named or there, and was not read")
NOTHING_JUDGED = STATUS.error("nothing-judged", "The stores hold no job, process, lease or switch to judge")
SWITCH_FORGOTTEN = STATUS.error("switch-forgotten", "A switch is off past its review time")
SWITCH_UNDONE = STATUS.error("switch-undone", "A switch that cronctl turned off was turned on by other means")
SWITCH_UNRECORDED = STATUS.warning("switch-unrecorded", "A flag is off, and its record may be on another machine")
SWITCH_INEFFECTIVE = STATUS.warning("switch-ineffective", "A stored switch does not stop what it seems to")
SWITCH_LIST_MALFORMED = STATUS.error("switch-list-malformed", "The application's list of disabled flags is malformed")
SWITCH_LIST_MISNAMED = STATUS.error("switch-list-misnamed", "Another row than the configured one looks like the list")


# `cronctl queue check`
QUEUE = RuleSet()
UNDECLARED_SCHEDULE = QUEUE.error("undeclared-schedule", "A schedule in Redis that the source does not declare")
MISSING_SCHEDULE = QUEUE.error("missing-schedule", "A declared job that has no schedule in Redis")
CHANGED_SCHEDULE = QUEUE.error("changed-schedule", "A pattern, interval or zone that differs from the source")
CHANGED_LANE = QUEUE.error("changed-lane", "A schedule on another queue than the declared one")
OVERDUE_SCHEDULE = QUEUE.error("overdue-schedule", "A next run in the past")
PAUSED_QUEUE = QUEUE.error("paused-queue", "A queue that is paused")
FAILED_JOBS = QUEUE.warning("failed-jobs", "A queue that holds failed jobs")
ABSENT_QUEUE = QUEUE.warning("absent-queue", "A queue that Redis does not have")
UNCHECKED_SCHEDULE = QUEUE.warning("unchecked-schedule", "A job whose id, queue, schedule or engine is not known")

BY_ID: dict[str, Rule] = {rule.id: rule for rule in (*LINT, *SCOPE, *ROLE, *STATUS, *QUEUE)}
