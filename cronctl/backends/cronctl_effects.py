"""`dismiss`, for the after-commit effects that a daily pass has lost."""

from collections.abc import Sequence
from functools import partial

from cronctl.audit import Audit, Change
from cronctl.backends.protocol import Plan
from cronctl.db.effects import delete_effects
from cronctl.db.session import SqlSession
from cronctl.history import OwedEffects

NOTE = "The effects are not run. The audit record keeps their names."


def plan_dismiss_effects(session: SqlSession, lost: Sequence[OwedEffects]) -> Plan:
    changes = {
        each.id: Change(f"job {each.job}, organisation {each.tenant}, {each.day}", each.details(None), "dismissed")
        for each in lost
    }
    return Plan(list(changes.values()), partial(_dismiss, session, changes), [NOTE])


def _dismiss(session: SqlSession, changes: dict[str, Change], audit: Audit) -> list[str]:
    with session.writing(audit) as transaction:
        deleted = delete_effects(transaction.connection, list(changes))
        transaction.record(change for id, change in changes.items() if id in deleted)
    return []
