"""One piece of work as two jobs: a `worker` job writes, once, and a `both` job delivers, in every process.

Callers wait in the process that took their request, which is seldom the one that holds the lease.
"""

import asyncio
import logging
from contextlib import suppress

from sqlalchemy import case, insert, select, update

from cronctl import Database, Run, Scope, job
from inventory.flags import Flag
from inventory.tables import outbox, payments

log = logging.getLogger(__name__)

PENDING = payments.c.status == "pending"

waiting: dict[asyncio.Future[str], int] = {}  # this process's callers, and the payment that each waits for


@job("*/2 * * * * *", scope=Scope.WORKER, flag=Flag.PAYMENTS, timeout=30)
async def settle_payments(run: Run) -> None:
    """The update decides who takes a payment out of `pending`, and only that caller sends the webhook."""
    settle = (
        update(payments)
        .where(PENDING, payments.c.funds_received | (payments.c.expires_at <= run.tick))
        .values(status=case((payments.c.funds_received, "completed"), else_="expired"))
    )
    async with run.transaction() as db:
        settled = (await db.execute(settle.returning(payments))).all()
        for paid in settled:
            await db.execute(insert(outbox).values(org_id=paid.org_id, kind=f"payment_{paid.status}", about=paid.id))
    for paid in settled:
        log.info("settled payment %d: %s", paid.id, paid.status)


# cronctl: ignore[missing-flag] it writes nothing, and switching it off would only leave callers waiting
@job("* * * * * *", scope=Scope.BOTH)
async def deliver_payment_updates(run: Run) -> None:
    if not waiting:
        return
    found = await asyncio.to_thread(statuses, run.database, set(waiting.values()))
    for caller, payment in waiting.items():
        if found.get(payment, "pending") != "pending" and not caller.done():
            caller.set_result(found[payment])


async def wait_for(database: Database, payment: int, *, seconds: float) -> str | None:
    """The payment's status, once it is settled or the time is up. None if there is no such payment."""
    status = (await asyncio.to_thread(statuses, database, {payment})).get(payment)
    if status == "pending":
        caller = asyncio.get_running_loop().create_future()
        waiting[caller] = payment
        try:
            with suppress(TimeoutError):
                status = await asyncio.wait_for(caller, seconds)
        finally:
            del waiting[caller]
    return status


def statuses(database: Database, ids: set[int]) -> dict[int, str]:
    with database.reading() as db:
        return {row.id: row.status for row in db.execute(select(payments).where(payments.c.id.in_(ids)))}
