"""A daily pass: every transition that the calendar drives, for one organisation and one local day.

Each is a guarded update whose condition holds from some day onwards and is ended by the update itself.
So a day can be run late, twice or out of order, and still does each transition once.
"""

import logging
from datetime import date, timedelta
from functools import partial

from sqlalchemy import ColumnElement, select, update

from cronctl import Scope, Tenant, daily_pass
from inventory.flags import Flag
from inventory.notices import GRACE, send_debt_notices
from inventory.tables import subscriptions

log = logging.getLogger(__name__)
sub = subscriptions.c

PERIOD = timedelta(days=30)

# Rows with a pending charge, a retry to come or a renewal that the charge jobs own are left to those jobs.
OURS = ~sub.charge_pending & sub.retry_on.is_(None) & sub.next_charge_on.is_(None)


@daily_pass("5 * * * *", scope=Scope.WORKER, flag=Flag.SUBSCRIPTION_LIFECYCLE, monitor="HEARTBEAT_URL_LIFECYCLE")
def subscription_lifecycle(tenant: Tenant, day: date) -> None:
    # An old day must not act on what happened after it.
    ours = OURS & (sub.changed_on.is_(None) | (sub.changed_on <= day))
    active = ours & (sub.status == "active")
    lapsed = active & (sub.period_end < day)
    paid_without_card = sub.payment_due_on.is_(None) & sub.card_id.is_(None)

    move(tenant, "payment_due", active & (sub.payment_due_on < day), **new_debt(day))
    move(tenant, "cash_lapsed", lapsed & (sub.plan == "cash"), **new_debt(day))
    move(tenant, "expired", lapsed & sub.plan.in_(["pack", "drop_in"]), status="ended")
    move(tenant, "gift_ended", lapsed & (sub.plan == "gift"), status="ended")
    move(tenant, "term_ended", lapsed & (sub.plan == "term") & paid_without_card, status="ended")
    roll(tenant, day, lapsed & (sub.plan == "card") & (sub.price == 0) & ~sub.cancelling)
    was_told = sub.debt_notice_stage.is_not(None)
    move(tenant, "non_payment", ours & (sub.status == "debt") & was_told & (sub.pay_by < day), status="cancelled")
    send_debt_notices(tenant, day, ours)


def new_debt(day: date) -> dict[str, object]:
    return {"status": "debt", "pay_by": day + GRACE, "debt_notice_stage": None}


def move(tenant: Tenant, reason: str, due: ColumnElement[bool], **values: object) -> None:
    """The update repeats the condition, so a row that a request changed meanwhile is left alone."""
    for id in tenant.db.scalars(select(sub.id).where(sub.org_id == tenant.id, due).order_by(sub.id)).all():
        with tenant.row(id):
            change = update(subscriptions).where(sub.id == id, due).values(reason=reason, **values)
            if tenant.db.execute(change).rowcount:
                tenant.count(reason)
                tenant.after_commit(partial(track, reason, id))


def roll(tenant: Tenant, day: date, due: ColumnElement[bool]) -> None:
    """A free plan renews with no charge: by as many periods as cover the day, so that a rerun adds none."""
    for id, end in tenant.db.execute(select(sub.id, sub.period_end).where(sub.org_id == tenant.id, due)).all():
        with tenant.row(id):
            change = update(subscriptions).where(sub.id == id, sub.period_end == end, due)
            tenant.count("rolled", tenant.db.execute(change.values(period_end=day + (end - day) % PERIOD)).rowcount)


def track(event: str, subscription: int) -> None:
    """Stands for any effect that a rollback cannot take back, such as a call to an analytics service."""
    log.info("event=%s subscription=%d", event, subscription)
