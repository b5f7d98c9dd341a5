"""A view that is drawn again until the user interrupts it."""

import io
import shutil
import signal
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from datetime import datetime

from cronctl.errors import CronctlError
from cronctl.output.prose import say_wrapped
from cronctl.output.terminal import Styled, complain, line

INTERVAL = 2
# The alternate screen, without a cursor, and without wrapping, so that one line is one row.
ENTER, LEAVE = "\x1b[?1049h\x1b[?25l\x1b[?7l", "\x1b[?7h\x1b[?25h\x1b[?1049l"


class Frame(io.StringIO):
    """Collects what a view prints, coloured and fitted as for the terminal."""

    def isatty(self) -> bool:
        return True


def watch(show: Callable[[], object], *, as_json: bool) -> None:
    """What is wrong from the start is an error. A later failure is shown in place of the view, and tried again."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        if sys.stdout.isatty() and not as_json:
            _redraw(show)
        else:
            _append(show, separator="" if as_json else "\n")


def _append(show: Callable[[], object], separator: str) -> None:
    show()
    while True:
        print(end=separator, flush=True)
        time.sleep(INTERVAL)
        try:
            show()
        except CronctlError as error:
            complain("error", str(error))


def _redraw(show: Callable[[], object]) -> None:
    with redirect_stdout(frame := Frame()):
        show()
    print(end=ENTER)
    try:
        while True:
            _draw(frame.getvalue().splitlines())
            time.sleep(INTERVAL)
            with redirect_stdout(frame := Frame()):
                try:
                    show()
                except CronctlError as error:
                    say_wrapped(str(error).replace("\n", " "), label=Styled("error: ", "red"))
    finally:
        print(end=LEAVE, flush=True)


def _draw(lines: list[str]) -> None:
    room = max(shutil.get_terminal_size().lines - 2, 1)
    cut = f" {len(lines) - room} more lines do not fit." if len(lines) > room else ""
    footer = f"{datetime.now().astimezone():%H:%M:%S}, every {INTERVAL} s. Ctrl-C ends it.{cut}"
    shown = [*lines[:room], "", line(Styled(footer, "dim"))]
    print("\x1b[H" + "\n".join(f"\x1b[2K{text}" for text in shown) + "\x1b[J", end="", flush=True)
