"""From the values that a declaration gives to the fields of a Job, and what could not be read."""

import re
from typing import Any

from cronctl.source.typescript.lang.operators import as_text
from cronctl.source.typescript.lang.values import External, Instance, Unknown, Value, is_absent

Values = dict[str, Value]  # by role, as in jobs.Decorator.arguments; `after` is a delay after boot
TEXTS = {"schedule": "cron", "timezone": "timezone", "name": "name", "scope": "scope", "flag": "flag", "lane": "lane"}
DURATIONS = {
    "every": ("every_seconds", 1000, "schedule"),
    "after": ("after_seconds", 1000, "schedule"),
    "timeout": ("timeout_seconds", 1, "timeout"),
    "timeout_ms": ("timeout_seconds", 1000, "timeout"),
}
CRON_FIELD = r"(?:[\d*?/,#LW-]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|sun|mon|tue|wed|thu|fri|sat)++"
CRON = re.compile(
    rf"\s*(?:[\d*][\d*/,-]*(?:\s+{CRON_FIELD}){{4,5}}|@(?:yearly|annually|monthly|weekly|daily|hourly))\s*", re.I
)
NPM_CRON = ("npm-cron-2", "npm-cron")


def looks_like_cron(value: Value) -> bool:
    return isinstance(value, str) and bool(CRON.fullmatch(value))


def is_date(value: Value) -> bool:
    return isinstance(value, Instance) and value.of == External("", ("Date",))


def schedule_of(values: Values) -> Value:
    """A pattern that is known, else an interval that is, else why neither is."""
    given = [value for role in ("schedule", "every", "after") if (value := values.get(role)) is not None]
    return next((value for value in given if not isinstance(value, Unknown)), given[0] if given else None)


def job_fields(values: Values, symbol: str) -> dict[str, Any]:
    fields: dict[str, Any] = {"name": symbol, "symbol": symbol}
    unread: dict[str, str] = {}
    schedule = schedule_of(values)
    if schedule is None:
        unread["schedule"] = "none is given"
    for role, value in values.items():
        is_schedule = role in ("schedule", "every", "after")
        if (value is not schedule or "cron" in fields or value is None) if is_schedule else is_absent(value):
            continue
        if role in TEXTS and (written := as_text(value)) is not None:
            fields[TEXTS[role]] = written
        elif role in DURATIONS and isinstance(value, float):
            fields[DURATIONS[role][0]] = _whole(value / DURATIONS[role][1])
        else:
            unread.setdefault(DURATIONS[role][2] if role in DURATIONS else role, _why(value))
    if "cron" not in fields and "schedule" not in unread:
        fields.pop("timezone", unread.pop("timezone", None))  # an interval has no zone
    return fields | {"unread": tuple(unread), "unresolved": _sentence(unread)}


def _whole(seconds: float) -> float:
    return int(seconds) if seconds.is_integer() else seconds


def _why(value: Value) -> str:
    if not isinstance(value, Unknown):
        return "it runs once, at a date" if is_date(value) else "it is not a plain value"
    default = as_text(value.fallback)
    return value.reason if default is None else f"{value.reason} (by default `{default}`)"


def _sentence(unread: dict[str, str]) -> str | None:
    by_reason: dict[str, list[str]] = {}
    for role, reason in unread.items():
        by_reason.setdefault(reason, []).append(role)
    return "; ".join(f"{', '.join(roles)}: {reason}" for reason, roles in by_reason.items()) or None
