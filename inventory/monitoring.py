"""State that the worker measures and the api serves: written by a locked merge, read through a 30 s cache."""

from typing import TypedDict

from sqlalchemy import Connection, func, select, update

from cronctl import Run, Scope, job
from inventory.cache import Cache
from inventory.flags import Flag
from inventory.tables import monitoring_state, payments, subscriptions


class Metric(TypedDict):
    value: int
    at: float  # seconds since 1970


@job("* * * * *", scope=Scope.WORKER, flag=Flag.MONITORING)
def observe_debts(run: Run) -> None:
    with run.transaction() as db:
        count = db.execute(select(func.count()).where(subscriptions.c.status == "debt")).scalar_one()
        merge(db, {"subscriptions_in_debt": Metric(value=count, at=run.tick.timestamp())})


@job("* * * * *", scope=Scope.WORKER, flag=Flag.MONITORING)
def observe_payments(run: Run) -> None:
    with run.transaction() as db:
        count = db.execute(select(func.count()).where(payments.c.status == "pending")).scalar_one()
        merge(db, {"pending_payments": Metric(value=count, at=run.tick.timestamp())})


def merge(db: Connection, measured: dict[str, Metric]) -> None:
    """The lock keeps other writers' metrics. A writer that waited for it may hold an older value, which loses."""
    stored: dict[str, Metric] = db.execute(select(monitoring_state.c.metrics).with_for_update()).scalar_one()
    newer = {name: new for name, new in measured.items() if name not in stored or new["at"] >= stored[name]["at"]}
    db.execute(update(monitoring_state).values(metrics=stored | newer))


def load(db: Connection) -> dict[str, Metric]:
    return dict(db.execute(select(monitoring_state.c.metrics)).scalar_one())


metrics = Cache(load, seconds=30)
