"""An expression and its dialect, to expanded fields, to fire times and words."""

from cronctl.schedule.dialects import DIALECTS, InvalidSchedule, NotModelled
from cronctl.schedule.keywords import dropped_items, from_keywords
from cronctl.schedule.parser import parse
from cronctl.schedule.surprises import Surprise
from cronctl.schedule.ticks import Schedule, spread_seconds
from cronctl.schedule.timing import Timing
from cronctl.schedule.words import duration_words, interval_words
from cronctl.schedule.zones import load_zone

__all__ = [
    "DIALECTS",
    "InvalidSchedule",
    "NotModelled",
    "Schedule",
    "Surprise",
    "Timing",
    "dropped_items",
    "duration_words",
    "from_keywords",
    "interval_words",
    "load_zone",
    "parse",
    "spread_seconds",
]
