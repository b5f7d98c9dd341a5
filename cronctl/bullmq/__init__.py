"""An inventory and BullMQ's Redis, to findings."""

import os
from collections.abc import Sequence

from cronctl.bullmq.rules import RULES
from cronctl.bullmq.snapshot import Snapshot, read_queues
from cronctl.config import Config
from cronctl.errors import CronctlError
from cronctl.jobs import Job
from cronctl.schedulers import BULLMQ

__all__ = ["RULES", "take_snapshot"]


def take_snapshot(
    config: Config, jobs: list[Job], url: str | None, prefix: str | None, names: Sequence[str]
) -> Snapshot:
    """The options come first, then the environment, cronctl.yaml and the source."""
    url = url or os.environ.get("CRONCTL_REDIS_URL") or config.queues.redis
    if not url:
        raise CronctlError("No Redis is named. Give --redis, or set CRONCTL_REDIS_URL or queues.redis in cronctl.yaml.")
    names = sorted(
        set(names) or {*config.queues.names, *(job.lane for job in jobs if job.lane and job.scheduler == BULLMQ.name)}
    )
    if not names:
        raise CronctlError("The source names no BullMQ queue. Give --queue, or set queues.names in cronctl.yaml.")
    return read_queues(url, prefix or config.queues.prefix, names, config.queues.grace)
