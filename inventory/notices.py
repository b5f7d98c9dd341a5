"""Debt notices, at most once a debt: the stage is claimed by compare-and-set, with the outbox row.

The stage only moves forwards. `cronctl lifecycle resend` sets it back, and the next pass finds the notice due again.
"""

from datetime import date

from sqlalchemy import ColumnElement, insert, select, update

from cronctl import Tenant
from inventory.tables import outbox, subscriptions

sub = subscriptions.c


def send_debt_notices(tenant: Tenant, day: date, eligible: ColumnElement[bool]) -> None:
    in_debt = eligible & (sub.status == "debt")
    send(tenant, day, "opened", in_debt, after=[])
    send(tenant, day, "last_day", in_debt & (sub.pay_by == day), after=["opened"])
    send(
        tenant,
        day,
        "cancelled",
        (sub.status == "cancelled") & (sub.reason == "non_payment"),
        after=["opened", "last_day"],
    )


def send(tenant: Tenant, day: date, stage: str, due: ColumnElement[bool], *, after: list[str]) -> None:
    unsent = due & (sub.debt_notice_stage.is_(None) | sub.debt_notice_stage.in_(after))
    for id in tenant.db.scalars(select(sub.id).where(sub.org_id == tenant.id, unsent).order_by(sub.id)).all():
        with tenant.row(id):
            claim = update(subscriptions).where(sub.id == id, unsent).values(debt_notice_stage=stage)
            if tenant.db.execute(claim).rowcount:
                tenant.db.execute(insert(outbox).values(org_id=tenant.id, kind=f"debt_{stage}", about=id, day=day))
                tenant.count(f"notice_{stage}")
