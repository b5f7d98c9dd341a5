"""Recording every write: in the database that was written, else in a file of the user's."""

import getpass
import json
import os
import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import JSON, Connection, Text, cast, column, func, literal, select

from cronctl.db.database import Database, Timeouts, existing_tables
from cronctl.db.tables import audit
from cronctl.db.time import now, read_now
from cronctl.errors import CronctlError


@dataclass(frozen=True)
class Change:
    subject: str
    before: str | None
    after: str | None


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
        lines = ""
        with self.database.transaction(timeouts, translate=translate) as connection:
            yield (transaction := Transaction(connection))
            if transaction.changes and existing_tables(connection, audit.name):
                self._insert(connection, transaction.changes)
            elif transaction.changes:
                lines = self._lines(connection, transaction.changes)
                _append("", "so nothing was changed. Set XDG_STATE_HOME to a folder that you can write to")
        self.committed += transaction.changes
        if lines:
            _append(lines, "but the change itself WAS made")
            self.file = audit_file()

    def _insert(self, connection: Connection, changes: list[Change]) -> None:
        """One statement, however many changes there are."""
        listed = literal(json.dumps([(change.subject, change.before, change.after) for change in changes]), Text)
        each = func.json_each(listed) if self.database.is_sqlite else func.json_array_elements(cast(listed, JSON))
        change = each.table_valued(column("value", JSON)).c.value
        values = {"at": now()} | {name: literal(value, Text) for name, value in self._common().items()}
        values |= {name: change[index].as_string() for index, name in enumerate(("subject", "before", "after"))}
        connection.execute(audit.insert().from_select(list(values), select(*values.values())))

    def _lines(self, connection: Connection, changes: list[Change]) -> str:
        common = {"database": self.database.name, "at": read_now(connection).isoformat()} | self._common()
        return "".join(f"{json.dumps(common | vars(change))}\n" for change in changes)

    def _common(self) -> dict[str, str | None]:
        return {"actor": self.actor, "action": self.action, "reason": self.reason}


def _append(lines: str, consequence: str) -> None:
    path = audit_file()
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with path.open("ab") as file:
            file.write(lines.encode())
    except OSError as error:
        raise CronctlError(f"The audit file {path} cannot be written ({error.strerror}), {consequence}.") from None


def current_actor() -> str:
    try:
        user = os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        user = f"uid {os.getuid()}"
    return os.environ.get("CRONCTL_ACTOR") or f"{user}@{socket.gethostname()}"


def audit_file() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(state, "cronctl", "audit.jsonl")
