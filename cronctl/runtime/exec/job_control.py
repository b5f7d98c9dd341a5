"""Lending the terminal to the command's process group, so that it reads, is interrupted and is suspended as usual."""

import os
import signal
from contextlib import suppress

WANTS_TERMINAL = (signal.SIGTTIN, signal.SIGTTOU)


class Terminal:
    """The controlling terminal. Under cron there is none, and nothing is lent."""

    def __init__(self, group: int) -> None:
        self._group = group
        self._descriptor: int | None = None
        with suppress(OSError):
            self._descriptor = os.open(os.ctermid(), os.O_RDWR | os.O_NOCTTY)
        # A script or the rest of a pipeline shares cronctl's group, and keeps the terminal until the command needs it.
        self._is_wanted = os.getpgrp() == os.getpid() and os.isatty(0) and os.isatty(1)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # or taking it back would suspend cronctl

    def lend(self) -> bool:
        return self._is_wanted and self._hand_over(os.getpgrp(), self._group)

    def take_back(self) -> bool:
        return self._hand_over(self._group, os.getpgrp())

    def follow_suspension(self, number: int) -> bool:
        """Suspends cronctl with the command, for the shell to see. Returns once the command should go on, or False."""
        if number in WANTS_TERMINAL:
            self._is_wanted = True
            if self.lend():
                return True
        elif not self.take_back() and number == signal.SIGSTOP:
            return False  # aimed at the command alone, by somebody who will continue it
        handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        if self._descriptor is None:
            os.kill(os.getpid(), signal.SIGTSTP)
        else:
            os.killpg(os.getpgrp(), signal.SIGTSTP)  # as Ctrl-Z would
        signal.signal(signal.SIGTSTP, handler)
        self.lend()
        return True

    def _hand_over(self, holder: int, to: int) -> bool:
        with suppress(OSError):  # it has hung up
            if self._descriptor is not None and os.tcgetpgrp(self._descriptor) == holder:
                os.tcsetpgrp(self._descriptor, to)
                return True
        return False
