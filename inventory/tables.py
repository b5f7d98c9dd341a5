"""The application's own tables. cronctl's migrations know nothing of them."""

from sqlalchemy import JSON, Boolean, Column, Date, DateTime, ForeignKey, Integer, MetaData, Table, Text, false

metadata = MetaData()
Instant = DateTime(timezone=True)  # always written in UTC, since SQLite keeps no offset


def belongs_to(name: str, table: str) -> Column[int]:
    return Column(name, ForeignKey(f"{table}.id"), nullable=False, index=True)


def off_by_default(name: str) -> Column[bool]:
    return Column(name, Boolean, nullable=False, server_default=false())


organizations = Table(
    "organizations",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text),
    Column("timezone", Text),
    Column("billing_lifecycle_day", Date),  # each daily pass has a stamp, which only cronctl writes
    Column("card_reminder_day", Date),
)

cards = Table(
    "cards",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("expiry_year", Integer, nullable=False),
    Column("expiry_month", Integer, nullable=False),
    Column("reminded_on", Date),
)

subscriptions = Table(
    "subscriptions",
    metadata,
    Column("id", Integer, primary_key=True),
    belongs_to("org_id", "organizations"),
    Column("plan", Text, nullable=False),  # pack, drop_in, gift, term, card or cash
    Column("price", Integer, nullable=False, server_default="0"),
    Column("status", Text, nullable=False, server_default="active"),  # active, debt, ended or cancelled
    Column("reason", Text),  # why it left `active`
    Column("period_end", Date),  # the last day that is covered
    Column("payment_due_on", Date),  # for a member who pays later
    Column("pay_by", Date),  # the last day of a debt
    Column("debt_notice_stage", Text),
    Column("card_id", ForeignKey("cards.id")),
    Column("next_charge_on", Date),  # this, `retry_on` and `charge_pending` are the charge jobs' to write
    Column("retry_on", Date),
    off_by_default("charge_pending"),
    off_by_default("cancelling"),
    Column("changed_on", Date),  # the local day on which a request or a charge job last wrote the row
)

obligations = Table(
    "obligations",
    metadata,
    Column("id", Integer, primary_key=True),
    belongs_to("org_id", "organizations"),
    Column("amount", Integer, nullable=False),
    Column("renews", ForeignKey("subscriptions.id")),  # none for a one-off charge
    Column("due_at", Instant, nullable=False),
    off_by_default("disputed"),
    Column("tried_at", Instant),
    Column("receipt", Text),  # set once it is collected
)

sessions = Table(
    "sessions",
    metadata,
    Column("id", Integer, primary_key=True),
    belongs_to("org_id", "organizations"),
    Column("starts_at", Instant, nullable=False),
    Column("capacity", Integer, nullable=False),
    off_by_default("published"),
)

bookings = Table(
    "bookings",
    metadata,
    Column("id", Integer, primary_key=True),
    belongs_to("session_id", "sessions"),
    Column("status", Text, nullable=False),  # confirmed, waitlisted or cancelled
    Column("cancellation_reason", Text),
)

payments = Table(
    "payments",
    metadata,
    Column("id", Integer, primary_key=True),
    belongs_to("org_id", "organizations"),
    Column("amount", Integer, nullable=False),
    Column("status", Text, nullable=False, server_default="pending", index=True),  # pending, completed or expired
    Column("expires_at", Instant, nullable=False),
    off_by_default("funds_received"),
)

balances = Table(
    "balances",
    metadata,
    Column("org_id", ForeignKey("organizations.id"), primary_key=True),
    Column("amount", Integer, nullable=False),
)

# Its one row is made with the table, because a row that is absent cannot be locked.
monitoring_state = Table(
    "monitoring_state",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("metrics", JSON, nullable=False),
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", Integer, primary_key=True),
    belongs_to("org_id", "organizations"),
    Column("kind", Text, nullable=False),
    Column("about", Integer, nullable=False),  # the id of a subscription, a card or a payment
    Column("day", Date),
)
