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


class DayRule(Enum):
    """When a match of either day field is enough. Otherwise both must match."""

    BOTH = auto()
    EITHER_UNLESS_FULL = auto()  # unless one holds every value, however it is written
    EITHER_UNLESS_STAR = auto()  # unless one is a bare `*`
    EITHER_UNLESS_STARRED = auto()  # unless one starts with `*`


class ImpossibleDate(Enum):
    """What comes of 30 February."""

    REJECTED = auto()
    NEVER = auto()
    CARRIED = auto()  # it becomes the 1st of the same month


class SkippedTime(Enum):
    """What comes of 02:30 when the clock goes from 02:00 to 03:00."""

    LOST = auto()
    AT_CHANGE = auto()  # 03:00
    FIXED_AT_CHANGE = auto()  # 03:00, but lost if the minute or the hour starts with `*`
    SINGLE_AT_CHANGE = auto()  # 03:00, but lost if it has more than one time of day
    SHIFTED = auto()  # 03:30


class RepeatedHour(Enum):
    """Which schedules run again when the clock repeats an hour."""

    NONE = auto()
    ALL = auto()
    HOURLY = auto()  # those that run in every hour
    CONTINUING = auto()  # those that also run in the hour after it
    STARRED = auto()  # those whose minute or hour starts with `*`
    SEVERAL_A_DAY = auto()  # those with more than one time of day


class Quirk(Enum):
    NAMES_ANYWHERE = auto()  # a month's or weekday's name is a number in any field
    RANGES_WRAP = auto()  # 22-2
    RANGES_SWAP = auto()  # 22-2 is 2-22
    STEPS_ARE_MULTIPLES = auto()  # the days */2 are the even ones
    NO_OPEN_STEP = auto()  # rejects 5/15
    NO_WIDE_STEP = auto()  # rejects a step that is wider than its range
    NO_DUPLICATES = auto()  # its latest release rejects 1-5,3
    NO_WEEKDAY_STAR_STEP = auto()  # rejects */2 as a weekday
    DROPS_UNKNOWN_ITEMS = auto()  # and has no names
    NUMBERS_ONLY = auto()  # rejects mon and jan
    ONE_DAY_FIELD = auto()  # rejects a day together with a weekday
    NTH_STANDS_ALONE = auto()  # rejects 1#1,5#3
    FORGETS_FIRST_PASS = auto()  # started in a repeated hour, it runs what has run already
    IRREGULAR_AT_CHANGE = auto()  # what it does in a skipped or repeated hour varies by release or expression
    SHIFTS_ONE_TIME = auto()  # it is irregular where several times are skipped, or midnight is
    MISREADS_DATE_AT_GAP = auto()  # it makes up a skipped time by the wrong month, and needs both day fields


FIELD_NAMES = ("second", "minute", "hour", "day", "month", "weekday")
SUNDAY_FIRST = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
DATE_NAME = f"(?:{'|'.join((*SUNDAY_FIRST, *MONTHS))})"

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


class Rewrite(NamedTuple):
    """How an engine reads an odd list item, which is in lower case by then."""

    pattern: str
    replacement: str
    fields: tuple[str, ...] = FIELD_NAMES


class Dialect(NamedTuple):
    name: str
    day_rule: DayRule
    skipped_time: SkippedTime
    repeated_hour: RepeatedHour
    field_counts: tuple[int, ...] = (5, 6)  # it is the first fields that may be left out
    presets: Mapping[str, str] = {}
    ignores_case: bool = True  # in more than the names of months and weekdays
    first_month: int = 1
    weekdays: tuple[str, ...] = (*SUNDAY_FIRST, "sun")  # by number
    impossible_date: ImpossibleDate = ImpossibleDate.REJECTED
    quirks: tuple[Quirk, ...] = ()
    forms: tuple[str, ...] = ()  # which of L, LW, 5L and 5#2 it has
    rewrites: tuple[Rewrite, ...] = ()
    unmodelled: str | None = None  # a pattern for expressions that it may accept, and whose times we cannot give
    keywords: tuple[str, ...] = ()  # in positional order
    default_zone: str | None = None  # None: the host's
    takes_zone: bool = True
    uses_croniter: bool = False  # it reads and steps the expression, and this row only words its warnings


DAY_FIELDS = ("day", "weekday")
QUARTZ_FORMS = r"[#?]|(?<![a-z])(?:l|lw|w)\b"  # 5#2, ?, L, 15W
OPEN_STEP = r"(?:^|[ ,])\w+/"  # 5/15
TO_SUNDAY = r"-(?:sun|0)(?:[,/]\S*)?$"  # fri-sun
ENDS_ON_SUNDAY = Rewrite(r"^(?!0|sun)(\w+)-(?:0|sun)", r"\1-7", ("weekday",))
FULL_NAMES = Rewrite(
    r"\b(jan|feb|mar|apr|ju[nl]|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)"
    r"(?:r?uary|ch|il|[ey]|ust|t?ember|ober|(?:s|nes|rs|ur)?day)\b",
    r"\1",  # `monday` is `mon`
)

NPM_CRON = Dialect(
    "npm-cron",
    DayRule.EITHER_UNLESS_FULL,
    SkippedTime.AT_CHANGE,
    RepeatedHour.CONTINUING,
    presets=NPM_PRESETS,
    quirks=(Quirk.NAMES_ANYWHERE, Quirk.FORGETS_FIRST_PASS),
)
NPM_CRON_2 = NPM_CRON._replace(
    name="npm-cron-2",
    repeated_hour=RepeatedHour.NONE,
    first_month=0,
    weekdays=SUNDAY_FIRST,
    impossible_date=ImpossibleDate.CARRIED,
    quirks=(*NPM_CRON.quirks, Quirk.MISREADS_DATE_AT_GAP),
    rewrites=(Rewrite(r"^(\w+)-(0+|sun|jan)\b", r"\1"),),  # `fri-sun` is `fri`: an end of zero counts as no end
)
BULLMQ = Dialect(
    "bullmq",
    DayRule.EITHER_UNLESS_STAR,
    SkippedTime.SHIFTED,
    RepeatedHour.HOURLY,
    field_counts=(0, 1, 2, 3, 4, 5, 6),
    presets=NPM_PRESETS | {"@annually": "0 0 1 1 *"},
    ignores_case=False,
    quirks=(Quirk.NO_DUPLICATES, Quirk.NTH_STANDS_ALONE, Quirk.FORGETS_FIRST_PASS),
    forms=("L", "5L", "5#2"),
    rewrites=(Rewrite(r"^\?", "*"),),
    unmodelled=r"(?<![A-Za-z@])H|\*[#L]|[-/]\w*L\b(?<!JUL)",  # `H/5`, `*#2`, `1-5L`
)
CELERY = Dialect(
    "celery",
    DayRule.BOTH,
    SkippedTime.SHIFTED,
    RepeatedHour.NONE,
    field_counts=(5,),
    weekdays=SUNDAY_FIRST,
    quirks=(Quirk.NAMES_ANYWHERE, Quirk.RANGES_WRAP, Quirk.NO_OPEN_STEP),
    rewrites=(
        Rewrite(r"^\+(\d+)$", r"\1"),  # `+5` is `5`
        Rewrite(r"^([a-z]{3})(?!\w*-\w).*", r"\1"),  # `monday/2` is `mon`
        Rewrite(r"([a-z]{3})\w+", r"\1"),  # `monday-friday` is `mon-fri`
        Rewrite(r"^(\w+-\w+(?![\w/])|(?:\w+-\w+|\*)/\w+).*", r"\1"),  # `1-5#2` is `1-5`, and `*/2/3` is `*/2`
    ),
    keywords=("minute", "hour", "day_of_week", "day_of_month", "month_of_year"),
    default_zone="UTC",
)
APSCHEDULER = Dialect(
    "apscheduler",
    DayRule.BOTH,
    SkippedTime.SHIFTED,
    RepeatedHour.ALL,
    weekdays=(*SUNDAY_FIRST[1:], "sun"),
    impossible_date=ImpossibleDate.NEVER,
    quirks=(Quirk.NO_WIDE_STEP,),
    forms=("L",),
    rewrites=(
        Rewrite(r"^l(?!ast)", "?", ("day",)),  # `L` is rejected
        Rewrite(r"^last.*", "l", ("day",)),  # `last` is what others call `L`
        Rewrite(r"^([a-z]+(?:-[a-z]+)?).*", r"\1", ("month", "weekday")),  # `mon-fri/2` is `mon-fri`
        Rewrite(r"^(\d+-)[a-z]", r"\1?", ("month", "weekday")),  # `1-fri` is rejected
    ),
    keywords=("year", "month", "day", "week", "day_of_week", "hour", "minute", "second"),
)
# CronTrigger.from_crontab has no seconds, where a trigger given by keywords has.
APSCHEDULER_CRONTAB = APSCHEDULER._replace(name="apscheduler-crontab", field_counts=(5,), keywords=())
HUEY = Dialect(
    "huey",
    DayRule.BOTH,
    SkippedTime.LOST,
    RepeatedHour.ALL,
    field_counts=(5,),
    impossible_date=ImpossibleDate.NEVER,
    quirks=(Quirk.RANGES_WRAP, Quirk.NO_WEEKDAY_STAR_STEP, Quirk.DROPS_UNKNOWN_ITEMS),
    keywords=("minute", "hour", "day", "month", "day_of_week", "strict"),
    default_zone="UTC",
)
PROCRASTINATE = Dialect(
    "procrastinate",
    DayRule.EITHER_UNLESS_STAR,
    SkippedTime.AT_CHANGE,
    RepeatedHour.ALL,
    uses_croniter=True,
    default_zone="UTC",
    takes_zone=False,
)
KUBERNETES = Dialect(
    "kubernetes",
    DayRule.EITHER_UNLESS_STAR,
    SkippedTime.LOST,
    RepeatedHour.ALL,
    field_counts=(5,),
    presets=COMMON_PRESETS | {"@annually": "0 0 1 1 *", "@midnight": "0 0 * * *"},
    weekdays=SUNDAY_FIRST,
    impossible_date=ImpossibleDate.NEVER,
    ignores_case=False,
    rewrites=(Rewrite(r"^\?", "*"), Rewrite(r"^\*/1$", "*")),
    unmodelled=r"^@every |,,|(?:^| ),|,(?: |$)",  # an interval, and an empty list item
)
CRONCTL = Dialect(
    "cronctl",
    DayRule.EITHER_UNLESS_STARRED,
    SkippedTime.FIXED_AT_CHANGE,
    RepeatedHour.STARRED,
    forms=("L", "LW", "5L", "5#2"),
    default_zone="UTC",
)
CRONTAB = CRONCTL._replace(
    name="crontab",
    field_counts=(5,),
    presets=KUBERNETES.presets,
    impossible_date=ImpossibleDate.NEVER,
    forms=(),
    default_zone=None,
    # Debian's cron, cronie, BusyBox and supercronic differ on these: `~`, `monday`, a sixth field
    unmodelled=rf"{QUARTZ_FORMS}|{OPEN_STEP}|{TO_SUNDAY}|~|^[^@].*[a-z]{{4}}|^(?:\S+\s+){{5}}",
)
VERCEL = CRONTAB._replace(
    name="vercel",  # by its documentation, since it cannot be run
    presets={},
    weekdays=SUNDAY_FIRST,
    quirks=(Quirk.NUMBERS_ONLY, Quirk.ONE_DAY_FIELD),
    unmodelled=rf"{QUARTZ_FORMS}|{OPEN_STEP}|{TO_SUNDAY}|^@|\b7\S*$",  # of which that says nothing
    default_zone="UTC",
    takes_zone=False,
)
SYSTEMD = Dialect(
    "systemd",  # a calendar, written as the equal cron
    DayRule.BOTH,
    SkippedTime.LOST,
    RepeatedHour.NONE,
    impossible_date=ImpossibleDate.NEVER,
    quirks=(Quirk.FORGETS_FIRST_PASS,),
    forms=("L",),
)
SCHEDULE = SYSTEMD._replace(
    name="schedule",  # its `at`, written as the equal cron
    skipped_time=SkippedTime.AT_CHANGE,
    quirks=(Quirk.IRREGULAR_AT_CHANGE,),
    forms=(),
)
YACRON = Dialect(
    "yacron",
    DayRule.BOTH,
    SkippedTime.LOST,
    RepeatedHour.ALL,
    field_counts=(5,),
    presets=COMMON_PRESETS | {"@annually": "0 0 1 1 *"},
    impossible_date=ImpossibleDate.NEVER,
    quirks=(Quirk.NO_WIDE_STEP,),
    forms=("L",),
    rewrites=(Rewrite(r"^\?$", "*", DAY_FIELDS), ENDS_ON_SUNDAY),
    unmodelled=rf"{OPEN_STEP}|\bl\w|\bz|^(?:\S+\s+){{5}}",  # `L5`, `z1`, a year
)
RQ_SCHEDULER = YACRON._replace(
    name="rq-scheduler",  # from 0.13 on. Both run on the `crontab` package
    skipped_time=SkippedTime.SHIFTED,
    repeated_hour=RepeatedHour.NONE,
    quirks=(*YACRON.quirks, Quirk.IRREGULAR_AT_CHANGE),
)
RQ_SCHEDULER_0_11 = PROCRASTINATE._replace(name="rq-scheduler-0.11", takes_zone=True)  # both run on croniter
NODE_CRON = Dialect(
    "node-cron",
    DayRule.BOTH,
    SkippedTime.LOST,
    RepeatedHour.NONE,
    presets=KUBERNETES.presets,
    quirks=(Quirk.RANGES_WRAP, Quirk.NO_OPEN_STEP),
    forms=("L", "LW", "5L", "5#2"),
    rewrites=(FULL_NAMES, Rewrite(r"^\?$", "*", DAY_FIELDS)),
    unmodelled=r"\dw\b|\bl-",  # `15W`, `L-2`
)
NODE_CRON_3 = Dialect(
    "node-cron-3",
    DayRule.BOTH,
    SkippedTime.LOST,
    RepeatedHour.ALL,
    impossible_date=ImpossibleDate.NEVER,
    quirks=(Quirk.RANGES_SWAP, Quirk.STEPS_ARE_MULTIPLES),
    rewrites=(FULL_NAMES, Rewrite(r"(?<!/)7", "0", ("weekday",))),  # so `5-7` is `0-5`
    # It ignores what follows a number, and applies a step to the whole list.
    unmodelled=rf"\d[a-z#]|[a-z]#|-(?: |$)|,\S*/|/\S*,|{OPEN_STEP}|^(?:\S+\s+){{6}}",
)
CRONER = Dialect(
    "croner",
    DayRule.EITHER_UNLESS_STAR,
    SkippedTime.SINGLE_AT_CHANGE,
    RepeatedHour.SEVERAL_A_DAY,
    presets=KUBERNETES.presets,
    impossible_date=ImpossibleDate.NEVER,
    quirks=(Quirk.NO_OPEN_STEP,),
    forms=("L", "LW", "5L", "5#2"),
    rewrites=(Rewrite(r"^\?$", "*"), Rewrite(r"-sun", "-7", ("weekday",))),
    unmodelled=r"\dw\b|\+|:|/(?:[6-9]\d|\d{3})|^(?:\S+\s+){6}",  # `15W`, `+MON`, a date, `*/90`, a year
)
CRONER_10 = CRONER._replace(
    name="croner-10",
    quirks=(Quirk.IRREGULAR_AT_CHANGE,),
    skipped_time=SkippedTime.SHIFTED,
    repeated_hour=RepeatedHour.NONE,
    unmodelled=rf"{CRONER.unmodelled}|{QUARTZ_FORMS}|{OPEN_STEP}|@midnight|\dl",  # these changed on the way to 10
)
# These run on cron-parser, as BullMQ 6 does, but on its releases 3 and 4.
NODE_SCHEDULE = BULLMQ._replace(
    name="node-schedule",
    presets=COMMON_PRESETS,
    quirks=(Quirk.NTH_STANDS_ALONE, Quirk.FORGETS_FIRST_PASS, Quirk.SHIFTS_ONE_TIME),
    rewrites=(Rewrite(r"^(?:\?|\*/1|1-31)$", "*", ("day",)), Rewrite(r"^(?:\?|\*/1|[01]-7)$", "*", ("weekday",))),
    # Also 30 February, a date, and the weekdays `2/2` or `2-7/2`, to which it adds Sunday.
    unmodelled=rf"{BULLMQ.unmodelled}|\b3[01] (?:2|feb) |:|(?:[ ,]\w+|-7)/\S+$",
)
BULLMQ_5 = NODE_SCHEDULE._replace(name="bullmq-5")  # and Bull
NODE_SCHEDULE_RULE = SCHEDULE._replace(name="node-schedule-rule")  # `{ hour: 3 }`, written as the equal cron
PG_BOSS = NODE_SCHEDULE._replace(
    name="pg-boss",
    quirks=(Quirk.NTH_STANDS_ALONE, Quirk.IRREGULAR_AT_CHANGE),
    unmodelled=rf"{NODE_SCHEDULE.unmodelled}|^(?:\S+\s+){{5}}",  # it looks twice a minute, so seconds do not hold
    default_zone="UTC",
)
AGENDA = NODE_SCHEDULE._replace(
    name="agenda",
    unmodelled=rf"{NODE_SCHEDULE.unmodelled}|{OPEN_STEP}|\dL|-7(?:/\d+)?$|\b(\d+)-\1\b",  # `5L`, `5-7`, `5-5`
)

DIALECTS = {
    dialect.name: dialect
    for dialect in (
        CRONCTL,
        NPM_CRON,
        NPM_CRON_2,
        BULLMQ,
        BULLMQ_5,
        CELERY,
        APSCHEDULER,
        APSCHEDULER_CRONTAB,
        HUEY,
        PROCRASTINATE,
        KUBERNETES,
        CRONTAB,
        VERCEL,
        SYSTEMD,
        YACRON,
        RQ_SCHEDULER,
        RQ_SCHEDULER_0_11,
        NODE_CRON,
        NODE_CRON_3,
        CRONER,
        CRONER_10,
        NODE_SCHEDULE,
        NODE_SCHEDULE_RULE,
        AGENDA,
        PG_BOSS,
        SCHEDULE,
    )
}

# Those that `schedule explain` holds an expression against. Most others would only repeat one of them.
COMPARED = (
    "cronctl",
    "npm-cron",
    "npm-cron-2",
    "bullmq",
    "celery",
    "apscheduler",
    "huey",
    "procrastinate",
    "kubernetes",
)


def dialect_named(name: str) -> Dialect:
    if name not in DIALECTS:
        hint = did_you_mean(name, DIALECTS) or f" The dialects are {', '.join(DIALECTS)}."
        raise CronctlError(f"{name} is not a dialect.{hint}")
    return DIALECTS[name]
