"""A money job on a lane of its own: bounded, rotating, and honest with its monitor.

The monitor is pinged when a run collected something or found nothing due. A run that failed a row, or held
every row, is not pinged, so a stuck cohort shows as a missed heartbeat.
"""

import logging
import time
from datetime import datetime
from zoneinfo import ZoneInfoNotFoundError

from sqlalchemy import Connection, delete, func, select, update

from cronctl import Run, Scope, job
from inventory.flags import Flag
from inventory.renewals import has_usable_card, open_debt_for_card
from inventory.tables import obligations

log = logging.getLogger(__name__)
owed = obligations.c

BATCH = 50
PROVIDER_SECONDS = 0.5


@job("* * * * *", scope=Scope.WORKER, flag=Flag.BILLING_CATCH_UP, lane="billing", monitor="HEARTBEAT_URL_BILLING")
def collect_due(run: Run) -> None:
    with run.transaction() as db:
        batch = next_batch(db, run.tick)
        db.execute(update(obligations).where(owed.id.in_(batch)).values(tried_at=run.tick))
        undisputed = db.execute(select(obligations).where(owed.id.in_(batch), ~owed.disputed)).all()
    collectable = [obligation for obligation in undisputed if may_charge(run, obligation.id, obligation.renews)]
    if batch and not collectable:
        run.hold_back("every selected obligation is disputed, or has no usable card")
    for tried, obligation in enumerate(collectable):
        if tried and run.stopping:
            return  # the next run collects the rest
        run.check()  # a run that has lost its lease charges nobody else
        try:
            receipt = charge(obligation.amount, idempotency_key=f"obligation-{obligation.id}")
        except ChargeFailed as error:
            run.row_failed(error)
            continue
        with run.transaction() as db:
            db.execute(update(obligations).where(owed.id == obligation.id).values(receipt=receipt))
        log.info("collected obligation %d", obligation.id)


def may_charge(run: Run, obligation: int, subscription: int | None) -> bool:
    """Where a renewal has no usable card, a debt takes the obligation's place."""
    if subscription is None:
        return True
    try:
        with run.transaction() as db:
            if has_usable_card(db, subscription, run.tick):
                return True
            open_debt_for_card(db, subscription, run.tick)
            db.execute(delete(obligations).where(owed.id == obligation))
    except (ValueError, ZoneInfoNotFoundError) as error:  # a bad expiry date or zone
        run.row_failed(error)
    return False


def next_batch(db: Connection, now: datetime) -> list[int]:
    """Organisations take turns, and so do their rows. The rotation is in the table, so a restart keeps it."""
    longest_waiting = (owed.tried_at.nulls_first(), owed.id)
    turn = func.row_number().over(partition_by=owed.org_id, order_by=longest_waiting)
    due = select(owed.id).where(owed.receipt.is_(None), owed.due_at <= now)
    return list(db.scalars(due.order_by(turn, *longest_waiting).limit(BATCH)))


class ChargeFailed(Exception):
    pass


def charge(amount: int, *, idempotency_key: str) -> str:
    """Stands for the payment provider. No lease can fence a call to it, so the key makes a repeat harmless."""
    time.sleep(PROVIDER_SECONDS)
    if amount <= 0:
        raise ChargeFailed(f"cannot charge {amount}")
    return f"receipt-for-{idempotency_key}"
