"""An event beside the daily pass: a renewal that finds no usable card opens a debt, and says so at once."""

from datetime import datetime
from zoneinfo import ZoneInfo

from sqlalchemy import Connection, select, update

from inventory.cards import stops_working
from inventory.notices import claim_and_send
from inventory.subscriptions import new_debt
from inventory.tables import cards, organizations, subscriptions

sub = subscriptions.c


def has_usable_card(db: Connection, subscription: int, now: datetime) -> bool:
    card = db.execute(select(cards).join(subscriptions).where(sub.id == subscription)).one_or_none()
    return card is not None and now < stops_working(card.expiry_year, card.expiry_month)


def open_debt_for_card(db: Connection, subscription: int, now: datetime) -> None:
    """Clearing `next_charge_on` hands the row to the daily pass, which sends the later notices and cancels it."""
    row = sub.id == subscription
    zone = db.execute(select(organizations.c.timezone).join(subscriptions).where(row)).scalar_one()
    day = now.astimezone(ZoneInfo(zone)).date()
    debt = new_debt(day) | {"reason": "card_unusable", "next_charge_on": None, "changed_on": day}
    if db.execute(update(subscriptions).where(row, sub.status == "active").values(debt)).rowcount:
        claim_and_send(db, row, "opened", day)
