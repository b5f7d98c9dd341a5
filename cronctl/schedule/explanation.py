"""What one expression means, and when it next fires."""

from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice

from cronctl.errors import CronctlError
from cronctl.schedule.dialects import COMPARED, InvalidSchedule
from cronctl.schedule.fields import Fields
from cronctl.schedule.parser import parse
from cronctl.schedule.surprises import surprises
from cronctl.schedule.ticks import Schedule
from cronctl.schedule.words import join_words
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
    if dialect:
        schedule = parse(expression, dialect)
        other_readings = {}
    else:
        schedule = _parse_as_our_own(expression)
        other_readings = _other_readings(expression, schedule.fields)

    engine = schedule.dialect
    zone_name = zone_name or engine.default_zone
    zone = load_zone(zone_name) if zone_name else None
    if not engine.takes_zone and zone is not UTC:
        raise CronctlError(f"{engine.name} has no time zone setting, and always runs in UTC. Leave out --tz.")
    start = parse_time(after, "--after", zone or UTC, datetime.now(UTC)).replace(microsecond=0)
    return Explanation(
        expression=expression,
        dialect=engine.name,
        description=schedule.words,
        timezone=str(zone) if zone else None,
        next=list(islice(schedule.times(start, zone or UTC), count)),
        warnings=[f"It {surprise.message}: {surprise.detail}." for surprise in surprises(schedule, zone, start)],
        other_readings=other_readings,
    )


def reading_sentences(readings: dict[str, str]) -> list[str]:
    return [f"In {dialects} it means: {words}." for dialects, words in readings.items()]


def _parse_as_our_own(expression: str) -> Schedule:
    """A rejection says which other engines accept it."""
    try:
        return parse(expression)
    except InvalidSchedule as rejection:
        others = _other_readings(expression, None)
        if not others:
            raise
        lines = [str(rejection), *reading_sentences(others), "--dialect names the engine."]
        raise InvalidSchedule("\n".join(lines)) from None


def _other_readings(expression: str, own: Fields | None) -> dict[str, str]:
    dialects_by_words: dict[str, list[str]] = {}
    for name in COMPARED:
        try:
            other = parse(expression, name)
        except CronctlError:
            continue
        if other.fields != own:
            dialects_by_words.setdefault(other.words, []).append(name)
    return {join_words(names): words for words, names in dialects_by_words.items()}
