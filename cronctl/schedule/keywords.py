"""A schedule that is given by keywords, as the equal string."""

import re
from collections.abc import Iterable, Mapping

from cronctl.schedule.dialects import (
    APSCHEDULER,
    CELERY,
    SECONDS_FIRST,
    SUNDAY_FIRST,
    Dialect,
    InvalidSchedule,
    NotModelled,
    Quirk,
    dialect_named,
)
from cronctl.schedule.items import FieldReader, is_dropped

FIELD_OF = {"day_of_month": "day", "month_of_year": "month", "day_of_week": "weekday"}
# APScheduler gives these to the fields after the last one that is given, in its own order.
LEAST = {"month": "1", "day": "1", "hour": "0", "minute": "0", "second": "0"}
# Stands for a space or an empty value that the engine rejects, so that the string keeps its fields.
BLANK = "\N{OPEN BOX}"


def from_keywords(dialect: str, keywords: Mapping[str, object]) -> str:
    """Where the engine rejects a value, so does `parse` with this string."""
    engine = dialect_named(dialect)
    if unknown := keywords.keys() - set(engine.keywords):
        raise NotModelled(f"{dialect} has no schedule keyword `{min(unknown)}`.")
    values = {key: value for key, value in keywords.items() if value is not None}
    strict = bool(values.pop("strict", False))
    given = {key: _text(value, engine, strict=strict) for key, value in values.items()}
    if engine is APSCHEDULER:
        given = _with_least_values(given)
    texts = dict.fromkeys(SECONDS_FIRST, "*") | {"second": "0"}
    texts |= {FIELD_OF.get(key, key): re.sub(r"\s", BLANK, text) or BLANK for key, text in given.items()}
    texts["weekday"] = _by_name(texts["weekday"], engine)
    return " ".join(texts[name] for name in SECONDS_FIRST[texts["second"] == "0" :])


def dropped_items(dialect: str, keywords: Mapping[str, object]) -> list[str]:
    """The list items that the engine silently ignores."""
    engine = dialect_named(dialect)
    items = [item for value in keywords.values() if isinstance(value, str) for item in value.split(",")]
    return [item.strip() for item in items if item.strip() and is_dropped(item, engine)]


def _text(value: object, engine: Dialect, *, strict: bool) -> str:
    if engine is CELERY and isinstance(value, Iterable) and not isinstance(value, str):
        return ",".join(sorted(map(str, value), key=lambda number: number.zfill(2)))
    items = str(value).split(",")
    if engine is APSCHEDULER:
        return ",".join(item.strip() for item in items)
    if engine is CELERY:
        return ",".join(item.strip() if item.strip().isdecimal() else item.rstrip() for item in items)
    kept = [item for item in items if not is_dropped(item, engine)]
    if not isinstance(value, int | str) or (strict and kept != items):
        return BLANK.join(items)
    return ",".join(kept or items)


def _with_least_values(given: dict[str, str]) -> dict[str, str]:
    for key in ("year", "week"):
        if given.get(key, "*") != "*":
            raise NotModelled(f"No cron string is equal to {key}={given[key]}.")
    if re.search(r"(?i)(1st|2nd|3rd|[45]th|last) +\w", given.get("day", "")):
        raise NotModelled(f"No cron string is equal to day={given['day']}.")
    last = max(map(APSCHEDULER.keywords.index, given), default=None)
    if last is None:
        return {"second": "*"}
    least = {key: LEAST[key] for key in APSCHEDULER.keywords[last + 1 :] if key in LEAST}
    return least | {key: text for key, text in given.items() if key not in ("year", "week")}


def _by_name(text: str, engine: Dialect) -> str:
    """Engines number the weekdays differently, so names are plainer. An engine that has no names keeps its numbers."""
    if text == "*" or Quirk.DROPS_UNKNOWN_ITEMS in engine.quirks:
        return text
    try:
        days = {SUNDAY_FIRST[day] for day in FieldReader("weekday", engine).read(text).values}
    except InvalidSchedule:
        return text
    names = [name for name in engine.weekdays if name in days]
    is_run = len(names) > 2 and " ".join(names) in " ".join(engine.weekdays)
    return f"{names[0]}-{names[-1]}" if is_run else ",".join(names)
