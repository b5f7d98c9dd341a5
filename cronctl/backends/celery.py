"""What django-celery-beat and RedBeat have in common, because it is Celery's."""

import shlex
from collections.abc import Sequence

from cronctl.backends.snapshot import StoredSchedule
from cronctl.history import SENT, PastRun

BUILT_IN = "celery.backend_cleanup"  # beat adds it by itself
CRON_FIELDS = ("minute", "hour", "day_of_month", "month_of_year", "day_of_week")
HISTORY = "keeps only when beat last sent each task, and not whether a worker ran it"
UNKNOWN_OUTCOME = "whether a worker ran what beat sent, or how that ended: {title} keeps no outcomes."
ALREADY_SENT = "What beat has already sent to the broker still runs."


def entry_aliases(name: str, task: str) -> frozenset[str]:
    """An entry with no name of its own is named `shop.tasks.bill()` or `shop.tasks.bill`, after its task."""
    if name.partition("(")[0] != task:
        return frozenset()
    return frozenset((task, task.rpartition(".")[2]))


def call_command(stored: StoredSchedule) -> str:
    return f"`celery -A APP call {shlex.quote(stored.task or 'TASK')}`, with the entry's arguments and queue"


def last_sends(schedules: Sequence[StoredSchedule]) -> list[PastRun]:
    return [
        PastRun.elsewhere(stored.name, stored.run_count or 0, stored.last_tick, SENT)
        for stored in schedules
        if stored.last_tick
    ]
