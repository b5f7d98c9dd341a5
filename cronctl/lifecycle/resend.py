"""Making an application send one notice again, by setting a row's notice stage back by one."""

from dataclasses import dataclass

from cronctl.audit import Audit, Change
from cronctl.config.lifecycle import Lifecycle, Notices
from cronctl.db.audit import audited
from cronctl.db.database import Database
from cronctl.db.tenants import NoticeTable
from cronctl.errors import CronctlError, Refused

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
    stage, stages = found[0], notices.stages_as_text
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
    return Resend(notices, id, stage, stages[stages.index(stage) - 1])
