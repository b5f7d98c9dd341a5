"""Valid schedules that seldom mean what their author meant."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from typing import Literal, NamedTuple

from cronctl.schedule.dialects import Quirk, SkippedTime
from cronctl.schedule.fields import DAY, HOUR, MINUTE
from cronctl.schedule.ticks import Schedule
from cronctl.schedule.words import clock_time, duration_words
from cronctl.schedule.zones import ClockChange, clock_changes


class Surprise(NamedTuple):
    kind: Literal["open-second", "open-minute", "uneven-step", "clock-change"]
    message: str  # follows the job's name
    detail: str
    help: str


def surprises(schedule: Schedule, zone: tzinfo | None, now: datetime) -> list[Surprise]:
    """Clock changes are those of the year from `now`, and only in a known zone."""
    found = [*_open_fields(schedule), *_uneven_steps(schedule)]
    if zone and len(schedule.fields.hours) < 24:
        start = int(now.timestamp())
        changes = clock_changes(zone, start, start + 365 * DAY)
        effects = [effect for change in changes for effect in _effects(schedule, change)]
        if effects:
            help = "move it out of that hour, or schedule it in UTC"
            found.append(Surprise("clock-change", f"meets a clock change in {zone}", "; ".join(effects), help))
    return found


def _open_fields(schedule: Schedule) -> Iterator[Surprise]:
    seconds, minutes, hours, _ = schedule.fields
    if len(minutes) == 60 and not _is_window(hours):  # `* 21 * * *`
        message = f"fires {60 * len(seconds):,} times in each hour that it names"
        yield Surprise("open-minute", message, schedule.words, "to run once in that hour, set the minute")
    if len(seconds) == 60 and not _is_window(minutes):  # `* */5 * * * *`
        message = "fires 60 times in each minute that it names"
        yield Surprise("open-second", message, schedule.words, "to run once in that minute, set the second")


def _is_window(values: tuple[int, ...]) -> bool:
    """A range is a window in which to poll. A single value, or a step, was meant as a time."""
    return any(value + 1 in values for value in values)


def _uneven_steps(schedule: Schedule) -> Iterator[Surprise]:
    fields = schedule.fields
    for name, values, cycle, unit in (
        ("second", fields.seconds, 60, 1),
        ("minute", fields.minutes, 60, MINUTE),
        ("hour", fields.hours, 24, HOUR),
    ):
        text = schedule.texts[name]
        step = _step(text, over=rf"\*|\d+|0-{cycle - 1}")  # `*/45`, `5/45` or `0-59/45`
        if cycle % step:
            gap = duration_words((cycle - values[-1] + values[0]) * unit)
            which = "its last gap" if len(values) > 1 else "every gap"
            message = f"does not run every {duration_words(step * unit)}"
            detail = f"`{text}` starts over at {cycle}, so {which} is {gap}"
            yield Surprise("uneven-step", message, detail, f"use a step that divides {cycle}, or list the {name}s")

    # Months differ in length, so the only even step for the day is 1.
    for name, cycle, restart in (("day", 1, "on each 1st"), ("month", 12, "in January")):
        text = schedule.texts[name]
        step = _step(text, over=r"\*")
        if cycle % step:
            message = f"does not run every {step} {name}s"
            detail = f"`{text}` starts over {restart}"
            yield Surprise("uneven-step", message, detail, f"list the {name}s, so that the gaps are plain")


def _step(text: str, over: str) -> int:
    """1, unless the whole field is a step over this pattern."""
    match = re.fullmatch(rf"(?:{over})/(\d+)", text)
    if not match:
        return 1
    return int(match[1])


def _effects(schedule: Schedule, change: ClockChange) -> Iterator[str]:
    """What comes of its first time in the hour that is skipped or repeated, if it has one."""
    offset = min(change.before, change.after)
    tick = schedule.next_tick_at_offset(change.at, offset)
    if tick is None or tick >= change.end:
        return
    wall = datetime.fromtimestamp(tick + offset, UTC)
    time = clock_time(wall.hour, wall.minute, wall.second)
    if Quirk.IRREGULAR_AT_CHANGE in schedule.dialect.quirks:
        yield f"the clock changes at {time} on {wall:%Y-%m-%d}, and whether it runs then is not known"
    elif change.goes_back:
        how_often = "twice" if schedule.repeats(change) else "once"
        yield f"{time} comes twice on {wall:%Y-%m-%d}, and it runs {how_often}"
    elif schedule.skipped_time is SkippedTime.LOST:
        yield f"{time} does not exist on {wall:%Y-%m-%d}, and that run is lost"
    else:
        if schedule.skipped_time is SkippedTime.AT_CHANGE:
            tick = change.at
        moved = datetime.fromtimestamp(tick + change.after, UTC)
        yield f"{time} does not exist on {wall:%Y-%m-%d}, and it runs at {moved:%H:%M}"
