"""Making an application run today's pass again, by setting its stamp back to yesterday."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from typing import Any

from cronctl.audit import Audit, Change
from cronctl.db.audit import audited
from cronctl.db.database import Database
from cronctl.db.tenants import TenantRow, TenantTable
from cronctl.errors import Refused
from cronctl.lifecycle.position import DAY, TenantPosition
from cronctl.lifecycle.selection import DayRange, TenantSelection
from cronctl.lifecycle.stamps import StampColumn


@dataclass(frozen=True)
class StampChange:
    id: Any
    position: TenantPosition
    before: str
    after: date


class Rewind:
    def __init__(self, table: TenantTable, stamp: StampColumn, selection: TenantSelection, day_range: DayRange) -> None:
        self.table = table
        self.stamp = stamp
        self.now = selection.now
        valid = selection.valid
        for row, position in valid:
            _refuse_other_days(row, position, day_range, stamp)
        self.steps = [
            StampChange(row.id, position, str(row.stamp), position.today - DAY)
            for row, position in valid
            if position.days_due <= 0
        ]
        self.already_behind = [row.id for row, position in valid if position.days_due > 0]
        self.changed_meanwhile: list[Any] = []
        self.done: list[StampChange] = []

    def changes(self) -> list[Change]:
        return [self._change(step) for step in self.steps]

    def _change(self, step: StampChange) -> Change:
        return Change(f"{self.table.name} {step.id}: {self.table.stamp_column}", step.before, step.after.isoformat())

    def past_midnight(self) -> list[Any]:
        """The tenants whose day may be over by the next tick. An application's own pass then runs the new day only."""
        if self.stamp.pass_name is not None:
            return []
        tick = self.stamp.tick_after(self.now)
        return [step.id for step in self.steps if tick.astimezone(step.position.zone).date() > step.position.today]

    def apply(self, database: Database, audit: Audit) -> None:
        ids_by_change: dict[tuple[str, date], list[Any]] = defaultdict(list)
        for step in self.steps:
            ids_by_change[step.before, step.after].append(step.id)
        with audited(database, audit) as transaction:
            changed = set()
            for (before, after), ids in ids_by_change.items():
                changed.update(self.table.set_stamp(transaction.connection, ids, before, after))
            self.done = [step for step in self.steps if step.id in changed]
            transaction.record([self._change(step) for step in self.done])
        self.changed_meanwhile = [step.id for step in self.steps if step.id not in changed]

    def undo(self) -> list[str]:
        return [self.table.undo_sql(str(step.id), step.after.isoformat(), step.before) for step in self.done]


def _refuse_other_days(row: TenantRow, position: TenantPosition, day_range: DayRange, stamp: StampColumn) -> None:
    other_days = [day for day in day_range.dates_for(position) if day != position.today]
    if not other_days:
        return
    message = (
        f"Setting the stamp back can only rerun today, which is {position.today} for organisation {row.id}.\n"
        f"The application works the day out from its clock, so it cannot be made to run {other_days[0]}."
    )
    if stamp.pass_name:
        message += f" `cronctl lifecycle replay {stamp.pass_name}` runs other days."
    raise Refused(message)
