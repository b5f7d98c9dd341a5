"""The name of a time zone, from the ways that Python spells one."""

from collections.abc import Iterable
from datetime import timedelta

from cronctl.source.python.lang.values import (
    CallResult,
    Expr,
    ExternalName,
    Text,
    Value,
    as_text,
    as_unknown,
    unwrap_enum,
)
from cronctl.source.spec import Unknown, UnknownKind

UTC = {"datetime.UTC", "datetime.timezone.utc", "dateutil.tz.UTC", "django.utils.timezone.utc", "pytz.UTC", "pytz.utc"}
ZONE_BY_NAME = ("zoneinfo.ZoneInfo", "pytz.timezone", "tz.gettz", "pendulum.timezone")
HOST_ZONE = ("tzlocal.get_localzone", "tzlocal.get_localzone_name", "dateutil.tz.tzlocal")

ZoneSetting = tuple[str, Text]  # a file, and the zone that it sets


def zone_name(value: Value, at: Expr) -> Text:
    """None where none is given."""
    value = unwrap_enum(value)
    if isinstance(value, Unknown) and value.options:
        names = {zone_name(choice, at) for choice in value.options}
        if len(names) == 1:
            return names.pop()
    if value == "utc" or (isinstance(value, ExternalName) and value.name in UTC):
        return "UTC"
    if isinstance(value, CallResult):
        return _zone_object(value, at)
    return as_text(value, at) or None


def agreed_zone(settings: Iterable[ZoneSetting], at: Expr) -> Text:
    """The zone that the settings of the file's own application agree on."""
    settings = list(settings)
    application_of = at.program.files.application_of
    own = [(path, zone) for path, zone in settings if application_of(path) == application_of(at.module.path)]
    zones = {zone for _, zone in own or settings}
    is_another_applications = not own and zones - {"UTC", None}
    if len(zones) > 1 or is_another_applications:
        files = sorted({path for path, _ in own or settings})
        return Unknown(UnknownKind.CONDITIONAL, f"it depends on which of the settings in {', '.join(files[:3])} apply")
    return next(iter(zones), None)


def _zone_object(zone: CallResult, at: Expr) -> Text:
    if zone.made_by == "dateutil.tz.tzutc":
        return "UTC"
    if zone.made_by in HOST_ZONE:
        return None
    given = zone.arguments.first()
    if given and zone.made_by.endswith(ZONE_BY_NAME):
        return zone_name(given.value, given)
    if given and zone.made_by == "datetime.timezone" and isinstance(given.value, timedelta):
        hours, rest = divmod(given.value, timedelta(hours=1))
        if not given.value:
            return "UTC"
        if not rest:
            return f"Etc/GMT{-hours:+}"  # these zones' names have the opposite sign
    return as_unknown(zone, at)
