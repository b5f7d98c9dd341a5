"""The processes of `cronctl exec`: the command's, and a guard that ends it if cronctl cannot.

Both are forked before cronctl has a thread or a connection, and wait on a pipe. So the command inherits only what
cronctl was given, and its group, its guard and its terminal are in place before its first instruction.
"""

import ctypes
import errno
import json
import os
import select
import signal
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from cronctl.runtime.exec.strays import MARK, Strays

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
KILL_ROUNDS = 10  # a process may fork between being found and being killed
DISMISSED = b"dismissed".ljust(32)  # as long as every message to the guard


class Child:
    """A process that leads a group of its own, and becomes the command when it is told to."""

    def __init__(self, command: Sequence[str]) -> None:
        self.program, self.created = command[0], time.monotonic()
        self.status: int | None = None  # its exit code, or minus the signal that ended it
        _prctl(PR_SET_CHILD_SUBREAPER, 1)  # orphans come to us, since an unreaped one counts as a member of the group
        self._strays = Strays()
        self._failure, failure = os.pipe()
        self.pid, self._go = _fork(partial(_become_command, command, os.getpid(), failure))
        os.close(failure)
        os.setpgid(self.pid, self.pid)
        self._guard, self._deadlines = _fork(partial(_guard, self.pid, self._strays))
        self._strays.spared.add(self._guard)
        os.setpgid(self._guard, self._guard)  # out of reach of a signal to either group
        os.set_blocking(self._deadlines, False)

    def start(self, variables: Mapping[str, str]) -> None:
        """Raises OSError if the program cannot be run."""
        os.write(self._go, json.dumps({**variables, MARK: self._strays.mark}).encode() + b"\n")
        number = os.read(self._failure, 16)  # a successful exec closes the pipe
        if number:
            raise OSError(int(number), os.strerror(int(number)))

    def kill_at(self, deadline: float) -> None:
        """On the monotonic clock. It holds even if cronctl is frozen then."""
        with suppress(OSError):
            os.write(self._deadlines, b"%32.3f" % deadline)

    def signal_group(self, number: int) -> bool:
        """Whether the group has any member left."""
        try:
            with suppress(PermissionError):  # it has become another user
                os.killpg(self.pid, number)
        except ProcessLookupError:
            return False
        return True

    def signal_strays(self, number: int) -> bool:
        """Whether it has any process outside its group."""
        return self._strays.signal(number, outside=self.pid)

    def kill(self) -> None:
        self.signal_group(signal.SIGKILL)
        self.signal_strays(signal.SIGKILL)

    def reap(self) -> int | None:
        """Collects whatever has ended. Returns the signal that has just suspended the command, if one has."""
        suspended_by = None
        with suppress(ChildProcessError):
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG | os.WUNTRACED)
                if not pid:
                    break
                if pid == self.pid and os.WIFSTOPPED(status):
                    suspended_by = os.WSTOPSIG(status)
                elif pid == self.pid:
                    self.status = os.waitstatus_to_exitcode(status)
        return suspended_by

    def close(self) -> None:
        """What a finished command left in the background is spared. One that has not finished is killed."""
        if self.status is None:
            self.kill()
            with suppress(ChildProcessError):
                os.waitpid(self.pid, 0)
        with suppress(BrokenPipeError, ChildProcessError):
            os.set_blocking(self._deadlines, True)
            os.write(self._deadlines, DISMISSED)
            os.waitpid(self._guard, 0)


def _fork(work: Callable[[int], None]) -> tuple[int, int]:
    """Returns the new process's id, and a pipe to it. `work` is given the other end."""
    theirs, ours = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            os.close(ours)
            work(theirs)
        finally:
            os._exit(127)
    os.close(theirs)
    return pid, ours


def _become_command(command: Sequence[str], parent: int, failure: int, go: int) -> None:
    _prctl(PR_SET_PDEATHSIG, signal.SIGKILL)  # for when the guard is killed along with cronctl
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and a program would inherit that
        signal.signal(number, signal.SIG_DFL)
    environment = _inherited_environment()
    with open(go, "rb") as pipe:
        variables = json.loads(pipe.readline())
    if os.getppid() == parent:
        environment |= {os.fsencode(name): value.encode() for name, value in variables.items()}
        try:
            _execute(list(command), environment)
        except OSError as error:
            os.write(failure, b"%d" % (error.errno or 0))


def _execute(command: list[str], environment: dict[bytes, bytes]) -> None:
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
        # A script without `#!`, which cron's shell would have run.
        os.execve("/bin/sh", ["sh", "-c", 'exec "$0" "$@"', *command], environment)


def _inherited_environment() -> dict[bytes, bytes]:
    """Under cron's C locale Python adds an LC_CTYPE to its own, which would change how the command reads text."""
    environment = dict(os.environb)
    with suppress(OSError):
        if b"\0LC_CTYPE=" not in b"\0" + Path("/proc/self/environ").read_bytes():
            environment.pop(b"LC_CTYPE", None)
    return environment


def _guard(group: int, strays: Strays, deadlines: int) -> None:
    """Kills them all when the pipe closes, as it does however cronctl dies, or when the latest deadline passes."""
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_IGN)
    os.closerange(0, deadlines)
    timeout = None
    while True:
        readable, _, _ = select.select([deadlines], [], [], timeout)
        if not readable:  # the deadline has passed
            break
        message = os.read(deadlines, len(DISMISSED))
        if not message:  # cronctl has died
            break
        if message == DISMISSED:
            return
        timeout = max(float(message) - time.monotonic(), 0)
    with suppress(OSError):
        os.killpg(group, signal.SIGKILL)
    strays.spared.add(os.getpid())
    for _ in range(KILL_ROUNDS):
        if not strays.signal(signal.SIGKILL, outside=group, by_mark=True):
            break


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value))
