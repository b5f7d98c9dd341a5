"""Every rule of `cronctl role check`."""

from cronctl.findings import Rule, Severity

ERROR, WARNING = Severity.ERROR, Severity.WARNING

ROLE_MISSING = Rule("role-missing", ERROR, "An application process has no role")
ROLE_INVALID = Rule("role-invalid", ERROR, "A role or gate has a value that is not allowed")
ROLE_UNRESOLVED = Rule("role-unresolved", ERROR, "A role is held somewhere that the files do not show")
UNKNOWN_DISABLED_FLAG = Rule("unknown-disabled-flag", ERROR, "The list of disabled flags holds something that is none")
SCOPE_UNCOVERED = Rule("scope-uncovered", ERROR, "No running process registers the jobs of a scope")
ALL_BESIDE_SPLIT = Rule("all-beside-split", ERROR, "A process with role all runs beside api or worker")
MULTIPLE_WORKERS = Rule("multiple-workers", ERROR, "More than one process can run the worker jobs")
REPLICATED_API_JOBS = Rule("replicated-api-jobs", WARNING, "An api job takes effect in only one of several replicas")
HEARTBEAT_STALE = Rule("heartbeat-stale", ERROR, "A process has logged no heartbeat for 12 minutes")
HEARTBEAT_MISSING = Rule("heartbeat-missing", ERROR, "A configured process is absent from the logs")
HEARTBEAT_UNDATED = Rule("heartbeat-undated", WARNING, "The age of a heartbeat cannot be told")
LEASE_UNUSABLE = Rule("lease-unusable", ERROR, "A process cannot use the lease table")
JOB_COUNT_MISMATCH = Rule("job-count-mismatch", ERROR, "A process registered another number of jobs than the inventory")
ROLE_MISMATCH = Rule("role-mismatch", ERROR, "A process runs another role than the configured one")
PROCESS_SILENT = Rule("process-silent", ERROR, "A process went silent without shutting down")
JOB_UNSERVED = Rule("job-unserved", ERROR, "A declared job is registered by no live process")

RULES = tuple(rule for rule in list(globals().values()) if isinstance(rule, Rule))
