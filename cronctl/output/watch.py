"""A view that is drawn again until the user interrupts it."""

import io
import signal
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from datetime import datetime

from rich.console import Console
from rich.live import Live
from rich.text import Text

from cronctl.errors import CronctlError
from cronctl.output.terminal import Styled, complain, say_wrapped

INTERVAL = 2
View = Callable[[], object]  # prints to stdout


class TerminalBuffer(io.StringIO):
    """Collects what a view prints, coloured and fitted as for the terminal."""

    def isatty(self) -> bool:
        return True


def watch(show: View, *, as_json: bool) -> None:
    """What is wrong from the start is an error. A later failure is shown in place of the view, and tried again."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    console = Console(file=sys.stdout)
    with suppress(KeyboardInterrupt):
        if as_json:
            _append(show, separator="")
        elif sys.stdout.isatty() and console.is_interactive:
            _redraw(show, console)
        else:
            _append(show, separator="\n")


def _append(show: View, separator: str) -> None:
    show()
    while True:
        print(end=separator, flush=True)
        time.sleep(INTERVAL)
        try:
            show()
        except CronctlError as error:
            complain("error", str(error))


def _redraw(show: View, console: Console) -> None:
    def show_or_explain() -> None:
        try:
            show()
        except CronctlError as error:
            say_wrapped(str(error).replace("\n", " "), label=Styled("error: ", "red"))

    lines = _capture(show)
    with Live(console=console, screen=True, auto_refresh=False, redirect_stdout=False, redirect_stderr=False) as live:
        while True:
            live.update(_screen(lines, console.height), refresh=True)
            time.sleep(INTERVAL)
            lines = _capture(show_or_explain)


def _capture(show: View) -> list[str]:
    with redirect_stdout(TerminalBuffer()) as buffer:
        show()
    return buffer.getvalue().splitlines()


def _screen(lines: list[str], height: int) -> Text:
    room = max(height - 2, 1)
    footer = f"{datetime.now().astimezone():%H:%M:%S}, every {INTERVAL} s. Ctrl-C ends it."
    if len(lines) > room:
        footer += f" {len(lines) - room} more lines do not fit."
    screen = Text.from_ansi("\n".join(lines[:room]), no_wrap=True, overflow="ellipsis")
    return screen.append(f"\n\n{footer}", style="dim")
