"""A user's crontab, and those of cron.d, which name a user before each command."""

import re
from collections.abc import Iterator

from cronctl.jobs import PassedOver
from cronctl.schedule.dialects import DATE_NAME
from cronctl.schedulers import CRONTAB
from cronctl.source.files import FileTree
from cronctl.source.schedule_files.entries import running, unless_filled_in, within_template
from cronctl.source.schedule_files.names import name_of_command
from cronctl.source.spec import AfterBoot, JobSpec, Unknown

FILLED_IN = r"\{\{[^}]*\}\}|\$\{[^}]*\}|\$[A-Z_]+"
NUMERIC = rf"(?:[\d*/,~-]|{FILLED_IN})++"
PRESET = r"@(?:reboot|midnight|annually|(?:year|month|week|dai|hour)ly)"
DATE_FIELD = rf"(?:[\d*?#/,~-]|(?i:{DATE_NAME}[a-z]*|[lw])|{FILLED_IN})++"
ENTRY = re.compile(
    rf"\s*-?(?P<schedule>{PRESET}|{NUMERIC}\s+{NUMERIC}(?:\s+{DATE_FIELD}(?=\s)){{2,3}}"  # one too few is a usual slip
    r"(?:\s+[\d*?][\d*/,-]*(?=\s)){0,2}"  # supercronic takes seconds and years
    rf"|(?:{FILLED_IN}))\s+(?P<command>[^\s=].*)",  # ${SCHEDULE} backup
    re.ASCII,  # cron takes a pasted no-break space for part of a field
)
MEANT_AS_ENTRY = re.compile(rf"\s*(?:(?i:{PRESET})|@every|[\d*][\d*/,-]*\s+[\d*])")  # @Daily a, 0 3 backup
IGNORED_ZONE = "timezone: Debian's and Ubuntu's cron ignore CRON_TZ, and use the host's zone"
ONE_VARIABLE = re.compile(FILLED_IN)
NAMES_SCHEDULE = re.compile(r"cron|sched|time|interval|period|freq|expr|when|\bat\b", re.IGNORECASE)
SLEEPS_FIRST = re.compile(r"(?:\S*/)?sleep\s")
ZONE = re.compile(r"""\s*CRON_TZ\s*=\s*["']?(?P<zone>[^"']*?)["']?\s*""")
INPUT = re.compile(r"(?<!\\)%.*")  # cron gives the command what follows a bare % as its input
USER_AND_PROGRAM = re.compile(r"(?P<user>[a-z_][\w-]*|\{\{[^}]*\}\})\s+(?P<program>\S+)")
PROGRAMS = re.compile(
    r"cd|\.|source|env|(?:ba|z)?sh|python[\d.]*|node|np[mx]|yarn|pnpm|php|ruby|bundle|uv|poetry|curl|wget|docker|test"
    r"|flock|timeout|nice|sudo|find|rm|cp|mv|tar|rsync|touch|cat|echo|sleep|run-parts|logrotate|cronctl|chronic"
)


def find(tree: FileTree, path: str, text: str) -> Iterator[JobSpec | PassedOver]:
    entries = []
    zone: str | Unknown | None = None
    for number, line in enumerate(text.split("\n"), 1):
        setting, entry = ZONE.fullmatch(line), ENTRY.match(line)
        if setting:
            zone = unless_filled_in(setting["zone"]) or None
        elif entry:
            entries.append((number, " ".join(entry["schedule"].split()), entry["command"], zone))
        elif MEANT_AS_ENTRY.match(line):
            yield PassedOver(file=path, line=number, what="a line that is no crontab entry", help="correct the file")
    if text.startswith("#!") or all(ONE_VARIABLE.fullmatch(entry[1]) for entry in entries):  # it may be a script
        entries = [entry for entry in entries if not _may_be_program(entry[1])]
    has_users = "cron.d/" in path or all(_starts_with_user(command) for _, _, command, _ in entries)
    for number, schedule, command, zone in entries:
        user = USER_AND_PROGRAM.match(command)
        if has_users and user:
            command = command[user.start("program") :]
        spec = JobSpec(
            file=path,
            line=number,
            via="crontab",
            scheduler=CRONTAB,
            schedule=AfterBoot(0) if schedule == "@reboot" else unless_filled_in(schedule),
            timezone=zone,
            caveat=IGNORED_ZONE if zone else None,
            label=name_of_command(INPUT.sub("", command)),
            runs_as=(),
            own_delay=bool(SLEEPS_FIRST.match(command)),
        )
        yield running(command, within_template(text, spec))


def _may_be_program(schedule: str) -> bool:
    """`$PYTHON run.py` is no entry, and `$CRON_SCHEDULE run.py` is one."""
    return bool(ONE_VARIABLE.fullmatch(schedule)) and not NAMES_SCHEDULE.search(schedule)


def _starts_with_user(command: str) -> bool:
    """`shop /srv/bin/backup` and `root backup` do; `python /srv/backup.py` and `backup --all` do not."""
    words = USER_AND_PROGRAM.match(command)
    if not words or PROGRAMS.fullmatch(words["user"]):
        return False
    program = words["program"]
    return words["user"] == "root" or program.startswith("/") or "=" in program or bool(PROGRAMS.fullmatch(program))
