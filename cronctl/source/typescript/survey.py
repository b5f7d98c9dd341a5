"""The one pass over every file's bytes, which decides what is worth parsing."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from cronctl.source.search import holds
from cronctl.source.spec import trigger_words
from cronctl.source.typescript.nest.applications import boots
from cronctl.source.typescript.sites import Library

DECORATOR = re.compile(rb"@([\w$.]++)(?=[(<\s])")
JOB_LIKE = re.compile(rb"(?i)cron|schedul|interval|periodic|recurr|repeat|every|^(?:\w+\.)?timeout$")  # @AppCron
NEVER_BOOT = {b"Injectable", b"Controller", b"Entity"}


class Survey:
    def __init__(self, libraries: Sequence[Library], declared_decorators: Iterable[str]) -> None:
        self._libraries = libraries
        self._trigger_words = trigger_words(libraries)
        self._declared = {name.encode() for name in declared_decorators}
        self.may_call: defaultdict[str, list[str]] = defaultdict(list)  # files, by a library's title
        self.decorated: defaultdict[bytes, list[str]] = defaultdict(list)  # files, by a decorator's name
        self.job_like: set[bytes] = set()  # the decorators whose name suggests a job
        self.wiring: list[str] = []  # the files that declare a Nest module or boot an application

    def note(self, path: str, data: bytes) -> bool:
        """Records what a file may hold, and says whether it will surely be parsed."""
        decorators = set(DECORATOR.findall(data))
        for name in decorators:
            if name not in self.decorated and (name in self._declared or JOB_LIKE.search(name)):
                self.job_like.add(name)
            self.decorated[name].append(path)
        is_needed = not decorators.isdisjoint(self.job_like)

        if b"Module" in decorators or (decorators.isdisjoint(NEVER_BOOT) and boots(data)):
            self.wiring.append(path)
            is_needed = True

        words = {word for word in self._trigger_words if holds(data, word)}
        if words:
            for library in self._libraries:
                may_match = any(word in own for word in words for own in library.trigger_words)
                if may_match and any(pattern.search(data) for pattern in library.patterns):
                    self.may_call[library.title].append(path)
                    is_needed = True
        return is_needed
