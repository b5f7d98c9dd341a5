"""The packages that turn a length of time into milliseconds."""

import re

from cronctl.source.typescript.lang.values import External, Value
from cronctl.text.units import SECONDS

PACKAGES = ("date-fns", "ms")
DATE_FNS = re.compile(r"(hours|minutes|seconds)ToMilliseconds")
MS = re.compile(r"(\d+(?:\.\d+)?) *([a-z]+)")
MS_UNITS = {
    "milliseconds": ("ms", "msec", "msecs", "millisecond", "milliseconds"),
    "seconds": ("s", "sec", "secs", "second", "seconds"),
    "minutes": ("m", "min", "mins", "minute", "minutes"),
    "hours": ("h", "hr", "hrs", "hour", "hours"),
    "days": ("d", "day", "days"),
    "weeks": ("w", "week", "weeks"),
}


def milliseconds(function: External, argument: Value) -> float | None:
    if function.package == "date-fns" and isinstance(argument, float):  # hoursToMilliseconds(6)
        conversion = DATE_FNS.fullmatch(".".join(function.names))
        if conversion:
            return argument * SECONDS[conversion[1]] * 1000
    if function == External("ms") and isinstance(argument, str):  # ms('5m')
        return from_text(argument)
    return None


def from_text(written: str) -> float | None:
    """As the package `ms` reads `1 hour`."""
    length = MS.fullmatch(written.lower())
    for unit, spellings in MS_UNITS.items():
        if length and length[2] in spellings:
            return float(length[1]) * SECONDS[unit] * 1000
    return None
