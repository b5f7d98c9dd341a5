"""Units of time."""

import re

SECONDS: dict[str, float] = {
    "milliseconds": 0.001,
    "seconds": 1,
    "minutes": 60,
    "hours": 3600,
    "days": 86_400,
    "weeks": 604_800,
}
SECONDS_BY_LETTER = {unit[0]: SECONDS[unit] for unit in ("seconds", "minutes", "hours", "days", "weeks")}
SECONDS_BY_LETTER["y"] = 365 * SECONDS["days"]
ABBREVIATIONS = {"ms": "milliseconds", "millis": "milliseconds", "secs": "seconds", "mins": "minutes"}
LAST_WORD = re.compile(r"(?:[A-Z]?[a-z]+|[A-Z]+)$")


def unit_in_name(name: str) -> str | None:
    """`minutes`, for `minutes`, `every_minutes` and `intervalMins`."""
    found = LAST_WORD.search(name)
    word = found[0].lower() if found else ""
    if word in SECONDS:
        return word
    return ABBREVIATIONS.get(word)
