"""Signs of scheduled work that no reader lists: other libraries, languages and platforms, and skipped files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from cronctl import rules
from cronctl.config import Config
from cronctl.findings import OFF, Comment, Finding
from cronctl.jobs import PassedOver, Place
from cronctl.source.files import FileTree, line_at
from cronctl.source.search import holds, paths_matching
from cronctl.text.words import plural

NODE = ("ts", "js", "mts", "mjs", "cts", "cjs")
PYTHON = ("py",)
YAML = ("yml", "yaml")
SHELL = ("sh", "Dockerfile")
JOB_DECORATOR = r"(?m)^@(?:[\w.]+\.)?(?:job|daily_pass|periodic|(?:db_)?periodic_task|scheduled_job)\(|^ +@Cron\("
FORWARDS_CRON = re.compile(r"cron: (?:string|[\w.]+\.cron)\b")  # a type, or `cron: job.trigger.cron`
DEFINES_CRON = re.compile(rb"""cron:\s*["'`A-Z]""")


class Unread(NamedTuple):
    title: str
    kinds: tuple[str, ...]  # of file: an ending, or a whole name that has none
    word: str  # a file that declares such a job holds it
    pattern: str  # and this is the declaration
    package: str | None = None  # only a project that depends on this is searched
    imported_as: str = ""  # and a match counts only where some source file names this, since a manifest may be missing


def _node(title: str, package: str, pattern: str, word: str | None = None) -> Unread:
    return Unread(title, NODE, package if word is None else word, pattern, package, package)


def _python(title: str, package: str, pattern: str, word: str | None = None, module: str | None = None) -> Unread:
    module = module or package.replace("-", "_")
    return Unread(title, PYTHON, word or module, pattern, package, module)


UNREAD = (
    _node("Temporal", "@temporalio", r"cronSchedule|schedule\.create\(|while \(true\)(?s:.{0,300}?)\bsleep\("),
    _node("Inngest", "inngest", r"\bcron:", "createFunction"),
    _node("Trigger.dev", "@trigger.dev", r"schedules\.(?:task|create)\(|(?:cron|interval)Trigger\("),
    _node("Graphile Worker", "graphile-worker", r"[cC]rontab|[cC]ronItems"),
    _node("QStash", "@upstash/qstash", r"schedules\.create\(", "schedules.create"),
    _node("Firebase", "firebase-functions", r"onSchedule\(|\.schedule\("),
    _node("Azure Functions", "@azure/functions", r"app\.timer\("),
    _node("AWS CDK", "aws-cdk-lib", r"Schedule(?:Expression)?\.(?:cron|rate|expression)\("),
    _node("SST", "sst", r"new (?:sst\.aws\.)?Cron\("),
    _node("Convex", "convex", r"cronJobs\("),
    _node("Medusa", "@medusajs", r"\bschedule:", "export const config"),
    _node("Strapi", "@strapi", r"\bcron:|cron\.add\(", "cron"),
    _node("Nitro", "nuxt", r"scheduledTasks:", "scheduledTasks"),
    _node("Hatchet", "@hatchet-dev", r"\b(?:onCrons|cron):", "atchet"),
    _node("DBOS", "@dbos-inc", r"DBOS\.(?:scheduled|registerScheduled)\("),
    _node("Bree", "bree", r"new Bree\(", "Bree"),
    _node("toad-scheduler", "toad-scheduler", r"new (?:SimpleInterval|LongInterval|Cron)Job\("),
    _node("later", "@breejs/later", r"later\.setInterval\("),
    _node("nest-schedule", "nest-schedule", r"@(?:Cron|Interval)\("),
    _node("agenda-nest", "agenda-nest", r"@Every\("),
    _node("Agenda's repeatAt", "agenda", r"\.repeatAt\(", ".repeatAt("),
    _node("Pulse", "@pulsecron/pulse", r"\.(?:every|repeatEvery)\(", "ulse"),
    _node("SyncedCron", "meteor", r"SyncedCron\.add\(", "SyncedCron"),
    _python("Airflow", "airflow", r"\bschedule(?:_interval)?\s*=(?!\s*None)"),
    _python("Temporal", "temporalio", r"cron_schedule|ScheduleSpec\("),
    _python("Prefect", "prefect", r"\b(?:cron|interval|schedules?)="),
    _python("Dagster", "dagster", r"cron_schedule"),
    _python("arq", "arq", r"\bcron\("),
    _python("SAQ", "saq", r"\bCronJob\("),
    _python("Taskiq", "taskiq", r"\bschedule=\[|schedule_by_cron\(", "cron"),
    _python("Django Q", "django-q", r"(?<![\w.])schedule\(|Schedule\.objects\.\w*create\("),
    _python("django-crontab", "django-crontab", r"CRONJOBS\s*\+?=", "CRONJOBS"),
    _python("django-cron", "django-cron", r"\(CronJobBase\)"),
    _python("django-background-tasks", "background-tasks", r"\brepeat=", "repeat=", module="background_task"),
    _python("python-crontab", "python-crontab", r"\.new\(\s*command=", "CronTab", module="crontab"),
    _python("periodiq", "periodiq", r"periodic=cron\("),
    _python("dramatiq-crontab", "dramatiq-crontab", r"@(?:cron|interval)\("),
    _python("aiocron", "aiocron", r"crontab\("),
    _python("Rocketry", "rocketry", r"\.task\("),
    _python("discord.py's loops", "discord", r"@tasks\.loop\("),
    _python("python-telegram-bot", "telegram", r"\.run_(?:repeating|daily|monthly)\(", ".run_"),
    _python("Modal", "modal", r"modal\.(?:Cron|Period)\("),
    _python("Chalice", "chalice", r"@\w+\.schedule\("),
    _python("Frappe", "frappe", r"(?m)^scheduler_events\b", "scheduler_events"),
    Unread("Spring's @Scheduled", ("java", "kt"), "@Scheduled", r"@Scheduled\("),
    Unread("Quartz", ("java", "kt", "cs"), "Schedule", r"(?:Cron|Simple)ScheduleBuilder|WithCronSchedule"),
    Unread("Hangfire", ("cs",), "RecurringJob", r"\.AddOrUpdate"),
    Unread("a Go scheduler", ("go",), "cron", r"robfig/cron|/gocron"),
    Unread("a Ruby scheduler", ("rb",), "", r"Sidekiq::Cron|Rufus::Scheduler|(?m:^every [\d:])"),
    Unread("Laravel's scheduler", ("php",), "chedule", r"(?:\$schedule->|Schedule::)(?:command|call|job|exec)\("),
    Unread("an Elixir scheduler", ("ex", "exs"), "", r"Oban\.Plugins\.Cron|use Quantum"),
    Unread("a Rust scheduler", ("rs",), "", r"use (?:tokio_cron_scheduler|clokwerk)"),
    Unread("pg_cron", ("sql",), "cron.schedule", r"cron\.schedule(?:_in_database)?\("),
    Unread("Terraform", ("tf",), "", r'schedule_expression|resource "\w+_(?:cloud_scheduler_job|cron_job\w*)"'),
    Unread("a hosting platform", ("toml",), "", r"""(?m)^ *(?:crons\s*=\s*\[\s*["']|schedule\s*=\s*["'][\d*@])"""),
    Unread("a hosting platform", ("wrangler.json", "wrangler.jsonc", "app.json", "railway.json"), "cron", r'"cron\w*"'),
    Unread("a hosting platform", YAML, "cron", r"(?m)^ *- type: cron\b|^cron:\s*\n\s*-"),  # Render, App Engine
    Unread("EventBridge", YAML, "rate(", r"rate\(\d+ (?:minute|hour|day)"),
    Unread("EventBridge", YAML, "cron(", r"cron\([\d*]"),
    Unread("Argo", YAML, "CronWorkflow", r"(?m)^kind: CronWorkflow"),
    Unread("Ofelia", YAML, "ofelia.job-", r"ofelia\.job-"),
    Unread("Ansible's cron module", YAML, "cron:", r"(?m)^ +(?:ansible\.builtin\.)?cron:\s+name[:=]"),
    Unread(
        "a crontab that a script writes", SHELL, "cron", r"""(?:echo|printf) +(?:-e +)?["'][\d*$@].*cron(?:tab|\.d)"""
    ),
)


def unread_schedules(tree: FileTree, listed: set[Place]) -> Iterator[PassedOver]:
    yield from _other_schedulers(tree, listed)
    for path in tree.doubtful_tests():
        with suppress(OSError):
            text = tree.text(path)
            decorator = re.search(JOB_DECORATOR, text)
            if decorator:
                yield PassedOver(
                    file=path,
                    line=line_at(text, decorator.start()),
                    what="a job decorator in a file that is skipped as a test",
                    help="rename the file or its folder, or name it under `sources` in cronctl.yaml",
                )


def _other_schedulers(tree: FileTree, listed: set[Place]) -> Iterator[PassedOver]:
    """One notice for each, at its first file."""
    rows_by_kind = defaultdict(list)
    for row in UNREAD:
        if row.package is None or tree.may_depend_on(row.package, is_node=row.kinds is NODE):
            for kind in row.kinds:
                rows_by_kind[kind].append(row)

    is_used = cache(partial(_is_used, tree))
    places: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for path in tree.sources(tuple(rows_by_kind)):
        name = path.rpartition("/")[2]
        rows = rows_by_kind.get(name) or rows_by_kind.get(name.rpartition(".")[2])
        if not rows or "-lock." in name:
            continue
        with suppress(OSError):
            text = tree.text(path)
            data = text.encode()
            for row in rows:
                if (row.word and not holds(data, row.word.encode())) or not is_used(row):
                    continue
                matches = re.finditer(row.pattern, text)
                unlisted = [match for match in matches if Place(path, line_at(text, match.end())) not in listed]
                starts = [match.start() for match in unlisted if not _is_comment(text, match.start())]
                only_forwards = all(FORWARDS_CRON.match(text, start) for start in starts)
                if starts and not (only_forwards and _definitions_are_listed(tree, listed)):
                    places[row.title].setdefault(path, line_at(text, starts[0]))

    for title, lines in places.items():
        (path, line), *others = lines.items()
        more = f", here and in {plural(len(others), 'more file')}" if others else ""
        yield PassedOver(
            file=path,
            line=line,
            what=f"jobs are scheduled with {title}{more}, which cronctl does not read",
            help="check them by hand",
            subject=title,
        )


def _is_used(tree: FileTree, row: Unread) -> bool:
    """`from background_task import background`, "django_q" among the installed apps, or a line of package.json."""
    if not row.imported_as:
        return True
    named = re.compile(rf"""(?:import |from |["'`]){re.escape(row.imported_as)}(?![a-z])""".encode())
    files = {path: tree.read(path) for path in tree.sources((*row.kinds, "package.json"))}
    return bool(paths_matching(files, row.imported_as.encode(), named))


def _definitions_are_listed(tree: FileTree, listed: set[Place]) -> bool:
    """Whether the objects that have a `cron` were all found already, by way of another engine that also takes them."""
    files = {path for path in tree.sources(NODE) if DEFINES_CRON.search(tree.read(path))}
    return bool(files) and files <= {place.file for place in listed}


def _is_comment(text: str, offset: int) -> bool:
    return text[text.rfind("\n", 0, offset) + 1 : offset].lstrip().startswith(("#", "//", "* ", "-- "))


def as_finding(sign: PassedOver) -> Finding:
    help = "; ".join(filter(None, (sign.help, "to dismiss this, give a reason under `lint.ignore`")))
    return rules.UNREAD_SCHEDULES.finding(sign.what, sign.file, sign.line, help=help, subject=sign.subject)


def with_dismissals(signs: tuple[PassedOver, ...], tree: FileTree, config: Config, top: Path) -> tuple[PassedOver, ...]:
    """What suppresses `unread-schedules` dismisses a notice everywhere."""
    if not signs:
        return ()
    is_off = config.lint.levels.get(rules.UNREAD_SCHEDULES.id) == OFF
    suppressions = config.lint.suppressions(comments_at(signs, tree), top, config.root)
    return tuple(replace(sign, dismissed=is_off or bool(suppressions.covering(as_finding(sign)))) for sign in signs)


def comments_at(signs: Iterable[PassedOver], tree: FileTree) -> Iterator[Comment]:
    """On a sign's line or the one above, in any language."""
    for sign in signs:
        with suppress(OSError):
            lines = tree.text(sign.file).split("\n")
            for number in range(max(sign.line - 1, 1), min(sign.line, len(lines)) + 1):
                directive = re.search(r"cronctl:\s*ignore\[unread-schedules\].*", lines[number - 1])
                if directive:
                    yield Comment(sign.file, number, directive[0], (sign.line, sign.line))
