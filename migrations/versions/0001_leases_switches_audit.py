"""Leases, switches and the audit trail."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TIMESTAMP = sa.DateTime(timezone=True)


def upgrade() -> None:
    # IF NOT EXISTS looks in one schema only, and a second cron_lease would hide the application's own.
    if op.get_context().as_sql or not sa.inspect(op.get_bind()).has_table("cron_lease"):
        op.create_table(
            "cron_lease",
            sa.Column("name", sa.String(256), nullable=False),
            sa.Column("owner", sa.String(256), nullable=False),
            sa.Column("acquired", TIMESTAMP, nullable=False, server_default=sa.func.now()),
            sa.Column("expires", TIMESTAMP, nullable=False),
            sa.PrimaryKeyConstraint("name", name="PK_a12c181c2b26f33be13d55a15af"),
            if_not_exists=True,
        )
    op.create_table(
        "cronctl_switch",
        sa.Column("kind", sa.String(16), primary_key=True),
        sa.Column("name", sa.String(256), primary_key=True),
        sa.Column("disabled_at", TIMESTAMP, nullable=False),
        sa.Column("disabled_by", sa.Text, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("review_at", TIMESTAMP),
    )
    op.create_table(
        "cronctl_audit",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), sa.Identity(), primary_key=True),
        sa.Column("at", TIMESTAMP, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("before", sa.Text),
        sa.Column("after", sa.Text),
        sa.Column("reason", sa.Text),
    )
