"""The name of a time zone, from the ways that Python spells one."""

from collections.abc import Iterable
from datetime import timedelta

from cronctl.source.python.drafts import Text
from cronctl.source.python.values import Expr, External, Made, Unknown, Value, as_text, as_unknown, options, plain

UTC = {"datetime.UTC", "datetime.timezone.utc", "dateutil.tz.UTC", "django.utils.timezone.utc", "pytz.UTC", "pytz.utc"}
BY_NAME = ("zoneinfo.ZoneInfo", "pytz.timezone", "tz.gettz", "pendulum.timezone")
HOSTS = ("tzlocal.get_localzone", "tzlocal.get_localzone_name", "dateutil.tz.tzlocal")


def zone_name(value: Value, at: Expr) -> Text:
    """None where none is given."""
    match value := plain(value):
        case Unknown(options=choices) if choices:
            names = {zone_name(choice, at) for choice in options(value)}
            return names.pop() if len(names) == 1 else as_unknown(value, at)
        case External(name) if name in UTC:
            return "UTC"
        case Made(maker="dateutil.tz.tzutc"):
            return "UTC"
        case Made(maker=maker) if maker in HOSTS:
            return None
        case Made(maker=maker) if maker.endswith(BY_NAME):
            given = (*value.arguments.positional.known, *value.arguments.keywords.by_key.values())
            return zone_name(given[0].value, given[0]) if given else as_unknown(value, at)
        case Made(maker="datetime.timezone") if isinstance(offset := value.arguments.get("offset", 0), timedelta):
            hours, rest = divmod(offset, timedelta(hours=1))
            # The database's fixed zones have the opposite sign.
            return as_unknown(value, at) if rest else f"Etc/GMT{-hours:+}" if hours else "UTC"
    text = as_text(value, at)
    return "UTC" if text == "utc" else text or None


def agreed(settings: Iterable[tuple[str, Text]], at: Expr) -> Text:
    """The zone that the settings of the file's own application agree on. Each comes with its file."""
    project, settings = at.module.project, list(settings)
    own = [(path, zone) for path, zone in settings if project.home(path) == project.home(at.module.path)]
    zones = {zone for _, zone in own or settings}
    if len(zones) > 1 or (zones - {"UTC", None} and not own):
        files = sorted({path for path, _ in own or settings})
        return Unknown(f"it depends on which of the settings in {', '.join(files[:3])} apply")
    return zones.pop() if zones else None
