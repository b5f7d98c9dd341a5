"""Creates the application's tables, with sample rows, in an empty database: python -m inventory.sample"""

import os
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from sqlalchemy import Connection, Table, insert, inspect

from cronctl import Database
from inventory import tables

ORGANIZATIONS = {
    "Harbour Yoga": "Pacific/Auckland",
    "Old Town Boxing": "Asia/Jerusalem",
    "Canyon Climbing": "America/Los_Angeles",
}
DAY = timedelta(days=1)


def create_tables(db: Connection) -> None:
    tables.metadata.create_all(db)
    add(db, tables.monitoring_state, metrics={})


def add(db: Connection, table: Table, **values: object) -> int:
    return int(db.execute(insert(table).values(values).returning(table.c.id)).scalar_one())


def add_organization(db: Connection, name: str, zone: str, now: datetime) -> None:
    """Its passes have run up to yesterday."""
    today = now.astimezone(ZoneInfo(zone)).date()
    stamps = {"billing_lifecycle_day": today - DAY, "card_reminder_day": today - DAY}
    org = add(db, tables.organizations, name=name, timezone=zone, **stamps)
    add_members(db, org, today)
    db.execute(insert(tables.obligations), [{"org_id": org, "amount": 180, "due_at": now}] * 20)
    add(db, tables.payments, org_id=org, amount=250, expires_at=now + DAY, funds_received=True)
    add(db, tables.payments, org_id=org, amount=90, expires_at=now + timedelta(seconds=20))
    session = add(db, tables.sessions, org_id=org, starts_at=now + DAY, capacity=2, published=True)
    for status in ("confirmed", "waitlisted", "waitlisted"):
        add(db, tables.bookings, session_id=session, status=status)


def add_members(db: Connection, org: int, today: date) -> None:
    """One for each transition of the coming days."""
    for plan, days_left in {"pack": -1, "cash": -1, "drop_in": 0, "gift": 2, "card": 3, "term": 5}.items():
        price = 0 if plan in ("gift", "card") else 200
        add(db, tables.subscriptions, org_id=org, plan=plan, price=price, period_end=today + days_left * DAY)
    add(db, tables.subscriptions, org_id=org, plan="term", price=600, payment_due_on=today + DAY)
    expiry = today + 15 * DAY
    card = add(db, tables.cards, expiry_year=expiry.year, expiry_month=expiry.month)
    renewing = {"card_id": card, "period_end": today, "next_charge_on": today + DAY}
    add(db, tables.subscriptions, org_id=org, plan="card", price=250, **renewing)


def main() -> None:
    with Database(os.environ["CRONCTL_DATABASE_URL"]).transaction() as db:
        if not inspect(db).has_table(tables.organizations.name):
            create_tables(db)
            for name, zone in ORGANIZATIONS.items():
                add_organization(db, name, zone, datetime.now(UTC))


if __name__ == "__main__":
    main()
