"""Who gets an event of Nest's emitter, or a message on its CQRS buses."""

import re
from collections import defaultdict
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from cronctl.effects.classes import Class
from cronctl.effects.values import ClassInstance, Function, Text, Value
from cronctl.source.search import paths_holding, paths_matching

# `this.events.on(...)`, beside the `@OnEvent` methods
PLAIN_LISTENER = re.compile(rb"\b(\w+): EventEmitter2\b.*\b\1\.(?:on|once|onAny|addListener)\(", re.DOTALL)


class Receivers(NamedTuple):
    handlers: list[Function]
    why_incomplete: str | None = None


class Listeners:
    def __init__(self, sources: dict[str, bytes]) -> None:
        self._sources = sources
        self.by_event: defaultdict[str, list[Function]] = defaultdict(list)  # by a name or a pattern
        self.by_message: defaultdict[Class, list[Function]] = defaultdict(list)

    def of_event(self, event: Value) -> Receivers:
        if type(event) is not Text or "${" in event.text:
            return Receivers([], "the event's name is computed")
        patterns = [pattern for pattern in self.by_event if fnmatchcase(event.text, pattern)]
        handlers = [handler for pattern in patterns for handler in self.by_event[pattern]]
        if not handlers:
            return Receivers([], "no @OnEvent for it was found")
        if self._has_plain_listeners:
            return Receivers(handlers, "a listener that is added with on() may get it too")
        return Receivers(handlers)

    def of_message(self, message: Value, *, is_event: bool) -> Receivers:
        if type(message) is not ClassInstance or not self.by_message[message.cls]:
            return Receivers([], "its handler was not found")
        if is_event and message.cls.name.encode() in self._sagas:
            return Receivers(self.by_message[message.cls], "a saga may turn it into a command")
        return Receivers(self.by_message[message.cls])

    @cached_property
    def _has_plain_listeners(self) -> bool:
        return bool(paths_matching(self._sources, b"EventEmitter2", PLAIN_LISTENER))

    @cached_property
    def _sagas(self) -> bytes:
        return b"".join(self._sources[path] for path in paths_holding(self._sources, b"@Saga"))
