"""One reading of a project: its files, the libraries that are known, and the evaluator's state."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from cronctl.source.python.lang.memo import Memo
from cronctl.source.python.lang.modules import SourceFiles

# The evaluator knows what these do, so an import of one is never followed into a vendored copy.
COMMON_PACKAGES = {
    *("dataclasses", "datetime", "enum", "functools", "os", "zoneinfo"),
    *("dateutil", "django", "pytz", "tzlocal"),
}


class KnownPackage(NamedTuple):
    """What a framework tells the evaluator about a package that it reads."""

    package: str  # as it is imported
    marker_file: str  # a file inside the package, by which a vendored copy is recognised
    kept_keywords: tuple[str, ...] = ()  # a constructor's keywords that the instance keeps as attributes
    pair_makers: tuple[str, ...] = ()  # the methods that return what they make, and then something else
    constants: Mapping[str, str] = {}  # by dotted name


NOTHING_KNOWN = KnownPackage("", "")


class OutOfSteps(Exception):
    """Gives up on the call that is being followed."""


@dataclass(eq=False)
class PythonProgram:
    files: SourceFiles
    libraries: dict[str, KnownPackage]  # by package
    evaluate: Callable[[Any], Any]  # evaluation.evaluate, which is built on everything that asks for a value
    assumes_defaults: bool = False  # as if no environment variable were set
    steps_left: int | None = None  # while a call of the project's own is being followed
    memo: Memo = field(default_factory=dict)

    def with_defaults(self) -> "PythonProgram":
        return replace(self, assumes_defaults=True, memo={})

    def contains(self, *words: str) -> bool:
        """Whether any searched file contains any of these."""
        return any(self.files.containing(word) for word in words)

    def known(self, dotted_name: str) -> KnownPackage:
        """What is known of a name's package, which is mostly nothing."""
        return self.libraries.get(dotted_name.partition(".")[0], NOTHING_KNOWN)

    def is_known_package(self, dotted_name: str) -> bool:
        package = dotted_name.partition(".")[0]
        return package in self.libraries or package in COMMON_PACKAGES

    def take_step(self) -> None:
        if self.steps_left is None:
            return
        self.steps_left -= 1
        if self.steps_left < 0:
            raise OutOfSteps
