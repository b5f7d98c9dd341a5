"""An `api` job: the worker aggregates, and the process that serves the answer keeps it ready in memory.

An `api` job holds a lease, so of several replicas only one runs each tick. The others load on demand.
"""

from sqlalchemy import Connection, delete, func, insert, select

from cronctl import Run, Scope, job
from inventory.cache import Cache
from inventory.flags import Flag
from inventory.tables import balances, payments


@job("* * * * *", scope=Scope.WORKER, flag=Flag.BALANCE)
def aggregate_balances(run: Run) -> None:
    totals = select(payments.c.org_id, func.sum(payments.c.amount)).where(payments.c.status == "completed")
    with run.transaction() as db:
        db.execute(delete(balances))
        db.execute(insert(balances).from_select(["org_id", "amount"], totals.group_by(payments.c.org_id)))


@job("* * * * *", scope=Scope.API, flag=Flag.BALANCE)
def refresh_latest_balance(run: Run) -> None:
    latest.refresh(run.database)


def load(db: Connection) -> dict[str, object]:
    amounts = {str(org): amount for org, amount in db.execute(select(balances))}
    return {"total": sum(amounts.values()), "organizations": amounts}


latest = Cache(load, seconds=90)
