"""The rule for every write: name the database, show before and after, ask, leave a record, say how to undo."""

import shlex
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from cronctl.audit import Audit, Change
from cronctl.commands.options import DryRunOption, Format, FormatOption, ReasonOption, YesOption
from cronctl.commands.parsing import OptionGroup
from cronctl.errors import CronctlError, Refused
from cronctl.output.json import print_json
from cronctl.output.table import print_table
from cronctl.output.terminal import Styled, complain, discard_output, say, say_database, say_more, say_wrapped
from cronctl.text.words import plural

if TYPE_CHECKING:
    from cronctl.backends.protocol import Plan

PREVIEW_ROWS = 200


@dataclass(frozen=True)
class Consent:
    """The options that every write takes."""

    reason: ReasonOption = None
    yes: YesOption = False
    dry_run: DryRunOption = False
    format: FormatOption = Format.TABLE


WriteOptions = Annotated[Consent, OptionGroup(Consent)]


class Write:
    """`run` a plan. Or `confirm`, write with `audit`, and `finish` whatever `confirm` returned."""

    def __init__(self, store: str, action: str, consent: Consent, *, needs_reason: bool = True) -> None:
        self.yes = consent.yes
        self.dry_run = consent.dry_run
        self.format = consent.format
        self.needs_reason = needs_reason
        storable_reason = (consent.reason or "").strip().encode(errors="replace").decode()  # argv may not be UTF-8
        self.audit = Audit(store, action, storable_reason or None)
        self.planned: Sequence[Change] = ()
        self.notes: list[str] = []

    def run(self, plan: "Plan", undo_options: Sequence[str] = ()) -> None:
        """`undo_options` make the plan's undo act on this store from any shell. Without them, none is shown."""
        notes: Sequence[str] = ()
        if self.confirm(plan.changes, plan.notes):
            notes = plan.apply(self.audit)
        arguments = plan.undo(self.audit.committed)
        undo = []
        if arguments and undo_options:
            undo = ["cronctl", *arguments, "--reason", f"undo: {self.audit.reason}", *undo_options]
        self.finish(notes, undo)

    def confirm(self, changes: Sequence[Change], notes: Sequence[str] = ()) -> bool:
        """Whether to go ahead. It is False for a dry run, and where there is nothing to change."""
        self.planned = changes
        self.notes = list(notes)
        asks = bool(changes) and not self.dry_run and not self.yes
        # Whoever is asked must see the preview, also where stdout is piped.
        stream = sys.stdout
        if self.format is Format.JSON or (asks and sys.stdin.isatty() and not sys.stdout.isatty()):
            stream = sys.stderr
        try:
            with redirect_stdout(stream):
                self._preview()
                sys.stdout.flush()
        except BrokenPipeError:
            if not self.yes:
                raise
            discard_output(stream)  # `--yes | head` still means yes
        if self.dry_run or not changes:
            return False
        if asks and not sys.stdin.isatty():
            raise CronctlError("Nothing was changed: there is no terminal to ask on. Repeat with --yes to go ahead.")
        if self.needs_reason and not self.audit.reason:
            if asks:
                self.audit.reason = _ask("Reason, for the audit record: ")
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
        command = None
        if undo and done:
            command = shlex.join(undo)
        if self.audit.file:
            complain("note", f"Recorded in {self.audit.file}: there is no cronctl_audit table.")
        if self.format is Format.JSON:
            result = {
                "database": self.audit.store,
                "action": self.audit.action,
                "dry_run": self.dry_run,
                "changes": self.planned if self.dry_run else done,
                "notes": [*self.notes, *notes],
                "undo": command,
                "audit_file": self.audit.file,
            }
            print_json(result | dict(extra or {}))
            return
        for note in notes:
            _say_note(note)
        if summary:
            say_wrapped(summary)
        elif done:
            say(Styled("Done:", "green"), f" {plural(len(done), 'change')}.")
        elif self.dry_run:
            say("Dry run: nothing was changed.")
        else:
            say("Nothing was changed.")
        if command and undo_before:
            say(Styled(f"Undo, before {undo_before}: ", "bold"), command)
        elif command:
            say(Styled("Undo: ", "bold"), command)

    def _preview(self) -> None:
        say_database(self.audit.store)
        if self.planned:
            rows = [(change.subject, change.before or "-", change.after or "-") for change in self.planned]
            print_table(("CHANGE", "BEFORE", "AFTER"), rows[:PREVIEW_ROWS], prose=("BEFORE", "AFTER"))
            say_more(len(rows) - PREVIEW_ROWS, "--dry-run --format json")
            print()
        for note in self.notes:
            _say_note(note)


def _say_note(note: str) -> None:
    if note.startswith(" "):  # a command, which must stay on one line to be copied
        say(note)
    else:
        say_wrapped(note)


def _ask(question: str) -> str:
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip()
