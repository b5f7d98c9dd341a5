"""A line on stderr that counts long work, where a person is watching."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

REDRAW_SECONDS = 0.1


@contextmanager
def counting(
    in_words: Callable[[int], str], total: int | None = None, *, quiet_seconds: float = 0.7
) -> Iterator[Callable[[int], None]]:
    """Gives a function that adds to the count. The line appears once the wait is noticeable, and is erased after."""
    on_terminal = sys.stderr.isatty()
    done = 0
    next_draw = time.monotonic() + quiet_seconds
    bar: Progress | None = None

    def advance(amount: int) -> None:
        nonlocal done, next_draw, bar
        done += amount
        if not on_terminal or time.monotonic() < next_draw:
            return
        bar = bar or _start_bar(total)
        bar.update(bar.task_ids[0], description=in_words(done), completed=done, refresh=True)
        next_draw = time.monotonic() + REDRAW_SECONDS

    try:
        yield advance
    finally:
        if bar:
            bar.stop()


def _start_bar(total: int | None) -> "Progress":
    # Imported here, so that quick work never pays for rich.
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
    )
    bar.start()
    bar.add_task("", total=total)
    return bar
