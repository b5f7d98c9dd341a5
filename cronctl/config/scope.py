"""`scope:` in cronctl.yaml: what a team knows of the calls that `cronctl scope` cannot follow."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase


@dataclass(frozen=True)
class ScopeHints:
    """Each is `Class.method`, a function, a decorator or a call as it is written. `*` is any text."""

    writes: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    guards: tuple[str, ...] = ()

    @staticmethod
    def match(patterns: Sequence[str], names: Sequence[str]) -> bool:
        return any(fnmatchcase(name, pattern.removeprefix("@")) for pattern in patterns for name in names)
