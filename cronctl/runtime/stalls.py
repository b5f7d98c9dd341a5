"""Cutting off a job's transaction whose connection has stalled, so that its run ends and gives its lease back."""

from cronctl.db.failures import DatabaseError
from cronctl.db.stalls import OpenTransaction, read_sessions
from cronctl.runtime.log import log
from cronctl.runtime.process import SchedulerProcess
from cronctl.runtime.task_loop import LoopTask


class StallTask(LoopTask):
    """It asks the database only about transactions that have lasted from one look to the next."""

    def __init__(self, process: SchedulerProcess) -> None:
        self._process = process
        self._limit = process.job_timeouts.idle  # by then the server has ended one that it hears nothing from
        self._seen: set[OpenTransaction] = set()
        self._answered = process.clock.monotonic()
        self._next = self._answered + self._limit / 4

    def next_due(self) -> float:
        return self._next

    def run(self) -> None:
        database, now = self._process.database, self._process.clock.monotonic()
        self._next = now + self._limit / 4
        current = database.open_transactions.current()
        waiting = [transaction for transaction in current & self._seen if transaction.awaits_answer]
        self._seen = current
        for transaction in current.difference(waiting):
            transaction.stuck_since = None
        if not waiting:
            self._answered = now
            return
        try:
            with database.glance() as connection:
                sessions = read_sessions(connection, waiting)
        except DatabaseError:
            if now - self._answered > self._process.config.lease.ttl:  # their leases have expired
                self._cut_off(waiting)
            return
        self._answered = now
        for transaction in waiting:
            transaction.observe(sessions.get(transaction.backend), now)
        self._cut_off([each for each in waiting if each.stuck_since and now - each.stuck_since >= self._limit])

    def _cut_off(self, transactions: list[OpenTransaction]) -> None:
        for transaction in self._process.database.open_transactions.current().intersection(transactions):
            log.error("The connection of a job's transaction has stalled, and was cut off. Its run will fail")
            transaction.cut_off()
