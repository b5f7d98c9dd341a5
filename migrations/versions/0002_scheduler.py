"""The scheduler's jobs, runs and processes."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

TIMESTAMP = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "cronctl_job",
        sa.Column("name", sa.String(256), primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("scope", sa.Text, nullable=False),
        sa.Column("flag", sa.Text),
        sa.Column("lane", sa.Text, nullable=False),
        sa.Column("schedule", sa.Text),
        sa.Column("timezone", sa.Text, nullable=False),
        sa.Column("spread", sa.Integer, nullable=False),
        sa.Column("timeout", sa.Float),
        sa.Column("disabled_by_environment", sa.Boolean, nullable=False),
        sa.Column("since", TIMESTAMP, nullable=False),
        sa.Column("last_tick", TIMESTAMP),
        sa.Column("last_verdict", sa.Text),
        sa.Column("fence", sa.BigInteger, nullable=False),
        sa.Column("owner", sa.Text),
        sa.Column("last_outcome", sa.Text),
        sa.Column("last_finished", TIMESTAMP),
        sa.Column("failures", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "cronctl_run",
        sa.Column("job", sa.String(256), primary_key=True),
        sa.Column("fence", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("tick", TIMESTAMP),
        sa.Column("process", sa.Text, nullable=False),
        sa.Column("started", TIMESTAMP, nullable=False),
        sa.Column("lag", sa.Float),
        sa.Column("duration", sa.Float),
        sa.Column("outcome", sa.Text, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("failed_rows", sa.BigInteger),
    )
    op.create_index("cronctl_run_started", "cronctl_run", ["started"])
    op.create_table(
        "cronctl_process",
        sa.Column("id", sa.String(64), primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("pid", sa.Integer, nullable=False),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("lanes", sa.JSON, nullable=False),
        sa.Column("jobs", sa.JSON, nullable=False),
        sa.Column("other_jobs", sa.JSON, nullable=False),
        sa.Column("disabled_jobs", sa.JSON, nullable=False),
        sa.Column("renew", sa.Float, nullable=False),
        sa.Column("started", TIMESTAMP, nullable=False),
        sa.Column("seen", TIMESTAMP, nullable=False),
        sa.Column("stopped", TIMESTAMP),
    )
