"""Room for a walk that nests thousands of frames deep."""

import sys
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
RECURSION_LIMIT = 20_000  # calls nest 40 deep, and each has its own nested expressions
FRAME_SLOTS = 2**17  # a megabyte, so that CPython maps a block of two


def call_deeply(work: Callable[[], T]) -> T:
    """CPython maps and unmaps a block of frames each time that the stack crosses 16 kB, which a walk does all the time.

    One outsize frame makes it map a block that is large enough for all the frames above it.
    """

    def outsize_frame() -> T:
        return work()

    outsize_frame.__code__ = outsize_frame.__code__.replace(co_stacksize=FRAME_SLOTS)
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, RECURSION_LIMIT))
    try:
        return outsize_frame()
    finally:
        sys.setrecursionlimit(limit)
