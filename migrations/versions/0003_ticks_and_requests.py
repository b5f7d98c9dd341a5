"""Missed ticks, retries, triggers, cancels, owed effects and timed switches. It only adds, so 0.1.0 keeps running."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

TIMESTAMP = sa.DateTime(timezone=True)

# Whoever could read the history, run jobs or enable a switch still can. The right to trigger is given to nobody.
CARRY_GRANTS_OVER = """
DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT 'GRANT ' || needed || ' TO ' || CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM (VALUES
            ('cronctl_run', 'SELECT', 'SELECT ON cronctl_gap, cronctl_request'),
            ('cronctl_run', 'INSERT', 'INSERT, UPDATE, DELETE ON cronctl_gap'),
            ('cronctl_run', 'INSERT', 'UPDATE, DELETE ON cronctl_request'),
            ('cronctl_run', 'INSERT', 'INSERT ON cronctl_audit'),
            ('cronctl_run', 'SELECT', 'SELECT ON cronctl_effect'),
            ('cronctl_run', 'INSERT', 'SELECT, INSERT, UPDATE, DELETE ON cronctl_effect'),
            ('cronctl_audit', 'INSERT', 'SELECT, INSERT, UPDATE, DELETE ON cronctl_effect'),
            ('cronctl_switch', 'INSERT', 'INSERT ON cronctl_gap')
        ) AS carried (source, held, needed)
        JOIN pg_class ON pg_class.oid = source::regclass
        JOIN aclexplode(relacl) ON privilege_type = held
    LOOP
        EXECUTE statement;
    END LOOP;
END $$
"""


def upgrade() -> None:
    op.add_column("cronctl_switch", sa.Column("ends_at", TIMESTAMP))
    op.create_table(
        "cronctl_effect",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("job", sa.String(256), nullable=False),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("day", sa.Date, nullable=False),
        sa.Column("committed", TIMESTAMP, nullable=False),
        sa.Column("names", sa.JSON, nullable=False),
        sa.Column("done", sa.Integer, nullable=False),
        sa.Column("failures", sa.JSON, nullable=False),
        sa.Column("ended", sa.Boolean, nullable=False),
        sa.Column("owner", sa.Text),
        sa.Column("expires", TIMESTAMP, nullable=False),
    )
    op.add_column("cronctl_job", sa.Column("dismissed", TIMESTAMP))
    op.add_column("cronctl_job", sa.Column("doubled_tick", TIMESTAMP))
    op.add_column("cronctl_run", sa.Column("attempt", sa.Integer, nullable=False, server_default="1"))
    op.add_column("cronctl_run", sa.Column("retry_delay", sa.Float))
    op.add_column("cronctl_run", sa.Column("requested_by", sa.Text))
    may_retry = sa.text("retry_delay IS NOT NULL")
    op.create_index("cronctl_run_retry", "cronctl_run", ["job"], postgresql_where=may_retry, sqlite_where=may_retry)
    op.add_column("cronctl_process", sa.Column("application", sa.Text))
    op.add_column("cronctl_process", sa.Column("declarations", sa.JSON))
    op.add_column("cronctl_process", sa.Column("modules", sa.JSON))
    op.add_column("cronctl_process", sa.Column("failing", sa.JSON))
    op.create_table(
        "cronctl_gap",
        sa.Column("job", sa.String(256), primary_key=True),
        sa.Column("ends", TIMESTAMP, primary_key=True),
        sa.Column("begins", TIMESTAMP, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("schedule", sa.Text, nullable=False),
        sa.Column("timezone", sa.Text, nullable=False),
        sa.Column("fence", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "cronctl_request",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), sa.Identity(), primary_key=True),
        sa.Column("job", sa.String(256), nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("tick", TIMESTAMP),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("requested", TIMESTAMP, nullable=False),
        sa.Column("fence", sa.BigInteger),
        sa.Column("refusal", sa.Text),
    )
    if op.get_context().dialect.name == "postgresql":
        op.execute(CARRY_GRANTS_OVER)
