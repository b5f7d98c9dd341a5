"""An application written for 0.1.0. Each job leaves another kind of record."""

import time
from datetime import date

from sqlalchemy import text

from cronctl import Run, Scope, Tenant, daily_pass, job

YEARLY = "0 3 1 7 *"


@job("* * * * * *", scope=Scope.WORKER, flag="PayIn")
def match_payments(run: Run) -> None:
    with run.transaction() as db:
        db.execute(text("SELECT 1"))


@job("* * * * * *", scope=Scope.WORKER, flag="PayOut", lane="billing", timeout=1800, timezone="Europe/Zurich")
def pay_out() -> None:
    time.sleep(3600)


@job(YEARLY, scope=Scope.WORKER, flag="Reports")
def report() -> None:
    raise RuntimeError("Zürich's bank answered 503")


@job(YEARLY, scope=Scope.API, flag="Reports")
async def export(run: Run) -> None:
    run.row_failed(ValueError("no address"), count=2)


@job(YEARLY, scope=Scope.WORKER, flag="Mail")
def mail(run: Run) -> None:
    run.hold_back("the provider is down")


@job(YEARLY, scope=Scope.BOTH)
def warm_cache() -> None: ...


@daily_pass(YEARLY, scope=Scope.WORKER, flag="Lifecycle")
def bill(tenant: Tenant, day: date) -> None:
    tenant.db.execute(text("INSERT INTO outbox VALUES (:id, :day)"), {"id": tenant.id, "day": str(day)})
    tenant.count("billed")
    tenant.after_commit(lambda: None)


@daily_pass(YEARLY, scope=Scope.WORKER, flag="Lifecycle")
def remind(tenant: Tenant, day: date) -> None: ...
