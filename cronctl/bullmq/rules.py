"""The rules of `queue check`."""

from cronctl.findings import Rule, Severity

UNDECLARED = Rule("undeclared-schedule", Severity.ERROR, "A schedule in Redis that the source does not declare")
MISSING = Rule("missing-schedule", Severity.ERROR, "A declared job that has no schedule in Redis")
CHANGED = Rule("changed-schedule", Severity.ERROR, "A pattern, interval or zone that differs from the source")
MOVED = Rule("changed-lane", Severity.ERROR, "A schedule on another queue than the declared one")
OVERDUE = Rule("overdue-schedule", Severity.ERROR, "A next run in the past")
PAUSED = Rule("paused-queue", Severity.ERROR, "A queue that is paused")
FAILED = Rule("failed-jobs", Severity.WARNING, "A queue that holds failed jobs")
ABSENT = Rule("absent-queue", Severity.WARNING, "A queue that Redis does not have")
UNCHECKED = Rule("unchecked-schedule", Severity.WARNING, "A job whose id, queue, schedule or engine is not known")
RULES = (UNDECLARED, MISSING, CHANGED, MOVED, OVERDUE, PAUSED, FAILED, ABSENT, UNCHECKED)
