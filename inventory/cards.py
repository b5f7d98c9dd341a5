"""A second daily pass, with a stamp of its own: reminders 14, 7 and 1 local days before a card stops working.

A job at a fixed hour in UTC would skip or repeat a local day wherever a clock change carries that hour over midnight.
"""

from datetime import UTC, date, datetime

from sqlalchemy import insert, select, update

from cronctl import Scope, Tenant, daily_pass
from inventory.flags import Flag
from inventory.tables import cards, outbox, subscriptions

sub = subscriptions.c

REMIND_AT_DAYS_LEFT = (14, 7, 1)
RENEWS_BY_CARD = (
    sub.status.in_(["active", "debt"]) & (sub.plan == "card") & sub.next_charge_on.is_not(None) & ~sub.cancelling
)


@daily_pass("20 * * * *", scope=Scope.WORKER, flag=Flag.CARD_REMINDERS)
def card_expiry_reminders(tenant: Tenant, day: date) -> None:
    in_use = cards.c.id.in_(select(sub.card_id).where(sub.org_id == tenant.id, RENEWS_BY_CARD))
    not_yet = cards.c.reminded_on.is_(None) | (cards.c.reminded_on < day)
    for card in tenant.db.execute(select(cards).where(in_use, not_yet)).all():
        with tenant.row(card.id):
            end = stops_working(card.expiry_year, card.expiry_month).astimezone(tenant.zone)
            if (days_left := (end.date() - day).days) not in REMIND_AT_DAYS_LEFT:
                continue
            claim = update(cards).where(cards.c.id == card.id, not_yet).values(reminded_on=day)
            if tenant.db.execute(claim).rowcount:
                kind = f"card_expires_in_{days_left}"
                tenant.db.execute(insert(outbox).values(org_id=tenant.id, kind=kind, about=card.id, day=day))
                tenant.count(kind)


def stops_working(year: int, month: int) -> datetime:
    """When the UTC month after the expiry month begins."""
    return datetime(year + month // 12, month % 12 + 1, 1, tzinfo=UTC)
