"""Whether a deployment is being piped in, where no file is named.

An open stdin proves nothing: CI runners, git hooks and `while read` loops leave one behind.
"""

import os
import select
import sys
from io import BufferedReader
from typing import BinaryIO, cast

from cronctl.errors import CronctlError

WAIT_SECONDS = 3


def standard_input() -> BinaryIO:
    if not sys.stdin:
        raise CronctlError("Nothing to check: stdin is closed.")
    return sys.stdin.buffer


def may_bring_input() -> bool:
    """Neither waits nor takes anything from it."""
    if not sys.stdin or sys.stdin.isatty():
        return False
    if sys.stdin.seekable():
        return os.fstat(0).st_size > 0
    watched = select.poll()
    watched.register(0, select.POLLIN)
    # A pipe that is open and still empty has no events. One that was closed empty has only a hang-up.
    return all(events & select.POLLIN for _, events in watched.poll(0))


def brings_input() -> bool:
    """Waits briefly, for a renderer that is slower to start than cronctl."""
    if not may_bring_input():
        return False
    readable, _, _ = select.select([0], [], [], WAIT_SECONDS)
    if not readable:
        return False
    return bool(cast(BufferedReader, sys.stdin.buffer).peek(1))
