"""Which database a command is about, and how long it waits for it. None is ever chosen silently."""

import os
from dataclasses import dataclass
from pathlib import Path

from cronctl.config import Config
from cronctl.db.urls import standard_url
from cronctl.errors import CronctlError

VARIABLE = "CRONCTL_DATABASE_URL"
SQLITE = "sqlite:///"


@dataclass(frozen=True)
class Timeouts:
    """In seconds. On PostgreSQL, 0 means no limit."""

    connect: float = 5
    lock: float = 5
    statement: float = 15
    idle: float = 30  # within a transaction, so that a frozen cronctl cannot hold locks


def choose_url(option: str | None, config: Config) -> str:
    """An empty choice is an error: it is usually an unset shell variable, and the next choice is another database."""
    for origin, url in (("--db", option), (VARIABLE, os.environ.get(VARIABLE))):
        if url is not None:
            if not url.strip():
                raise CronctlError(f"{origin} is empty. Give it a database URL, or leave it out.")
            return standard_url(url.strip())
    try:
        configured = config.database
    except CronctlError as error:
        raise CronctlError(f"{error}\nTo name a database without cronctl.yaml, pass --db URL.") from None
    if not configured:
        raise CronctlError(f"No database is named. Pass --db URL, set {VARIABLE}, or add `database:` to cronctl.yaml.")
    url = standard_url(configured.strip())
    if url.startswith(SQLITE):
        return f"{SQLITE}{sqlite_path(url, config.root)}"
    return url


def is_configured(option: str | None, config: Config) -> bool:
    """Whether a database is named, for commands that also work without one."""
    if option is not None or VARIABLE in os.environ:
        return True
    try:
        return bool(config.database)
    except CronctlError:
        return False


def sqlite_path(url: str, base: Path) -> Path:
    path = url.removeprefix(SQLITE)
    if path in ("", ":memory:") or "?" in path:
        raise CronctlError("A SQLite URL names a file and takes no options, as in sqlite:///cronctl.db.")
    return base / os.path.expanduser(path)
