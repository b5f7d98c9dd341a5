"""The after-commit effects that a day owes. Their row commits with the day, and is deleted once all have run."""

from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, select

from cronctl.db.database import Database, existing_tables
from cronctl.db.runs import has_lease
from cronctl.db.tables import effect
from cronctl.db.time import now, now_plus
from cronctl.history import OwedEffects

_EXPIRES = now_plus(bindparam("ttl"))
_IS_ROW = effect.c.id == bindparam("row")

INSERT = effect.insert().values(committed=now(), expires=_EXPIRES, done=0, failures=[], ended=False)
UPDATE = effect.update().where(_IS_ROW).values(expires=_EXPIRES)
DELETE = effect.delete().where(_IS_ROW)


def keeps_effects(database: Database) -> bool:
    with database.reading() as connection:
        return bool(existing_tables(connection, effect.name))


def read_owed_effects(connection: Connection) -> list[OwedEffects]:
    """Oldest first. A tick's are under way while it has its lease, and a replay's while it reports progress."""
    is_heard_from = has_lease(effect.c.job, effect.c.owner) | (effect.c.owner.is_(None) & (effect.c.expires > now()))
    query = select(effect, is_heard_from.label("is_heard_from")).order_by(effect.c.committed, effect.c.day)
    return [
        OwedEffects(
            id=row.id,
            job=row.job,
            tenant=row.tenant,
            day=row.day,
            total=len(row.names),
            failures=row.failures,
            unconfirmed=row.names[row.done :],
            is_under_way=row.is_heard_from and not row.ended,
        )
        for row in connection.execute(query)
    ]


def delete_effects(connection: Connection, ids: Sequence[str]) -> set[str]:
    """Returns those that were still there."""
    return set(connection.scalars(effect.delete().where(effect.c.id.in_(ids)).returning(effect.c.id)))
