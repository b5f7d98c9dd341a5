"""What the analysis says of each job and each piece of state, with its evidence."""

from dataclasses import dataclass
from enum import StrEnum

from cronctl.jobs import Job, Place


class JobGroup(StrEnum):
    """What a team must do about a job."""

    ONCE = "once"
    GUARDED = "guarded"
    REQUESTS = "requests"
    SPLIT = "split"
    ANYWHERE = "anywhere"
    UNKNOWN = "unknown"
    NOT_ANALYSED = "not-analysed"


SIDES = {
    JobGroup.ONCE: "worker",
    JobGroup.GUARDED: "worker",
    JobGroup.SPLIT: "worker",
    JobGroup.REQUESTS: "requests",
    JobGroup.ANYWHERE: "any",
}


@dataclass(frozen=True)
class Step:
    name: str  # the function that is called, or the code at the end of a chain
    place: Place


@dataclass(frozen=True)
class Evidence:
    what: str  # `writes to the database`
    chain: tuple[Step, ...]  # the shortest, from a job or a route

    @property
    def end(self) -> Step:
        return self.chain[-1]


@dataclass(frozen=True)
class Memory:
    """A piece of state that a job and a request share only while they share a process."""

    name: str
    place: Place
    by_job: Evidence
    by_request: Evidence | None  # None for sockets, whose clients are the readers
    fills_itself: bool = False  # so requests lose only a warm cache without the job


@dataclass(frozen=True)
class GuardFound:
    evidence: Evidence
    limit: str


@dataclass(frozen=True)
class Placement:
    job: Job
    group: JobGroup
    reason: str
    writes_shared: bool | None = None
    feeds_requests: bool | None = None
    guard: GuardFound | None = None  # it stands before every shared write that was found
    partial_guards: tuple[GuardFound, ...] = ()  # each stands before some only
    writes: tuple[Evidence, ...] = ()
    feeds: tuple[Memory, ...] = ()
    needs: tuple[Memory, ...] = ()  # what it reads and only requests update
    unfollowed: tuple[Evidence, ...] = ()
    measures: tuple[Evidence, ...] = ()
    unseen_locks: tuple[Evidence, ...] = ()  # from packages, whose source is absent

    @property
    def side(self) -> str | None:
        return SIDES.get(self.group)
