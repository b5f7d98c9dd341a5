"""cronctl's tables. The migrations create them, and a test holds the two equal.

Durations are seconds, and the stored words are those of cronctl.db.outcomes.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Date,
    Float,
    Identity,
    Index,
    Integer,
    MetaData,
    PrimaryKeyConstraint,
    String,
    Table,
    Text,
    func,
)

from cronctl.db.time import Timestamp, now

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

# `switch disable --job` takes a lease under such an owner.
HOLD_PREFIX = "cronctl-switch:"
IS_HOLD = lease.c.owner.startswith(HOLD_PREFIX)
LEASE_RECORD = "cronctl_lease_record"  # made by `db record-leases`, and not by a migration

# A row means off, until its end. Its kind is `flag`, with the flag's value as its name, or `job`.
switch = Table(
    "cronctl_switch",
    metadata,
    Column("kind", String(16), primary_key=True),
    Column("name", String(256), primary_key=True),
    Column("disabled_at", Timestamp, nullable=False),
    Column("disabled_by", Text, nullable=False),
    Column("reason", Text),
    Column("review_at", Timestamp),
    Column("ends_at", Timestamp),
)
SWITCH_HOLDS = switch.c.ends_at.is_(None) | (switch.c.ends_at > now())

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

# Rows are never deleted, so that a fence never goes back. A job is scheduled for as long as a process lists it.
job = Table(
    "cronctl_job",
    metadata,
    Column("name", String(256), primary_key=True),
    Column("kind", Text, nullable=False),
    Column("scope", Text, nullable=False),
    Column("flag", Text),
    Column("lane", Text, nullable=False),
    Column("schedule", Text),
    Column("timezone", Text, nullable=False),
    Column("spread", Integer, nullable=False),  # a tick is due this long after its time
    Column("timeout", Float),
    Column("disabled_by_environment", Boolean, nullable=False),  # in the process that registered it last
    Column("since", Timestamp, nullable=False),  # ticks that were due before this never run
    Column("last_tick", Timestamp),  # started or skipped
    Column("last_verdict", Text),  # only 0.1.0 writes it
    Column("fence", BigInteger, nullable=False),  # that of its latest run
    Column("owner", Text),  # that run's lease owner, until it has ended
    Column("last_outcome", Text),
    Column("last_finished", Timestamp),
    Column("failures", BigInteger, nullable=False),  # in a row
    Column("dismissed", Timestamp),  # a person has dealt with what failed or was missed before this
    Column("doubled_tick", Timestamp),  # to be skipped: its period has had its run under the schedule before
)

# It also has the partial index cronctl_run_retry. Declaring that here would import both dialects for every command.
run = Table(
    "cronctl_run",
    metadata,
    Column("job", String(256), primary_key=True),
    Column("fence", BigInteger, primary_key=True, autoincrement=False),
    Column("tick", Timestamp),
    Column("process", Text, nullable=False),
    Column("started", Timestamp, nullable=False),
    Column("lag", Float),
    Column("duration", Float),
    Column("outcome", Text, nullable=False),
    Column("error", Text),
    Column("failed_rows", BigInteger),
    Column("attempt", Integer, nullable=False, server_default="1"),  # at its tick
    Column("retry_delay", Float),  # set for as long as a failure of this run is still to be retried
    Column("requested_by", Text),  # for a run by hand
    Index("cronctl_run_started", "started"),
)

# A stretch of ticks that did not run: those of `schedule` after `begins`, up to and including `ends`. It may hold none.
gap = Table(
    "cronctl_gap",
    metadata,
    Column("job", String(256), primary_key=True),
    Column("ends", Timestamp, primary_key=True),
    Column("begins", Timestamp, nullable=False),
    Column("reason", Text, nullable=False),
    Column("schedule", Text, nullable=False),
    Column("timezone", Text, nullable=False),
    Column("fence", BigInteger, nullable=False),  # that of the run before it
)

request = Table(
    "cronctl_request",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), Identity(), primary_key=True),
    Column("job", String(256), nullable=False),
    Column("action", Text, nullable=False),
    Column("tick", Timestamp),
    Column("actor", Text, nullable=False),
    Column("requested", Timestamp, nullable=False),
    Column("fence", BigInteger),  # the run that a cancel is for, or that a trigger has started
    Column("refusal", Text),  # why a trigger will not start one
)

# The after-commit effects of one day of one tenant, until all have run well or a person has dismissed them.
effect = Table(
    "cronctl_effect",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("job", String(256), nullable=False),
    Column("tenant", Text, nullable=False),
    Column("day", Date, nullable=False),
    Column("committed", Timestamp, nullable=False),
    Column("names", JSON, nullable=False),  # in the order of their calls
    Column("done", Integer, nullable=False),  # at least this many have returned or failed
    Column("failures", JSON, nullable=False),
    Column("ended", Boolean, nullable=False),  # no more will be called
    Column("owner", Text),  # of the tick's lease. A replay has none
    Column("expires", Timestamp, nullable=False),  # a replay that is silent until then is taken for dead
)

process = Table(
    "cronctl_process",
    metadata,
    Column("id", String(64), primary_key=True),
    Column("kind", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("host", Text, nullable=False),
    Column("pid", Integer, nullable=False),
    Column("version", Text, nullable=False),
    Column("lanes", JSON, nullable=False),
    Column("jobs", JSON, nullable=False),
    Column("other_jobs", JSON, nullable=False),  # in its code, and left to other roles or lanes
    Column("disabled_jobs", JSON, nullable=False),  # those of `jobs` that its environment stops
    Column("renew", Float, nullable=False),  # `seen` moves this often
    Column("started", Timestamp, nullable=False),
    Column("seen", Timestamp, nullable=False),
    Column("stopped", Timestamp),  # stays null for one that was killed
    Column("application", Text),
    Column("declarations", JSON),  # of `jobs`, by name. Null for a process of 0.1.0
    Column("modules", JSON),  # in which those are declared
    Column("failing", JSON),  # its `both` jobs that keep failing, each with its last error
)
