"""Debt notices, at most once a debt: the stage is claimed by compare-and-set, with the outbox row.

The stage only moves forwards. `cronctl lifecycle resend` sets it back, and the next pass finds the notice due again.
"""

from datetime import date, timedelta

from sqlalchemy import ColumnElement, Connection, insert, select, update

from cronctl import Tenant
from inventory.tables import outbox, subscriptions

sub = subscriptions.c

GRACE = timedelta(days=7)
STAGES = ["opened", "last_day", "cancelled"]


def send_debt_notices(tenant: Tenant, day: date, eligible: ColumnElement[bool]) -> None:
    in_debt = eligible & (sub.status == "debt")
    send(tenant, "opened", in_debt)
    send(tenant, "last_day", in_debt & (sub.pay_by == day))
    send(tenant, "cancelled", (sub.status == "cancelled") & (sub.reason == "non_payment"))


def send(tenant: Tenant, stage: str, due: ColumnElement[bool]) -> None:
    unsent = select(sub.id).where(sub.org_id == tenant.id, due, before(stage))
    for id in tenant.db.scalars(unsent.order_by(sub.id)).all():
        with tenant.row(id):
            tenant.count(f"notice_{stage}", claim_and_send(tenant.db, (sub.id == id) & due, stage, tenant.today))


def claim_and_send(db: Connection, row: ColumnElement[bool], stage: str, today: date) -> bool:
    """A pass and an event may both try for one stage. Whichever claims it sends its notice."""
    claim = update(subscriptions).where(row, before(stage)).values(debt_notice_stage=stage)
    if stage == "opened":  # the grace runs from when the member is told, however late that is
        claim = claim.values(pay_by=today + GRACE)
    if claimed := db.execute(claim.returning(sub.id, sub.org_id, sub.reason)).one_or_none():
        kind = "card_unusable" if (stage, claimed.reason) == ("opened", "card_unusable") else f"debt_{stage}"
        db.execute(insert(outbox).values(org_id=claimed.org_id, kind=kind, about=claimed.id, day=today))
    return claimed is not None


def before(stage: str) -> ColumnElement[bool]:
    return sub.debt_notice_stage.is_(None) | sub.debt_notice_stage.in_(STAGES[: STAGES.index(stage)])
