"""What `switch disable --wait` waits for."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from cronctl.backends.snapshot import LeaseState, Part, SwitchKey
from cronctl.backends.stores import Stores
from cronctl.errors import Refused
from cronctl.text.words import join_truncated


class Stop(NamedTuple):
    keys: Sequence[SwitchKey]
    takes_hold: float = 0  # seconds after the write, within which a run may still start
    leased: Collection[str] = ()  # the run-time names of the jobs that it stops
    unseen: Sequence[str] = ()  # jobs whose runs no store shows, or that it may not stop


def still_running(stores: Stores, stop: Stop) -> list[str]:
    """Refuses if a switch has come back on, since nothing running then means nothing."""
    snapshots = [stores.snapshot(Part.SWITCHES | Part.LEASES)]
    named = {key.store for key in stop.keys}
    snapshots += [store.snapshot(Part.SCHEDULES | Part.SWITCHES) for store in stores.schedulers if store.name in named]

    off = {switch.key for snapshot in snapshots for switch in snapshot.switches or ()}
    back_on = [key.subject for key in stop.keys if key not in off]
    if back_on:
        raise Refused(f"On again, so the wait has ended and jobs may be running: {join_truncated(back_on)}.")

    running = []
    for snapshot in snapshots:
        for lease in snapshot.leases or ():
            if lease.name in stop.leased and lease.state is not LeaseState.EXPIRED:
                running.append(lease.name)
        for queue in snapshot.queues or ():
            if queue.active and any((key.kind, key.name) == ("queue", queue.name) for key in stop.keys):
                running.append(f"the active jobs of {queue.name}")
    return running
