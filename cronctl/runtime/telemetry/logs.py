"""Where the scheduler's log lines go when the application has not said, and how they look."""

import json
import logging
import socket
import sys
from datetime import datetime
from math import isfinite

from cronctl.runtime.log import log
from cronctl.text.secrets import HIDDEN, hide_secrets, is_secret_name

RECORD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class TextFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)-7s [%(name)s] %(message)s")

    def formatTime(self, record: logging.LogRecord, datefmt: str | None = None) -> str:
        return datetime.fromtimestamp(record.created).astimezone().isoformat(timespec="milliseconds")

    def format(self, record: logging.LogRecord) -> str:
        return hide_secrets(super().format(record))


class JsonFormatter(TextFormatter):
    """One object a line, with whatever was passed as `extra`."""

    def format(self, record: logging.LogRecord) -> str:
        fields: dict[str, object] = {
            "time": self.formatTime(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            "host": socket.gethostname(),
            "pid": record.process,
        }
        if record.exc_info:
            fields["exception"] = record.exc_text or self.formatException(record.exc_info)
        if record.stack_info:
            fields["stack"] = record.stack_info
        trace = sys.modules.get("opentelemetry.trace")
        if trace and hasattr(trace, "get_current_span"):  # it may be half imported
            span = trace.get_current_span().get_span_context()
            if span.is_valid:
                fields |= {"trace_id": f"{span.trace_id:032x}", "span_id": f"{span.span_id:016x}"}
        taken = RECORD_FIELDS | fields.keys()
        fields |= {name: value for name, value in vars(record).items() if name not in taken}
        return json.dumps(_jsonable(fields))


def _jsonable(value: object, depth: int = 8) -> object:
    """What strict JSON can hold, since a line that cannot be written is lost."""
    if value is None or isinstance(value, int) or (isinstance(value, float) and isfinite(value)):
        return value
    if depth and isinstance(value, dict):
        return {str(key): _field(str(key), each, depth - 1) for key, each in value.items()}
    if depth and isinstance(value, list | tuple):
        return [_jsonable(each, depth - 1) for each in value]
    return hide_secrets(str(value))


def _field(name: str, value: object, depth: int) -> object:
    if value and is_secret_name(name):
        return HIDDEN
    return _jsonable(value, depth)


def log_to_stderr(*, as_json: bool = False) -> None:
    """For `cronctl run`, which is the application's entry point.

    Logging that its imports set up is left alone, except that JSON is given to the handlers that print.
    """
    logging.basicConfig(level=logging.INFO, handlers=[_stderr_handler()])
    _ensure_output()
    if as_json:
        logging.captureWarnings(True)
        root = logging.getLogger()
        if not any(map(_prints, root.handlers)):
            root.addHandler(_stderr_handler())
        for logger in (root, *root.manager.loggerDict.values()):
            for handler in filter(_prints, getattr(logger, "handlers", ())):
                handler.setFormatter(JsonFormatter())


def ensure_info_logging() -> None:
    """Python drops INFO lines by default, and the alerts on the heartbeat would take that for a dead process."""
    if log.level == logging.NOTSET and not log.isEnabledFor(logging.INFO):
        log.setLevel(logging.INFO)
    _ensure_output()


def _ensure_output() -> None:
    """`dictConfig`, and so Django's LOGGING, disables the loggers that it does not name, and may handle only errors."""
    log.disabled = False
    if not _is_handled(log.makeRecord(log.name, logging.INFO, "", 0, "", (), None)):
        fallback = _stderr_handler()
        fallback.addFilter(lambda record: not _is_handled(record, besides=fallback))
        log.addHandler(fallback)


def _is_handled(record: logging.LogRecord, besides: logging.Handler | None = None) -> bool:
    """Whether a handler writes it to a stream or a file, or takes every line. One that mails errors does neither."""
    handlers = [*log.handlers]
    if log.propagate:
        handlers += logging.getLogger().handlers
    for handler in handlers:
        if handler is besides or isinstance(handler, logging.NullHandler) or record.levelno < handler.level:
            continue
        if (isinstance(handler, logging.StreamHandler) or handler.level <= logging.INFO) and handler.filter(record):
            return True
    return False


def _prints(handler: logging.Handler) -> bool:
    return isinstance(handler, logging.StreamHandler) and handler.stream in (sys.stderr, sys.stdout)


def _stderr_handler() -> logging.Handler:
    handler = logging.StreamHandler()
    handler.setFormatter(TextFormatter())
    return handler
