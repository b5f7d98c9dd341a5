"""A schedule that is given by keywords, as the equal string."""

import re
from collections.abc import Iterable, Mapping

from cronctl.schedule.dialects import (
    APSCHEDULER,
    CELERY,
    FIELD_NAMES,
    SUNDAY_FIRST,
    Dialect,
    InvalidSchedule,
    NotModelled,
    Quirk,
    dialect_named,
)
from cronctl.schedule.parser import FieldParser, is_dropped

FIELD_OF = {"day_of_month": "day", "month_of_year": "month", "day_of_week": "weekday"}
# APScheduler gives these to the fields after the last one that is given, in its own order.
MINIMUMS = {"month": "1", "day": "1", "hour": "0", "minute": "0", "second": "0"}
# Stands for a space or an empty value that the engine rejects, so that the string keeps its fields.
BLANK = "\N{OPEN BOX}"


def from_keywords(dialect: str, keywords: Mapping[str, object]) -> str:
    """Where the engine rejects a value, so does `parse` with this string."""
    engine = dialect_named(dialect)
    unknown = keywords.keys() - set(engine.keywords)
    if unknown:
        raise NotModelled(f"{dialect} has no schedule keyword `{min(unknown)}`.")
    values = {key: value for key, value in keywords.items() if value is not None}
    strict = bool(values.pop("strict", False))
    given = {key: _text(value, engine, strict=strict) for key, value in values.items()}
    if engine is APSCHEDULER:
        given = _with_minimums(given)
    texts = dict.fromkeys(FIELD_NAMES, "*") | {"second": "0"}
    texts |= {FIELD_OF.get(key, key): re.sub(r"\s", BLANK, text) or BLANK for key, text in given.items()}
    texts["weekday"] = _weekdays_by_name(texts["weekday"], engine)
    if texts["second"] == "0":
        del texts["second"]
    return " ".join(texts.values())


def dropped_items(dialect: str, keywords: Mapping[str, object]) -> list[str]:
    """The list items that the engine silently ignores."""
    engine = dialect_named(dialect)
    items = [item for value in keywords.values() if isinstance(value, str) for item in value.split(",")]
    return [item.strip() for item in items if item.strip() and is_dropped(item, engine)]


def _text(value: object, engine: Dialect, *, strict: bool) -> str:
    if engine is CELERY:
        return _celery_text(value)
    items = str(value).split(",")
    if engine is APSCHEDULER:  # `"0, 30"` is `0,30`
        return ",".join(item.strip() for item in items)
    kept = [item for item in items if not is_dropped(item, engine)]
    if not isinstance(value, int | str) or (strict and kept != items):  # Huey rejects `[0, 30]`
        return BLANK.join(items)
    return ",".join(kept or items)


def _celery_text(value: object) -> str:
    if isinstance(value, Iterable) and not isinstance(value, str):  # `{30, 5}` is `5,30`
        return ",".join(sorted(map(str, value), key=lambda number: number.zfill(2)))
    items = []
    for item in str(value).split(","):
        if item.strip().isdecimal():  # `"0, 30"` is `0,30`
            items.append(item.strip())
        else:  # `"mon, wed"` keeps its space, and is rejected
            items.append(item.rstrip())
    return ",".join(items)


def _with_minimums(given: dict[str, str]) -> dict[str, str]:
    for key in ("year", "week"):
        if given.get(key, "*") != "*":
            raise NotModelled(f"No cron string is equal to {key}={given[key]}.")
    if re.search(r"(?i)(1st|2nd|3rd|[45]th|last) +\w", given.get("day", "")):  # `2nd fri`
        raise NotModelled(f"No cron string is equal to day={given['day']}.")
    if not given:
        return {"second": "*"}
    last_given = max(APSCHEDULER.keywords.index(key) for key in given)
    minimums = {key: MINIMUMS[key] for key in APSCHEDULER.keywords[last_given + 1 :] if key in MINIMUMS}
    return minimums | {key: text for key, text in given.items() if key not in ("year", "week")}


def _weekdays_by_name(text: str, engine: Dialect) -> str:
    """Engines number the weekdays differently, so names are plainer. An engine that has no names keeps its numbers."""
    if text == "*" or Quirk.DROPS_UNKNOWN_ITEMS in engine.quirks:
        return text
    try:
        days = {SUNDAY_FIRST[day] for day in FieldParser("weekday", engine).parse(text).values}
    except InvalidSchedule:
        return text
    names = [name for name in engine.weekdays if name in days]
    is_run = len(names) > 2 and " ".join(names) in " ".join(engine.weekdays)
    if is_run:
        return f"{names[0]}-{names[-1]}"
    return ",".join(names)
