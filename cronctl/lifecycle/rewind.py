"""Making an application run today's pass again, by setting its stamp back to yesterday."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Any

from cronctl.db.audit import Audit, Change
from cronctl.db.tenants import TenantRow, TenantTable
from cronctl.errors import Refused
from cronctl.lifecycle.position import DAY, Position
from cronctl.lifecycle.selection import Selection
from cronctl.lifecycle.span import Span
from cronctl.lifecycle.stamps import Stamp


@dataclass(frozen=True)
class Step:
    id: Any
    at: Position
    before: str
    after: date


class Rewind:
    def __init__(self, table: TenantTable, stamp: Stamp, selection: Selection, span: Span) -> None:
        self.table, self.stamp, self.now = table, stamp, selection.now
        placed = selection.placed
        for row, at in placed:
            _refuse_other_days(row, at, span, stamp)
        self.steps = [Step(row.id, at, str(row.stamp), at.today - DAY) for row, at in placed if at.days_due <= 0]
        self.already_behind = [row.id for row, at in placed if at.days_due > 0]
        self.changed_meanwhile: list[Any] = []
        self.done: list[Step] = []

    def changes(self, steps: Iterable[Step] | None = None) -> list[Change]:
        return [
            Change(f"{self.table.name} {step.id}: {self.table.stamp_column}", step.before, step.after.isoformat())
            for step in (self.steps if steps is None else steps)
        ]

    def past_midnight(self) -> list[Any]:
        """The tenants whose day may be over by the next tick. An application's own pass then runs the new day only."""
        tick = self.stamp.tick_after(self.now)
        own = self.stamp.pass_name is None
        return [step.id for step in self.steps if own and tick.astimezone(step.at.zone).date() > step.at.today]

    def apply(self, audit: Audit) -> None:
        alike: dict[tuple[str, date], list[Any]] = defaultdict(list)
        for step in self.steps:
            alike[step.before, step.after].append(step.id)
        with audit.transaction() as transaction:
            changed = {
                id
                for (before, after), ids in alike.items()
                for id in self.table.set_stamp(transaction.connection, ids, before, after)
            }
            self.done = [step for step in self.steps if step.id in changed]
            transaction.record(self.changes(self.done))
        self.changed_meanwhile = [step.id for step in self.steps if step.id not in changed]

    def undo(self) -> list[str]:
        return [self.table.undo_sql(str(step.id), step.after.isoformat(), step.before) for step in self.done]


def _refuse_other_days(row: TenantRow, at: Position, span: Span, stamp: Stamp) -> None:
    if other := next((day for day in span.within(at) if day != at.today), None):
        step = f"`cronctl lifecycle replay {stamp.pass_name}` runs other days." if stamp.pass_name else ""
        raise Refused(
            f"Setting the stamp back can only rerun today, which is {at.today} for organisation {row.id}.\n"
            f"The application works the day out from its clock, so it cannot be made to run {other}. {step}".rstrip()
        )
