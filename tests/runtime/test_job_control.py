"""`cronctl exec`, typed into an interactive shell on a real terminal."""

import fcntl
import os
import select
import shlex
import subprocess
import termios

import pytest

from tests.support.cli import COMMAND
from tests.support.databases import sql

ASK = """sh -c 'echo ask""ing; read -r word; echo "got $word"'"""


class Shell:
    def __init__(self, terminal):
        self.terminal, self.unread = terminal, ""

    def type(self, keys):
        os.write(self.terminal, keys.encode())

    def expect(self, text):
        while text not in self.unread:
            assert select.select([self.terminal], [], [], 90)[0], f"no {text!r} in {self.unread!r}"
            self.unread += os.read(self.terminal, 4096).decode()
        self.unread = self.unread.partition(text)[2]

    def expect_exit(self, code):
        self.expect("ready> ")
        self.type("echo code=$?\n")
        self.expect(f"code={code}\r\n")


@pytest.fixture
def shell(sqlite, environment, tmp_path):
    ours, theirs = os.openpty()
    settings = {"PS1": "ready> ", "TERM": "dumb", "CRONCTL_DATABASE_URL": sqlite.url}
    with subprocess.Popen(
        ["bash", "--norc", "--noediting", "-i", "-b"],
        env=environment | settings,
        cwd=tmp_path,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
    ):
        os.close(theirs)
        shell = Shell(ours)
        try:
            shell.expect("ready> ")
            yield shell
        finally:
            os.close(ours)


def line(command):
    return f"{shlex.join(COMMAND)} exec backup -- {command}"


ALONE, PIPED = line(ASK), line(ASK) + " | cat"
IN_A_SCRIPT = "sh -c " + shlex.quote(line(ASK) + "; exit $?")


@pytest.mark.parametrize("typed", [ALONE, PIPED, IN_A_SCRIPT], ids=["alone", "piped", "in a script"])
def test_the_command_reads_the_terminal_and_can_be_suspended(shell, typed):
    shell.type(typed.replace("echo ask", "read -r _; echo ask") + "\nfirst\n")
    shell.expect("asking")
    shell.type("\x1a")
    shell.expect("Stopped")
    shell.type("fg\nsesame\n")
    shell.expect("got sesame")
    shell.expect_exit(0)


def test_a_background_command_waits_for_the_terminal(shell):
    shell.type(ALONE + " &\n")
    shell.expect("Stopped")
    shell.type("fg\nsesame\n")
    shell.expect("got sesame")
    shell.expect_exit(0)


def test_ctrl_c_ends_the_command_and_the_script_around_it(shell, sqlite):
    stay = line("""sh -c 'echo stay""ing; exec sleep 600'""")
    for typed in (stay, "bash -c " + shlex.quote(f"{stay}; exit 9")):
        shell.type(typed + "\n")
        shell.expect("staying")
        shell.type("\x03")
        shell.expect_exit(130)
    assert sql(sqlite, "SELECT error FROM cronctl_run") == [("ChildProcessError: the command was ended by SIGINT",)] * 2
    assert not sql(sqlite, "SELECT name FROM cron_lease")


def test_a_pager_keeps_the_terminal_and_a_script_gets_it_back(shell):
    pager = """(read -r _; read -r key </dev/tty; echo "paged $key"; touch done)"""
    shell.type(line("sh -c 'echo; until [ -e done ]; do sleep 0.02; done'") + f" | {pager}\nq\n")
    shell.expect("paged q")
    shell.expect_exit(0)
    shell.type("sh -c " + shlex.quote(f'{ALONE}; read -r word; echo "then $word"') + "\none\ntwo\n")
    shell.expect("then two")
