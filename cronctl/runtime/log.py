"""The scheduler's logger, and an application's errors as text. Neither lets a secret out."""

import logging
import traceback

from cronctl.text.secrets import hide_secrets

MAX_ERROR_LENGTH = 2000


class RedactedError(Exception):
    """Takes the place, in a log record, of an exception whose text holds a secret."""


def describe_error(error: BaseException | str) -> str:
    """Text that any database can store, and that anybody may read."""
    if isinstance(error, BaseException):
        error = "".join(traceback.format_exception_only(error))
    text = hide_secrets(str(error)).strip()[:MAX_ERROR_LENGTH]
    return text.replace("\0", "\\0").encode(errors="backslashreplace").decode()


def error_line(error: Exception) -> str:
    """The cause, without the advice that follows it for somebody at a terminal."""
    return str(error).partition("\n")[0] or type(error).__name__


def _redact(record: logging.LogRecord) -> bool:
    """A filter on the logger, so that it also covers the application's own handlers."""
    message = record.getMessage()
    safe_message = hide_secrets(message)
    if safe_message != message:
        record.msg, record.args = safe_message, ()
    if record.exc_info and record.exc_info[1] is not None:
        _redact_exception(record, record.exc_info[1])
    return True


def _redact_exception(record: logging.LogRecord, error: BaseException) -> None:
    """The standard formatter prints `exc_text`. JSON formatters and error trackers read `exc_info`."""
    record.exc_text = hide_secrets("".join(traceback.format_exception(error))).rstrip("\n")
    messages = "".join(traceback.format_exception(error, limit=0))  # with those of its causes
    safe_messages = hide_secrets(messages)
    if safe_messages != messages:
        stand_in = RedactedError(safe_messages.strip()).with_traceback(error.__traceback__)
        record.exc_info = (RedactedError, stand_in, error.__traceback__)


log = logging.getLogger("cronctl")
log.addFilter(_redact)
