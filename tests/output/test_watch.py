import json
import os
import pty
import subprocess

from tests.support.cli import COMMAND
from tests.support.databases import sql
from tests.support.operating import hold


def test_a_terminal_never_keeps_an_old_picture_and_is_restored(sqlite, environment, tmp_path):
    def read_until(text):
        seen = b""
        while text not in seen:
            seen += os.read(screen, 4096)
        return seen

    hold(sqlite, "Payouts::send", left=3000)
    screen, terminal = pty.openpty()
    command = [*COMMAND, "lease", "list", "--watch", "--db", sqlite.url]
    with subprocess.Popen(command, stdout=terminal, env=environment | {"COLUMNS": "500"}, cwd=tmp_path) as process:
        os.close(terminal)
        try:
            assert b"Payouts::send" in read_until(b"Ctrl-C")
            sql(sqlite, "DROP TABLE cron_lease")
            assert b"Payouts::send" not in read_until(b"has no table").rpartition(b"\x1b[H")[2]
        finally:
            process.terminate()
        read_until(b"\x1b[?1049l")
    os.close(screen)
    assert process.returncode == 0


def test_json_comes_as_one_object_a_line(sqlite, environment, tmp_path):
    command = [*COMMAND, "status", "--watch", "--format", "json", "--db", sqlite.url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment, cwd=tmp_path) as process:
        try:
            findings = json.loads(process.stdout.readline())["findings"]
            assert [finding["rule"] for finding in findings] == ["nothing-judged"]
        finally:
            process.terminate()
