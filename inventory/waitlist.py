"""A sweep that is safe beside requests: close the waitlists of classes that have started, then refill free seats."""

import logging
from collections import Counter
from datetime import timedelta

from sqlalchemy import Connection, func, select, update

from cronctl import Run, Scope, job
from inventory.flags import Flag
from inventory.tables import bookings, sessions

log = logging.getLogger(__name__)

SOONEST, FURTHEST = timedelta(minutes=15), timedelta(days=14)
WAITING = bookings.c.status == "waitlisted"


@job("*/5 * * * *", scope=Scope.WORKER, flag=Flag.WAITLIST, timeout=240)
def sweep_waitlists(run: Run) -> None:
    started = bookings.c.session_id.in_(select(sessions.c.id).where(sessions.c.starts_at <= run.tick))
    expire = update(bookings).where(WAITING, started).values(status="cancelled", cancellation_reason="waitlist_expired")
    refillable = select(sessions.c.id).where(
        sessions.c.published,
        sessions.c.starts_at.between(run.tick + SOONEST, run.tick + FURTHEST),
        sessions.c.id.in_(select(bookings.c.session_id).where(WAITING)),
    )
    with run.transaction() as db:
        expired = Counter(db.scalars(expire.returning(bookings.c.session_id)))
        upcoming = db.scalars(refillable).all()
    for session, count in expired.items():
        log.info("check=waitlist_expired session=%d count=%d", session, count)
    for session in upcoming:
        with run.transaction() as db:
            fill_free_seats(db, session)


def fill_free_seats(db: Connection, session: int) -> None:
    """Whatever confirms a booking locks its session first, so seats counted after the lock stay free."""
    capacity = db.execute(select(sessions.c.capacity).where(sessions.c.id == session).with_for_update()).scalar_one()
    of_session = bookings.c.session_id == session
    taken = db.execute(select(func.count()).where(of_session, bookings.c.status == "confirmed")).scalar_one()
    first = select(bookings.c.id).where(of_session, WAITING).order_by(bookings.c.id).limit(max(capacity - taken, 0))
    db.execute(update(bookings).where(WAITING, bookings.c.id.in_(db.scalars(first).all())).values(status="confirmed"))
