"""The record of every write: in the database that was written, else in a file of the user's."""

import getpass
import json
import os
import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path

from sqlalchemy import Connection

from cronctl.errors import CronctlError
from cronctl.store.database import Database, Timeouts, existing_tables
from cronctl.store.tables import audit
from cronctl.store.time import read_now


@dataclass(frozen=True)
class Change:
    subject: str
    before: str | None
    after: str | None


@dataclass(frozen=True, kw_only=True)
class Record:
    at: datetime
    actor: str
    action: str
    subject: str
    before: str | None
    after: str | None
    reason: str | None
    kept_in: str = "database"


@dataclass
class Transaction:
    connection: Connection
    changes: list[Change] = field(default_factory=list)

    def record(self, changes: Iterable[Change]) -> None:
        self.changes.extend(changes)


class Audit:
    """Runs one command's write transactions, so that none can commit without its record."""

    def __init__(self, database: Database, action: str, reason: str | None) -> None:
        self.database, self.action, self.reason, self.actor = database, action, reason, current_actor()
        self.committed: list[Change] = []
        self.file: Path | None = None  # set once a record has gone there

    @contextmanager
    def transaction(self, timeouts: Timeouts | None = None, *, translate: bool = True) -> Iterator[Transaction]:
        for_file: list[dict[str, object]] = []
        with self.database.transaction(timeouts, translate=translate) as connection:
            yield (transaction := Transaction(connection))
            if transaction.changes:
                common = {"at": read_now(connection), "actor": self.actor, "action": self.action, "reason": self.reason}
                rows = [common | asdict(change) for change in transaction.changes]
                if existing_tables(connection, audit.name):
                    connection.execute(audit.insert().inline(), rows)
                else:
                    for_file = rows
                    self._append([], "so nothing was changed. Set XDG_STATE_HOME to a folder that you can write to")
        self.committed += transaction.changes
        if for_file:
            self._append(for_file, "but the change itself WAS made")

    def _append(self, rows: list[dict[str, object]], consequence: str) -> None:
        lines = "".join(json.dumps({"database": self.database.name} | row, default=str) + "\n" for row in rows)
        self.file = audit_file()
        try:
            self.file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with self.file.open("ab", buffering=0) as file:
                file.write(lines.encode())
        except OSError as error:
            raise CronctlError(
                f"The audit file {self.file} cannot be written ({error.strerror}), {consequence}."
            ) from None


def current_actor() -> str:
    try:
        user = os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        user = f"uid {os.getuid()}"
    return os.environ.get("CRONCTL_ACTOR") or f"{user}@{socket.gethostname()}"


def audit_file() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(state, "cronctl", "audit.jsonl")
