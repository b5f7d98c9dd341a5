"""The libraries that schedule jobs. Each is one module here, and one line in this list."""

from cronctl.source.typescript.frameworks import (
    agenda,
    bullmq,
    cron,
    croner,
    nest_schedule,
    node_cron,
    node_schedule,
    pg_boss,
)

FRAMEWORKS = (
    cron.LIBRARY,
    nest_schedule.LIBRARY,
    bullmq.LIBRARY,
    node_cron.LIBRARY,
    node_schedule.LIBRARY,
    croner.LIBRARY,
    pg_boss.LIBRARY,
    agenda.LIBRARY,
)
