"""The record of every write. A store that cannot keep it has it kept in a file of the user's."""

import getpass
import json
import os
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from cronctl.errors import CronctlError


@dataclass(frozen=True)
class Change:
    subject: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class AuditRecord:
    at: datetime
    actor: str
    action: str
    subject: str
    before: str | None
    after: str | None
    reason: str | None
    kept_in: str = "database"  # or "file"


class Audit:
    """Who makes one command's writes and why, and which of them have been committed.

    A store without an audit table calls `check_file` before it commits, and `record_in_file` after.
    """

    def __init__(self, store: str, action: str, reason: str | None) -> None:
        self.store = store  # its URL, less any secret
        self.action = action
        self.reason = reason
        self.actor = current_actor()
        self.committed: list[Change] = []
        self.file: Path | None = None  # set once a record has gone there

    def check_file(self) -> None:
        _append("", "so nothing was changed. Set XDG_STATE_HOME to a folder that you can write to")

    def record_in_file(self, changes: Sequence[Change], at: datetime) -> None:
        self.committed += changes
        common = {
            "database": self.store,
            "at": at.isoformat(),
            "actor": self.actor,
            "action": self.action,
            "reason": self.reason,
        }
        lines = "".join(json.dumps(common | vars(change)) + "\n" for change in changes)
        _append(lines, "but the change itself WAS made")
        self.file = audit_file()


class FileRecords(NamedTuple):
    records: list[AuditRecord]
    other_stores: set[str]  # that the file has records of
    damaged_lines: int


def read_audit_file(store: str) -> FileRecords:
    try:
        lines = audit_file().read_bytes().splitlines()
    except (FileNotFoundError, NotADirectoryError):
        lines = []
    records = []
    other_stores = set()
    damaged_lines = 0
    for line in filter(None, lines):
        try:
            written = json.loads(line)
            if written["database"] == store:
                at = datetime.fromisoformat(written["at"]).astimezone(UTC)
                details = {key: written[key] for key in ("actor", "action", "subject", "before", "after", "reason")}
                records.append(AuditRecord(at=at, kept_in="file", **details))
            else:
                other_stores.add(written["database"])
        except (ValueError, KeyError, TypeError):
            damaged_lines += 1
    return FileRecords(records, other_stores, damaged_lines)


def current_actor() -> str:
    try:
        user = os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        user = f"uid {os.getuid()}"
    return os.environ.get("CRONCTL_ACTOR") or f"{user}@{socket.gethostname()}"


def audit_file() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(state, "cronctl", "audit.jsonl")


def _append(lines: str, consequence: str) -> None:
    path = audit_file()
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with path.open("ab") as file:
            file.write(lines.encode())
    except OSError as error:
        raise CronctlError(f"The audit file {path} cannot be written ({error.strerror}), {consequence}.") from None
