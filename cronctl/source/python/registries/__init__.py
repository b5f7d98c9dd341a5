"""A project's own ways to declare jobs, other than by a decorator that is given a schedule."""

import re

from cronctl.source.search import holds

# The sign of a repeating timer. It stands here so that a tree without one never imports the evaluator.
ENDLESS_LOOP = re.compile(
    rb"while (?:True|1:|not |[\w.]*running|\w+ is None or )(?s:.{0,3000}?)(?:sleep|\.wait)\((?![\d.]+\))"
)
TIMER_WORDS = (b"Timer(", b"repeat_every", b"LoopingCall(", b"call_later(")


def may_hold_timer(source: bytes) -> bool:
    if holds(source, b"while ") and ENDLESS_LOOP.search(source):
        return True
    return any(holds(source, word) for word in TIMER_WORDS)
