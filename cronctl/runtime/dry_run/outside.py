"""No request, mail or child process leaves a dry run."""

import socket
import ssl
import sys
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import wraps
from logging.handlers import SocketHandler, SysLogHandler
from multiprocessing.process import BaseProcess
from threading import Thread
from typing import Any
from weakref import WeakSet

from cronctl.runtime.dry_run.watch import current, pass_on_hold, refusal

CHILD_EVENTS = {"subprocess.Popen", "os.system", "os.exec", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn"}
SOCKET_EVENTS = {"socket.connect", "socket.sendto", "socket.sendmsg"}

# Set by a driver that speaks through Python's sockets, and whose statements are checked one by one.
connecting_to_database = ContextVar("connecting_to_database", default=False)
_is_logging = ContextVar("is_logging", default=False)
_database_sockets: WeakSet[socket.socket] = WeakSet()


def install() -> None:
    sys.addaudithook(_on_audit_event)
    # Python has no audit event for these: a send on a connection that was kept alive, and a spawned process.
    _check_before(socket.socket, "send", _check_socket)
    _check_before(socket.socket, "sendall", _check_socket)
    _check_before(ssl.SSLSocket, "send", _check_socket)
    _check_before(BaseProcess, "start", _check_child)
    _check_before(Thread, "start", pass_on_hold)
    _let_log(SysLogHandler)
    _let_log(SocketHandler)


def _let_log(handler: Any) -> None:
    """A line for syslog or a log collector is no more of a change than one for a file."""
    emit = handler.emit

    @wraps(emit)
    def emit_freely(self: object, record: object) -> None:
        token = _is_logging.set(True)
        try:
            emit(self, record)
        finally:
            _is_logging.reset(token)

    handler.emit = emit_freely


def _check_before(owner: type, name: str, check: Callable[[Any], None]) -> None:
    method = getattr(owner, name)

    @wraps(method)
    def checked(self: object, *args: Any, **kwargs: Any) -> Any:
        check(self)
        return method(self, *args, **kwargs)

    setattr(owner, name, checked)


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event in CHILD_EVENTS:
        _check_child()
    elif event == "socket.connect" and connecting_to_database.get():
        _database_sockets.add(arguments[0])
    elif event in SOCKET_EVENTS:
        _check_socket(*arguments)


def _check_child(process: object = None) -> None:
    if current():
        raise refusal("a child process")


def _check_socket(sock: socket.socket, address: Any = None) -> None:
    watch = current()
    if not watch or watch.allow_network or _is_logging.get() or sock in _database_sockets:
        return
    with suppress(OSError):
        address = address or sock.getpeername()
    if isinstance(address, tuple):
        address = f"{address[0]}:{address[1]}"
    if address:  # a socketpair has none: it is how an event loop wakes itself
        raise refusal(f"a request or mail to {address}")
