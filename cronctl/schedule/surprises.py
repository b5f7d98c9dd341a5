"""Valid schedules that seldom mean what their author meant."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from typing import Literal, NamedTuple

from cronctl.schedule.dialects import Skipped
from cronctl.schedule.fields import DAY
from cronctl.schedule.ticks import Schedule
from cronctl.schedule.words import clock, duration_words
from cronctl.schedule.zones import Change, changes


class Surprise(NamedTuple):
    kind: Literal["open-second", "open-minute", "uneven-step", "clock-change"]
    message: str  # follows the job's name
    help: str


def surprises(schedule: Schedule, zone: tzinfo | None, now: datetime) -> list[Surprise]:
    """Clock changes are those of the year from `now`, and only in a known zone."""
    found = [*_open_fields(schedule), *_uneven_steps(schedule)]
    if zone and len(schedule.fields.hours) < 24:
        start = int(now.timestamp())
        effects = [
            effect for change in changes(zone, start, start + 365 * DAY) if (effect := _effect(schedule, change))
        ]
        if effects:
            message = f"meets a clock change in {zone}: {'; '.join(effects)}"
            found.append(Surprise("clock-change", message, "move it out of that hour, or schedule it in UTC"))
    return found


def _open_fields(schedule: Schedule) -> Iterator[Surprise]:
    seconds, minutes, hours, _ = schedule.fields
    if len(minutes) == 60 and not _is_window(hours):
        message = f"fires {60 * len(seconds):,} times in each hour that it names: {schedule.words}"
        yield Surprise("open-minute", message, "to run once in that hour, set the minute")
    if len(seconds) == 60 and not _is_window(minutes):
        message = f"fires 60 times in each minute that it names: {schedule.words}"
        yield Surprise("open-second", message, "to run once in that minute, set the second")


def _is_window(values: tuple[int, ...]) -> bool:
    """A range is a window in which to poll. A single value, or a step, was meant as a time."""
    return any(value + 1 in values for value in values)


def _uneven_steps(schedule: Schedule) -> Iterator[Surprise]:
    fields = schedule.fields
    for name, values, size, unit in (
        ("second", fields.seconds, 60, 1),
        ("minute", fields.minutes, 60, 60),
        ("hour", fields.hours, 24, 3600),
    ):
        text = schedule.texts[name]
        whole = re.fullmatch(rf"(?:\*|\d+|0-{size - 1})/(\d+)", text)
        if whole and size % (step := int(whole[1])):
            gap = duration_words((size - values[-1] + values[0]) * unit)
            gaps = f"its last gap is {gap}" if len(values) > 1 else f"every gap is {gap}"
            message = f"does not run every {duration_words(step * unit)}: `{text}` starts over at {size}, so {gaps}"
            yield Surprise("uneven-step", message, f"use a step that divides {size}, or list the {name}s")
    for name, size, restart in (("day", 1, "on each 1st"), ("month", 12, "in January")):
        whole = re.fullmatch(r"\*/(\d+)", schedule.texts[name])
        if whole and size % (step := int(whole[1])):
            message = f"does not run every {step} {name}s: `{whole[0]}` starts over {restart}"
            yield Surprise("uneven-step", message, f"list the {name}s, so that the gaps are plain")


def _effect(schedule: Schedule, change: Change) -> str | None:
    offset = min(change.before, change.after)
    tick = schedule.at_offset(change.at, offset)
    if tick is None or tick >= change.end:
        return None
    wall = datetime.fromtimestamp(tick + offset, UTC)
    time = clock(wall.hour, wall.minute, wall.second)
    if change.after < change.before:
        return f"{time} comes twice on {wall:%Y-%m-%d}, and it runs {'twice' if schedule.repeats(change) else 'once'}"
    moved = datetime.fromtimestamp((change.at if schedule.skipped is Skipped.AT_CHANGE else tick) + change.after, UTC)
    outcome = "that run is lost" if schedule.skipped is Skipped.LOST else f"it runs at {moved:%H:%M}"
    return f"{time} does not exist on {wall:%Y-%m-%d}, and {outcome}"
