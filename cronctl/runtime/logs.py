"""Where the scheduler's log lines go when the application has not said."""

import logging
from datetime import datetime

from cronctl.runtime.observer import log


class Lines(logging.Formatter):
    def formatTime(self, record: logging.LogRecord, datefmt: str | None = None) -> str:
        return datetime.fromtimestamp(record.created).astimezone().isoformat(timespec="milliseconds")


def log_to_stderr() -> None:
    """For `cronctl run`, which is the application's entry point. Logging that its imports set up is left alone."""
    logging.basicConfig(level=logging.INFO, handlers=[_stderr()])


def keep_audible() -> None:
    """Python drops INFO lines by default, and the alerts on the heartbeat would take that for a dead process."""
    if log.level == logging.NOTSET and not log.isEnabledFor(logging.INFO):
        log.setLevel(logging.INFO)
    if not log.hasHandlers():
        log.addHandler(_stderr())


def _stderr() -> logging.Handler:
    handler = logging.StreamHandler()
    handler.setFormatter(Lines("%(asctime)s %(levelname)-7s [%(name)s] %(message)s"))
    return handler
