"""What waits for a worker: triggers, cancels and retries."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple, cast

from sqlalchemy import Connection, exists, func, literal, select

from cronctl.db.database import Database
from cronctl.db.failures import Unreachable
from cronctl.db.outcomes import Outcome, RequestAction
from cronctl.db.runs import true_outcome
from cronctl.db.tables import SWITCH_HOLDS, job, request, run, switch
from cronctl.db.time import now_plus

if TYPE_CHECKING:
    from cronctl.db.postgresql import TimedConnection

CHANNEL = "cronctl"

TRIGGER_LAPSES = timedelta(minutes=5)  # one that fired long after it was asked for would surprise everybody
IS_UNANSWERED_TRIGGER = (
    (request.c.action == RequestAction.TRIGGER) & request.c.fence.is_(None) & request.c.refusal.is_(None)
)
IS_WAITING_TRIGGER = IS_UNANSWERED_TRIGGER & (request.c.requested > now_plus(-TRIGGER_LAPSES.total_seconds()))
IS_OPEN_CANCEL = (request.c.action == RequestAction.CANCEL) & exists().where(
    job.c.name == request.c.job, job.c.fence == request.c.fence, job.c.owner.is_not(None)
)
AWAITS_RETRY = run.c.retry_delay.is_not(None) & (true_outcome(run) != Outcome.RUNNING)
ANYTHING_WAITS = exists().where(IS_WAITING_TRIGGER | IS_OPEN_CANCEL) | exists().where(AWAITS_RETRY)
WAITING = ("waiting", "")
SWITCHES_OFF = select(switch.c.kind, switch.c.name).where(SWITCH_HOLDS)
GLANCE = SWITCHES_OFF.union_all(select(*map(literal, WAITING)).where(ANYTHING_WAITS))


@dataclass(frozen=True, kw_only=True)
class ExtraRun:
    job: str
    tick: datetime | None
    due: datetime  # when it was asked for, or when the retry's delay ends
    requested_by: str | None = None
    trigger: int | None = None  # the request's id
    retry_of: int | None = None  # the fence of the run that failed


class Glance(NamedTuple):
    switches_off: set[tuple[str, str]]  # the kind and name of each
    anything_waits: bool


class Cancel(NamedTuple):
    job: str
    fence: int
    actor: str


class Waiting(NamedTuple):
    runs: list[ExtraRun]
    cancels: list[Cancel]


def glance(database: Database) -> Glance:
    """All that an idle process polls for, in one statement."""
    with database.glance() as connection:
        rows = {(kind, name) for kind, name in connection.execute(GLANCE)}
    return Glance(rows - {WAITING}, WAITING in rows)


def read_waiting(database: Database) -> Waiting:
    with database.reading() as connection:
        cancels = connection.execute(select(*request.c["job", "fence", "actor"]).where(IS_OPEN_CANCEL))
        return Waiting(cancels=[Cancel(*row) for row in cancels], runs=read_waiting_runs(connection))


def read_waiting_runs(connection: Connection) -> list[ExtraRun]:
    triggers = [
        ExtraRun(job=row.job, tick=row.tick, due=row.requested, requested_by=row.actor, trigger=row.id)
        for row in connection.execute(select(request).where(IS_WAITING_TRIGGER))
    ]
    retries = []
    for row in connection.execute(select(run).where(AWAITS_RETRY)):
        due = row.started + timedelta(seconds=(row.duration or 0) + row.retry_delay)
        retries.append(ExtraRun(job=row.job, tick=row.tick, due=due, retry_of=row.fence))
    return triggers + retries


def notify_workers(connection: Connection) -> None:
    """When the transaction commits. Workers that cannot listen find out at their next poll."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_notify(CHANNEL, "")))


def listen(database: Database, on_notice: Callable[[], None], has_stopped: Callable[[], bool]) -> None:
    """Calls `on_notice` once it is listening, and after each notice. Returns at once behind a pooler."""
    import psycopg

    with database.statement() as connection:
        session = cast("TimedConnection", connection.connection.dbapi_connection)
        if session.pooled:
            return
        connection.detach()  # so that it is closed, and never goes back to the pool still listening
        connection.exec_driver_sql(f"LISTEN {CHANNEL}")
        try:
            on_notice()
            while not has_stopped():
                for _ in session.notifies(timeout=0.25):
                    on_notice()
        except psycopg.Error as error:
            raise Unreachable(f"The connection to {database.name} was lost: {error}.") from None
