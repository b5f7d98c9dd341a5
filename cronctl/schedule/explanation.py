"""What one expression means, and when it next fires."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice

from cronctl.errors import CronctlError
from cronctl.schedule.dialects import APSCHEDULER_CRONTAB, DIALECTS, InvalidSchedule
from cronctl.schedule.fields import Fields
from cronctl.schedule.surprises import surprises
from cronctl.schedule.ticks import parse
from cronctl.schedule.words import listed
from cronctl.schedule.zones import load_zone
from cronctl.text.times import parse_time


@dataclass(frozen=True)
class Explanation:
    expression: str
    dialect: str
    description: str
    timezone: str | None  # null: the host's, and `next` takes that for UTC
    next: list[datetime]
    warnings: list[str]
    other_readings: dict[str, str]  # by dialect, where no dialect was named


def explain(expression: str, dialect: str | None, zone_name: str | None, after: str, count: int) -> Explanation:
    try:
        schedule = parse(expression, dialect or "cronctl")
    except InvalidSchedule as rejection:
        if dialect or not (others := _other_readings(expression, None)):
            raise
        lines = [str(rejection), *reading_sentences(others), "--dialect names the engine."]
        raise InvalidSchedule("\n".join(lines)) from None
    engine = schedule.dialect
    name = zone_name or engine.default_zone
    zone = load_zone(name) if name else None
    if not engine.takes_zone and zone is not UTC:
        raise CronctlError(f"{engine.name} has no time zone setting, and always runs in UTC. Leave out --tz.")
    start = parse_time(after, "--after", zone or UTC, datetime.now(UTC)).replace(microsecond=0)
    return Explanation(
        expression,
        engine.name,
        schedule.words,
        str(zone) if zone else None,
        list(islice(schedule.times(start, zone or UTC), count)),
        [f"It {surprise.message}." for surprise in surprises(schedule, zone, start)],
        {} if dialect else _other_readings(expression, schedule.fields),
    )


def reading_sentences(readings: dict[str, str]) -> list[str]:
    return [f"In {dialects} it means: {words}." for dialects, words in readings.items()]


def _other_readings(expression: str, own: Fields | None) -> dict[str, str]:
    dialects: dict[str, list[str]] = {}
    for name in (name for name in DIALECTS if name != APSCHEDULER_CRONTAB.name):
        with suppress(CronctlError):
            if (other := parse(expression, name)).fields != own:
                dialects.setdefault(other.words, []).append(name)
    return {listed(names): words for words, names in dialects.items()}
