"""The rule for every write: name the database, show before and after, ask, leave a record, say how to undo."""

import shlex
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from typing import TYPE_CHECKING

from cronctl.commands.options import Format
from cronctl.errors import CronctlError, Refused
from cronctl.output.json import print_json
from cronctl.output.prose import say_wrapped
from cronctl.output.records import print_records
from cronctl.output.terminal import Styled, complain, say
from cronctl.text.words import plural

if TYPE_CHECKING:
    from cronctl.db.audit import Change
    from cronctl.db.database import Database

PREVIEW_ROWS = 200


class Write:
    """`confirm`, then write through `audit.transaction()`, then `finish`, whatever `confirm` returned."""

    def __init__(
        self,
        database: "Database",
        action: str,
        *,
        reason: str | None,
        yes: bool,
        dry_run: bool,
        format: Format = Format.TABLE,
        needs_reason: bool = True,
    ) -> None:
        from cronctl.db.audit import Audit

        self.database, self.yes, self.dry_run, self.format = database, yes, dry_run, format
        self.needs_reason = needs_reason
        self.audit = Audit(database, action, (reason or "").strip().encode(errors="replace").decode() or None)
        self.planned: Sequence[Change] = ()
        self.notes: list[str] = []

    def confirm(self, changes: Sequence["Change"], notes: Sequence[str] = ()) -> bool:
        """Whether to go ahead. It is False for a dry run, and where there is nothing to change."""
        self.planned, self.notes = changes, list(notes)
        asks = bool(changes) and not self.dry_run and not self.yes
        # Whoever is asked must see the preview, also where stdout is piped.
        on_stderr = self.format is Format.JSON or (asks and sys.stdin.isatty() and not sys.stdout.isatty())
        with redirect_stdout(sys.stderr if on_stderr else sys.stdout):
            self._preview()
            sys.stdout.flush()
        if self.dry_run or not changes:
            return False
        if asks and not sys.stdin.isatty():
            raise CronctlError("Nothing was changed: there is no terminal to ask on. Repeat with --yes to go ahead.")
        if self.needs_reason and not self.audit.reason:
            self.audit.reason = _ask("Reason, for the audit record: ") if asks else None
            if not self.audit.reason:
                raise CronctlError("Nothing was changed: the audit record needs a reason. Repeat with --reason.")
        if asks and _ask("Go ahead? [y/N] ").lower() not in ("y", "yes"):
            raise Refused("Not confirmed, so nothing was changed.")
        return True

    def finish(
        self,
        notes: Sequence[str] = (),
        undo: Sequence[str] = (),
        extra: Mapping[str, object] | None = None,
        summary: str | None = None,
        undo_before: str | None = None,
    ) -> None:
        """`undo` is a command line that names the database. It is shown only where something changed."""
        done = self.audit.committed
        command = shlex.join(undo) if undo and done else None
        if self.audit.file:
            complain("note", f"This database has no cronctl_audit table, so the record went to {self.audit.file}.")
        if self.format is Format.JSON:
            result = {
                "database": self.database.name,
                "action": self.audit.action,
                "dry_run": self.dry_run,
                "changes": self.planned if self.dry_run else done,
                "notes": [*self.notes, *notes],
                "undo": command,
                "audit_file": self.audit.file,
            }
            print_json(result | dict(extra or {}))
            return
        if summary:
            say_wrapped(summary)
        elif done:
            say(Styled("Done:", "green"), f" {plural(len(done), 'change')}.")
        else:
            say("Dry run: nothing was changed." if self.dry_run else "Nothing was changed.")
        for note in notes:
            say_wrapped(note)
        if command:
            label = f"Undo, before {undo_before}: " if undo_before else "Undo: "
            say(Styled(label, "bold"), command)

    def _preview(self) -> None:
        say(Styled("Database: ", "bold"), self.database.name)
        if self.planned:
            rows = [(change.subject, change.before or "-", change.after or "-") for change in self.planned]
            print()
            print_records(("CHANGE", "BEFORE", "AFTER"), rows[:PREVIEW_ROWS], columns=1)
            if len(rows) > PREVIEW_ROWS:
                say(f"... and {len(rows) - PREVIEW_ROWS} more, which --dry-run --format json lists.")
            print()
        for note in self.notes:
            say_wrapped(note)


def _ask(question: str) -> str:
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip()
