"""How each engine reads an expression, and what it does at a clock change. A dialect is a row of data."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from cronctl.errors import CronctlError, did_you_mean


class InvalidSchedule(CronctlError, ValueError):
    """The engine rejects the expression."""

    exit_code = 1


class RejectedByLatest(InvalidSchedule):
    """The engine's latest release rejects the expression, and earlier ones that are still in use accept it."""


class NotModelled(CronctlError):
    """The engine may accept the expression, but what it then does is not known."""


class Days(Enum):
    """When a match of either day field is enough. Otherwise both must match."""

    BOTH = auto()
    EITHER_UNLESS_FULL = auto()  # unless one holds every value, however it is written
    EITHER_UNLESS_STAR = auto()  # unless one is a bare `*`
    EITHER_UNLESS_STARRED = auto()  # unless one starts with `*`


class Impossible(Enum):
    """What comes of 30 February."""

    REJECTED = auto()
    NEVER = auto()
    CARRIED = auto()  # it becomes the 1st of the same month


class Skipped(Enum):
    """What comes of 02:30 when the clock goes from 02:00 to 03:00."""

    LOST = auto()
    AT_CHANGE = auto()  # 03:00
    FIXED_AT_CHANGE = auto()  # 03:00, but lost if the minute or the hour starts with `*`
    SHIFTED = auto()  # 03:30


class Repeated(Enum):
    """Which schedules run again when the clock repeats an hour."""

    NONE = auto()
    ALL = auto()
    HOURLY = auto()  # those that run in every hour
    CONTINUING = auto()  # those that also run in the hour after it
    STARRED = auto()  # those whose minute or hour starts with `*`


class Quirk(Enum):
    NAMES_ANYWHERE = auto()  # a month's or weekday's name is a number in any field
    RANGES_WRAP = auto()  # 22-2
    EQUAL_ENDS_MEAN_ALL = auto()  # 5-5 is *
    NO_OPEN_STEP = auto()  # rejects 5/15
    NO_WIDE_STEP = auto()  # rejects a step that is wider than its range
    NO_DUPLICATES = auto()  # its latest release rejects 1-5,3
    NO_WEEKDAY_STAR_STEP = auto()  # rejects */2 as a weekday
    DROPS_UNKNOWN_ITEMS = auto()  # and has no names
    SEVEN_IS_ZERO_FIRST = auto()  # so that 5-7 is a range that wraps
    NTH_STANDS_ALONE = auto()  # rejects 1#1,5#3
    NTH_NEEDS_BOTH = auto()  # with 5#2 the day must match too, and no plain weekday may stand beside it
    FORGETS_FIRST_PASS = auto()  # started in a repeated hour, it runs what has run already
    MISREADS_DATE_AT_GAP = auto()  # it makes up a skipped time by the wrong month, and needs both day fields


FIVE = ("minute", "hour", "day", "month", "weekday")
SECONDS_FIRST = ("second", *FIVE)
SUNDAY_FIRST = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

COMMON_PRESETS = {
    "@yearly": "0 0 1 jan *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@hourly": "0 * * * *",
}
NPM_PRESETS = COMMON_PRESETS | {
    "@minutely": "* * * * *",
    "@secondly": "* * * * * *",
    "@weekdays": "0 0 * * 1-5",
    "@weekends": "0 0 * * 0,6",
}


class Dialect(NamedTuple):
    name: str
    days: Days
    skipped: Skipped
    repeated: Repeated
    layouts: tuple[tuple[str, ...], ...] = (FIVE, SECONDS_FIRST)
    presets: Mapping[str, str] = {}
    ignores_case: bool = True  # in more than the names of months and weekdays
    first_month: int = 1
    weekdays: tuple[str, ...] = (*SUNDAY_FIRST, "sun")  # by number
    impossible: Impossible = Impossible.REJECTED
    quirks: tuple[Quirk, ...] = ()
    forms: tuple[str, ...] = ()  # which of L, LW, 5L and 5#2 it has
    rewrites: tuple[tuple[str, str, str], ...] = ()  # fields, pattern, replacement: how it reads an odd list item
    unmodelled: str | None = None  # a pattern for expressions that it may accept, and whose times we cannot give
    keywords: tuple[str, ...] = ()  # in positional order
    default_zone: str | None = None  # None: the host's
    takes_zone: bool = True


NPM_CRON = Dialect(
    "npm-cron",
    Days.EITHER_UNLESS_FULL,
    Skipped.AT_CHANGE,
    Repeated.CONTINUING,
    presets=NPM_PRESETS,
    quirks=(Quirk.NAMES_ANYWHERE, Quirk.FORGETS_FIRST_PASS),
)
NPM_CRON_2 = NPM_CRON._replace(
    name="npm-cron-2",
    repeated=Repeated.NONE,
    first_month=0,
    weekdays=SUNDAY_FIRST,
    impossible=Impossible.CARRIED,
    quirks=(*NPM_CRON.quirks, Quirk.MISREADS_DATE_AT_GAP),
    rewrites=(("any", r"^(\w+)-(0+|sun|jan)\b", r"\1"),),  # an end of zero counts as no end
)
BULLMQ = Dialect(
    "bullmq",
    Days.EITHER_UNLESS_STAR,
    Skipped.SHIFTED,
    Repeated.HOURLY,
    layouts=tuple(SECONDS_FIRST[start:] for start in range(7)),
    presets=NPM_PRESETS | {"@annually": "0 0 1 1 *"},
    ignores_case=False,
    quirks=(Quirk.NO_DUPLICATES, Quirk.NTH_STANDS_ALONE, Quirk.FORGETS_FIRST_PASS),
    forms=("L", "5L", "5#2"),
    rewrites=(("any", r"^\?", "*"),),
    unmodelled=r"(?<![A-Za-z])H|\*[#L]|[-/]\w*L\b(?<!JUL)",
)
CELERY = Dialect(
    "celery",
    Days.BOTH,
    Skipped.SHIFTED,
    Repeated.NONE,
    layouts=(FIVE,),
    weekdays=SUNDAY_FIRST,
    quirks=(Quirk.NAMES_ANYWHERE, Quirk.RANGES_WRAP, Quirk.NO_OPEN_STEP),
    rewrites=(  # three letters make a name, and what follows a name or a range is ignored
        ("any", r"^\+(\d+)$", r"\1"),
        ("any", r"^([a-z]{3})(?!\w*-\w).*", r"\1"),
        ("any", r"([a-z]{3})\w+", r"\1"),
        ("any", r"^(\w+-\w+(?![\w/])|(?:\w+-\w+|\*)/\w+).*", r"\1"),
    ),
    keywords=("minute", "hour", "day_of_week", "day_of_month", "month_of_year"),
    default_zone="UTC",
)
APSCHEDULER = Dialect(
    "apscheduler",
    Days.BOTH,
    Skipped.SHIFTED,
    Repeated.ALL,
    weekdays=(*SUNDAY_FIRST[1:], "sun"),
    impossible=Impossible.NEVER,
    quirks=(Quirk.NO_WIDE_STEP,),
    forms=("L",),
    rewrites=(
        ("day", r"^l(?!ast)", "?"),
        ("day", r"^last.*", "l"),
        ("month weekday", r"^([a-z]+(?:-[a-z]+)?).*", r"\1"),  # what follows a name is ignored, even a step
        ("month weekday", r"^(\d+-)[a-z]", r"\1?"),
    ),
    keywords=("year", "month", "day", "week", "day_of_week", "hour", "minute", "second"),
)
# CronTrigger.from_crontab has no seconds, where a trigger given by keywords has.
APSCHEDULER_CRONTAB = APSCHEDULER._replace(name="apscheduler-crontab", layouts=(FIVE,), keywords=())
HUEY = Dialect(
    "huey",
    Days.BOTH,
    Skipped.LOST,
    Repeated.ALL,
    layouts=(FIVE,),
    impossible=Impossible.NEVER,
    quirks=(Quirk.RANGES_WRAP, Quirk.NO_WEEKDAY_STAR_STEP, Quirk.DROPS_UNKNOWN_ITEMS),
    keywords=("minute", "hour", "day", "month", "day_of_week", "strict"),
    default_zone="UTC",
)
PROCRASTINATE = Dialect(
    "procrastinate",
    Days.EITHER_UNLESS_STAR,
    Skipped.AT_CHANGE,
    Repeated.ALL,
    layouts=(FIVE, (*FIVE, "second"), (*FIVE, "second", "year")),
    presets=COMMON_PRESETS | {"@annually": "0 0 1 1 *", "@midnight": "0 0 * * *"},
    quirks=(Quirk.RANGES_WRAP, Quirk.EQUAL_ENDS_MEAN_ALL, Quirk.SEVEN_IS_ZERO_FIRST, Quirk.NTH_NEEDS_BOTH),
    forms=("L", "5#2"),
    rewrites=(("day weekday", r"^\?$", "*"), ("day", r"^(\d+)-l$", r"\1-31"), ("weekday", r"^l(\d)$", r"\1#-1")),
    unmodelled=r"\dw|w\d|(?<![a-z])r(?![a-z])|-\w+#|-l/|\?,|,\?|^(\S+\s+){6}\S+$",
    default_zone="UTC",
    takes_zone=False,
)
CRONCTL = Dialect(
    "cronctl",
    Days.EITHER_UNLESS_STARRED,
    Skipped.FIXED_AT_CHANGE,
    Repeated.STARRED,
    forms=("L", "LW", "5L", "5#2"),
    default_zone="UTC",
)

DIALECTS = {
    dialect.name: dialect
    for dialect in (
        CRONCTL,
        NPM_CRON,
        NPM_CRON_2,
        BULLMQ,
        CELERY,
        APSCHEDULER,
        APSCHEDULER_CRONTAB,
        HUEY,
        PROCRASTINATE,
    )
}


def dialect_named(name: str) -> Dialect:
    if name not in DIALECTS:
        hint = did_you_mean(name, DIALECTS) or f" The dialects are {', '.join(DIALECTS)}."
        raise CronctlError(f"{name} is not a dialect.{hint}")
    return DIALECTS[name]
