"""A job that does nothing but be pinged for: while its monitor is green, the default lane is being served."""

from cronctl import Scope, job


# cronctl: ignore[missing-flag] a watchdog that is switched off looks like the failure it reports
@job("*/5 * * * *", scope=Scope.WORKER, spread=False, monitor="HEARTBEAT_URL_SCHEDULER")
def scheduler_heartbeat() -> None:
    """The ping follows each run."""
