"""A project's own ways to declare jobs, other than by a decorator that is given a schedule."""

import re
from collections.abc import Iterator

from cronctl.source.search import holds

# The sign of a repeating timer. It stands here so that a tree without one never imports the evaluator.
ENDLESS_LOOP = re.compile(rb"while (?:True|1:|not |[\w.]*running|\w+ is None or )")
WAIT = re.compile(rb"(?:sleep\w*|\.wait)\(")
TIMER_WORDS = (b"Timer(", b"repeat_every", b"LoopingCall(", b"call_later(")


def may_hold_timer(source: bytes) -> bool:
    if holds(source, b"while ") and any(WAIT.search(body) for body in _endless_loops(source)):
        return True
    return any(holds(source, word) for word in TIMER_WORDS)


def _endless_loops(source: bytes) -> Iterator[bytes]:
    """The text of each, as far as the next statement that is indented no further."""
    for loop in ENDLESS_LOOP.finditer(source):
        indent = loop.start() - source.rfind(b"\n", 0, loop.start()) - 1
        end = re.compile(rb"\n[ \t]{0,%d}(?:[a-z_]\w*[ .(:]|@)" % indent).search(source, loop.end())
        yield source[loop.start() : end.start() if end else None]
