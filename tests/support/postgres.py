"""Throwaway PostgreSQL and PgBouncer servers on loopback, from the machine's own binaries."""

import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg

PASSWORD = "s3cret-of-the-tests"


def find_program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name), reverse=True)
    return shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, debian), "/usr/sbin"]))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    """A child process with a folder of its own. Neither server agrees to run as root."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="cronctl-test-"))
        self.port = free_port()
        self.process = None
        self.as_user = {"cwd": self.folder}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self.as_user |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def url(self, database="postgres", user="postgres"):
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def start(self):
        log = self.folder / "log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(self.command(), stdout=output, stderr=output, **self.as_user)
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                return psycopg.connect(self.url()).close()
            except psycopg.OperationalError:
                time.sleep(0.05)
        raise RuntimeError(f"The server did not start:\n{log.read_text()}")

    def stop(self):
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait()

    def restart(self):
        self.stop()
        self.start()

    def __enter__(self):
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.folder)


class PostgresServer(Server):
    """Every user's password is PASSWORD. Keyword arguments are server settings."""

    stop_signal = signal.SIGINT

    def __init__(self, **settings):
        super().__init__()
        self.settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", "fsync": "off"} | settings
        self.numbers = itertools.count()

    def prepare(self):
        (self.folder / "password").write_text(PASSWORD)
        (self.folder / "password").chmod(0o644)
        options = ["--username=postgres", "--pwfile=password", "--auth=md5", "--encoding=UTF8", "--no-locale"]
        subprocess.run(
            [find_program("initdb"), *options, "--no-sync", "data"], check=True, capture_output=True, **self.as_user
        )

    def command(self):
        settings = [f"--{name}={value}" for name, value in self.settings.items()]
        return [find_program("postgres"), "-D", "data", "-p", str(self.port), *settings]

    def execute(self, statement):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statement)

    def create_database(self, template="template1"):
        name = f"test_{next(self.numbers)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)

    def drop_database(self, url):
        self.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


class PgBouncer(Server):
    """In transaction mode, in front of the server at `url`, for that URL's user."""

    stop_signal = signal.SIGTERM

    def __init__(self, url, pool_size=2):
        super().__init__()
        self.target, self.pool_size = psycopg.conninfo.conninfo_to_dict(url), pool_size

    def url(self):
        return super().url(self.target["dbname"], self.target["user"])

    def prepare(self):
        files = {
            "users": f'"{self.target["user"]}" "{PASSWORD}"\n',
            "pgbouncer.ini": (
                f"[databases]\n* = host=127.0.0.1 port={self.target['port']}\n"
                f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
                f"auth_type = md5\nauth_file = users\npool_mode = transaction\ndefault_pool_size = {self.pool_size}\n"
            ),
        }
        for name, text in files.items():
            (self.folder / name).write_text(text)
            (self.folder / name).chmod(0o644)

    def command(self):
        return [find_program("pgbouncer"), "pgbouncer.ini"]
