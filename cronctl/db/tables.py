"""The tables that operators work on. The migrations create them, and a test holds the two equal."""

from sqlalchemy import (
    BigInteger,
    Column,
    Identity,
    Integer,
    MetaData,
    PrimaryKeyConstraint,
    String,
    Table,
    Text,
    func,
)

from cronctl.db.time import Timestamp

metadata = MetaData()

# Shared with applications that have their own lease code, so its shape never changes.
lease = Table(
    "cron_lease",
    metadata,
    Column("name", String(256), nullable=False),
    Column("owner", String(256), nullable=False),
    Column("acquired", Timestamp, nullable=False, server_default=func.now()),
    Column("expires", Timestamp, nullable=False),
    PrimaryKeyConstraint("name", name="PK_a12c181c2b26f33be13d55a15af"),
)

# A row means off. Its kind is `flag`, with the flag's value as its name, or `job`, with a run-time name.
switch = Table(
    "cronctl_switch",
    metadata,
    Column("kind", String(16), primary_key=True),
    Column("name", String(256), primary_key=True),
    Column("disabled_at", Timestamp, nullable=False),
    Column("disabled_by", Text, nullable=False),
    Column("reason", Text),
    Column("review_at", Timestamp),
)

audit = Table(
    "cronctl_audit",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), Identity(), primary_key=True),
    Column("at", Timestamp, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("before", Text),
    Column("after", Text),
    Column("reason", Text),
)
