"""While a job's transaction has SQLite's write lock, nobody can renew a lease, and nobody can take one.

So the leases of its process stay trusted, and its commit extends them. A rollback cannot.
"""

from math import inf


class WriteLock:
    """One process's view of it. Times are monotonic."""

    def __init__(self) -> None:
        self._holder: object = None
        self.taken_at = inf
        self._extended = (inf, -inf)  # a lease that was trusted at the first time can be until the second

    def trust_ends(self, trusted_until: float) -> float:
        """For a lease whose last renewal lets it be trusted until then."""
        is_held, taken_at = self._holder is not None, self.taken_at  # first, since a commit extends and then releases
        live_at, extended_to = self._extended
        if trusted_until > live_at:
            trusted_until = max(trusted_until, extended_to)
        if is_held and trusted_until > taken_at:
            return inf
        return trusted_until

    def take(self, holder: object, now: float) -> None:
        self.taken_at = now
        self._holder = holder

    def is_held_by(self, holder: object) -> bool:
        return self._holder is holder

    def note_extension(self, trusted_until: float) -> None:
        live_at, extended_to = self._extended
        if extended_to <= self.taken_at:  # otherwise this carries the last extension on, with no renewal between
            live_at = self.taken_at
        self._extended = (live_at, trusted_until)

    def release(self, holder: object) -> None:
        if self._holder is holder:
            self._holder = None
