"""The cronctl.yaml that `cronctl init` writes. What was inferred is in comments, so it cannot go out of date."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from cronctl.config.deployment import COMPOSE_FILES
from cronctl.jobs import Decorator, Inventory
from cronctl.schedulers import BULLMQ, CRONCTL

NEEDS_NO_QUOTES = re.compile(r"\d+|[A-Za-z_][\w./-]*|\d+\.[A-Za-z_][\w.]*", re.ASCII)  # 0, src/jobs, 1.scope
SQLITE_FILE = "cronctl.db"


def starter(inventory: Inventory, folder: Path, *, sqlite: bool) -> str:
    blocks = [["version: 1"], _database(sqlite=sqlite), _sources(inventory), _decorators(inventory)]
    blocks += [_switches(inventory), _queues(inventory), _deployments(folder), _lint(inventory)]
    paragraphs = ["\n".join(block) for block in blocks]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _database(*, sqlite: bool) -> Iterator[str]:
    yield "# Where leases and switches are kept. Reading source needs no database."
    if sqlite:
        yield "# An embedded file serves one machine. Use PostgreSQL once jobs run on several."
        yield f"database: sqlite:///{SQLITE_FILE}"
    else:
        yield "database: ${DATABASE_URL}"


def _sources(inventory: Inventory) -> Iterator[str]:
    top_folders = sorted({job.file.partition("/")[0] for job in inventory.jobs})
    if top_folders:
        yield "# The whole folder is searched. To search only where the jobs are today:"
        yield f"# sources: [{', '.join(map(_scalar, top_folders))}]"


def _decorators(inventory: Inventory) -> Iterator[str]:
    if inventory.decorators:
        yield "# Inferred on every run. Uncomment to correct: 0 is the first argument, 1.scope an option of the second."
        yield "# decorators:"
    for decorator in {decorator.name: decorator for decorator in inventory.decorators}.values():
        yield f"#   {_scalar(decorator.name)}:"
        yield from (f"#     {key}: {_scalar(value)}" for key, value in _settings(decorator).items() if value)


def _settings(decorator: Decorator) -> dict[str, str | None]:
    return {**decorator.arguments, "dialect": decorator.dialect, "default_timezone": decorator.timezone}


def _switches(inventory: Inventory) -> Iterator[str]:
    flagged = [job for job in inventory.jobs if job.flag]
    if not flagged:
        return
    flags = sorted({job.flag or "" for job in flagged})
    yield "# switches:"
    if any(job.scheduler != CRONCTL.name for job in flagged):
        yield "#   # The row in which the application keeps its JSON list of disabled flags. Check both names."
        yield "#   setting: {table: setting, key: disabledProcess}"
    yield "#   # One name for flags that are switched together."
    yield f"#   groups: {{example: [{', '.join(map(_scalar, flags[:3]))}]}}"


def _queues(inventory: Inventory) -> Iterator[str]:
    if any(job.scheduler == BULLMQ.name or "redbeat" in (job.scheduler_class or "").lower() for job in inventory.jobs):
        yield "# The Redis in which these jobs' scheduler keeps its state."
        yield "queues:"
        yield "  redis: ${REDIS_URL}"


def _deployments(folder: Path) -> Iterator[str]:
    files = [name for name in (*COMPOSE_FILES, "Procfile") if (folder / name).is_file()]
    if files:
        yield "# What `cronctl role check` reads, if this is how the application is deployed."
        yield "# deployments:"
        yield f"#   production: {{files: [{files[0]}]}}"


def _lint(inventory: Inventory) -> Iterator[str]:
    rule = "missing-flag" if inventory.flags else "surprising-schedule"
    yield "# Each rule's level is error, warning or off."
    yield "# lint:"
    yield f"#   levels: {{{rule}: error}}"


def _scalar(text: str) -> str:
    """JSON's strings are YAML's too, and keep a strange name on one line."""
    if NEEDS_NO_QUOTES.fullmatch(text):
        return text
    return json.dumps(text)
