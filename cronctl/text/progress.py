"""A line on stderr that counts long work, where a person is watching."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

QUIET_SECONDS = 0.7
REDRAW_SECONDS = 0.1


@contextmanager
def counting(in_words: Callable[[int], str]) -> Iterator[Callable[[int], None]]:
    """Gives a function that adds to the count. The line appears once the wait is noticeable, and is erased after."""
    on_terminal = sys.stderr.isatty()
    done, due, shown = 0, time.monotonic() + QUIET_SECONDS, ""

    def advance(amount: int) -> None:
        nonlocal done, due, shown
        done += amount
        if on_terminal and time.monotonic() >= due:
            due, shown = time.monotonic() + REDRAW_SECONDS, in_words(done)
            print(f"\r{shown}", end="", file=sys.stderr, flush=True)

    try:
        yield advance
    finally:
        if shown:
            print("\r" + " " * len(shown) + "\r", end="", file=sys.stderr, flush=True)
