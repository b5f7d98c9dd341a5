"""Making an application send one notice again, by setting a row's notice stage back by one."""

from dataclasses import dataclass

from cronctl.audit import Audit, Change, read_audit_file
from cronctl.config.lifecycle import Lifecycle, Notices
from cronctl.db.audit import audited, read_records
from cronctl.db.database import Database, existing_tables
from cronctl.db.tables import audit as audit_table
from cronctl.db.tenants import NoticeTable
from cronctl.errors import CronctlError, Refused
from cronctl.text.words import format_time

WHAT_FOLLOWS = (
    "This sends nothing itself. The application sends the notice when it next finds it due for this row, "
    "which `cronctl lifecycle replay --org ID` makes it check today."
)


@dataclass(frozen=True)
class Resend:
    notices: Notices
    id: str
    before: str | None
    after: str | None

    @property
    def change(self) -> Change:
        return Change(f"{self.notices.table} {self.id}: {self.notices.column}", self.before, self.after)

    @property
    def undo(self) -> str:
        return NoticeTable(self.notices).undo_sql(self.id, self.after, self.before)

    def apply(self, database: Database, audit: Audit) -> None:
        with audited(database, audit) as transaction:
            if not NoticeTable(self.notices).set_stage(transaction.connection, self.id, self.before, self.after):
                raise Refused(f"{self.change.subject} changed after the preview, so it was left alone. Look again.")
            transaction.record([self.change])


def plan_resend(database: Database, lifecycle: Lifecycle, id: str, expected: str | None) -> Resend:
    notices = lifecycle.notices
    if notices is None:
        raise CronctlError(
            "cronctl.yaml does not say where the notice stages are. Add, with your own names:\n"
            "lifecycle: {notices: {table: subscriptions, column: debt_notice_stage, stages: [null, opened, last_day]}}"
        )
    with database.reading() as connection:
        found = NoticeTable(notices).stages(connection, id)
    if len(found) != 1:
        rows = "several rows" if found else "no row"
        raise CronctlError(f"{notices.table} in {database.name} has {rows} whose {notices.id} is {id}.")
    id, stage = found[0]  # the id as it is stored, so that each row has one subject in the audit
    stages = notices.stages_as_text
    stage_name = "NULL" if stage is None else stage
    is_at = f"{notices.table} {id} is at the stage {stage_name}"
    if expected is not None and stage != expected:
        raise Refused(f"{is_at}, not {expected}, so it was left alone.")
    if stage is None:
        raise Refused(f"{is_at}: no notice has been sent, so there is none to send again.")
    if stage not in stages:
        raise Refused(f"{is_at}, which `lifecycle.notices.stages` does not list, so the one before it is unknown.")
    if stage == stages[0]:
        raise Refused(
            f"{is_at}, the first in `lifecycle.notices.stages`, so there is none to go back to.\n"
            "The list begins with the value that means that nothing was sent, such as null."
        )
    resend = Resend(notices, id, stage, stages[stages.index(stage) - 1])
    if expected is None:
        _refuse_repeat(database, resend)
    return resend


def _refuse_repeat(database: Database, resend: Resend) -> None:
    """The row is where the last `resend` left it, so the application has yet to send that notice."""
    subject = resend.change.subject
    records = read_audit_file(database.name).records
    with database.reading() as connection:
        if existing_tables(connection, audit_table.name):
            records += read_records(connection, since=None, subject=subject, limit=0)
    last = max((each for each in records[::-1] if each.subject == subject), key=lambda each: each.at, default=None)
    if last and last.after == resend.before:
        raise Refused(
            f"{subject} was set back from {last.before} to {last.after} at {format_time(last.at)} by {last.actor}, "
            f"and is there now, so it was left alone.\nTo send the notice {resend.before} again too, or if this is "
            f"a new round of notices, repeat with --stage {resend.before}."
        )
