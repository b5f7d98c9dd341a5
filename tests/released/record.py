"""Has a release of cronctl write the files of its folder here, by using it on the application in `shop`.

    python -m tests.released.record tests/released/0.1.0 VENV_OF_0.1.0/bin/cronctl

Only the name of the machine, the scratch folder and the server's port are replaced. A release is recorded once.
"""

import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from cronctl.db.database import Database
from tests.support.databases import sql
from tests.support.postgres import PostgresServer, find_program

READS = [
    "switch list",
    "lease list",
    "history --limit 0",
    "history report",
    "audit --limit 0",
    "lifecycle status",
    "show pay_out",
    "status",
]
APPLICATION_TABLES = [
    "CREATE TABLE organizations (id integer PRIMARY KEY, timezone text, billing_day date, reminder_day date)",
    "INSERT INTO organizations (id, timezone) VALUES (1, 'Asia/Jerusalem'), (2, 'Pacific/Auckland')",
    "CREATE TABLE subscriptions (id integer PRIMARY KEY, stage text)",
    "INSERT INTO subscriptions VALUES (1207, 'last_day')",
    "CREATE TABLE outbox (organization integer, day text)",
]
OWN_LIST = ["CREATE TABLE setting (key text PRIMARY KEY, value text)"]


class Release:
    def __init__(self, command, folder, url, tables):
        self.command, self.folder = command, folder
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "TZ": "UTC", "DATABASE_URL": url}
        self.environment |= {"CRONCTL_ACTOR": "ops@bastion", "CRONS_ENABLED": "true", "CRON_ROLE": "all"}
        with closing(Database(url, create=True)) as database:
            for statement in tables:
                sql(database, statement)

    def start(self, line, *more):
        command = [self.command, *line.split(), *more]
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, stdout=subprocess.PIPE, text=True)

    def run(self, line, *more, code=0):
        process = self.start(line, *more)
        output = process.communicate()[0]
        assert code in (process.returncode, None), line
        return output

    def change(self, line, reason):
        self.run(line, "--yes", "--reason", reason)

    def wait_for_lease(self, name):
        while f'"{name}"' not in self.run("lease list --format json"):
            time.sleep(0.1)


def use(release):
    """Returns what each read command printed at the end."""
    release.run("db upgrade --yes")
    for name in ("report", "export", "mail", "bill", "remind"):
        release.run("run --once", name, code=None)
    release.run("exec backup --flag Backups --timeout 2h -- true")
    release.run("exec backup --flag Backups --timeout 2h -- false", code=1)
    release.change("lifecycle replay bill --org 2 --from -1", "fixed rounding")
    release.change("lifecycle replay --org 1", "a failed import was repaired")
    release.change("lifecycle resend 1207 --stage last_day", "the email bounced")
    release.change("switch disable Mail", "testing")
    release.change("switch enable Mail", "tested")
    release.change("switch disable Reports --review-in 2h", "Zürich's bank is down")
    release.change("switch disable --job backup", "the disk is full")
    stopped = release.start("run")
    release.wait_for_lease("pay_out")
    stopped.terminate()
    stopped.communicate()
    leases = {lease["name"]: lease for lease in json.loads(release.run("lease list --format json"))["leases"]}
    release.change(f"lease release pay_out --force --owner {leases['pay_out']['owner']}", "its machine is gone")
    killed = release.start("run")
    release.wait_for_lease("pay_out")
    killed.kill()
    killed.communicate()
    return {line: json.loads(release.run(line, "--format", "json", code=None)) for line in READS}


def dump_postgres(url):
    command = [find_program("pg_dump"), "--inserts", "--no-owner", "--no-privileges", url]
    dump = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return re.sub(r"(?m)^(?:--|SET |\\|SELECT pg_catalog.set_config|$).*\n", "", dump)  # comments and psql's settings


def dump_sqlite(file):
    with closing(sqlite3.connect(file)) as connection:
        return "".join(f"{line}\n" for line in connection.iterdump() if line not in ("BEGIN TRANSACTION;", "COMMIT;"))


def record(target, command, scratch, server):
    def save(name, text):
        text = text.replace(str(scratch), "/srv").replace(f"127.0.0.1:{server.port}", "db:5432")
        (target / name).write_text(re.sub(rf"\b{re.escape(socket.gethostname())}\b", "worker-1", text))

    shop = shutil.copytree(target / "shop", scratch / "shop")
    for engine, url in {"sqlite": f"sqlite:///{scratch}/shop.db", "postgres": server.create_database()}.items():
        release = Release(command, shop, url, APPLICATION_TABLES)
        answers = [f"{json.dumps(line)}: {json.dumps(answer)}" for line, answer in use(release).items()]
        save(f"{engine}.json", "{\n" + ",\n".join(answers) + "\n}\n")
        save(f"{engine}.sql", dump_postgres(url) if engine == "postgres" else dump_sqlite(scratch / "shop.db"))
    release.run("inventory --write")
    save("shop/jobs.md", (shop / "jobs.md").read_text())

    # An application with a scheduler of its own, and none of cronctl's tables: its records go to the local file.
    own = scratch / "own"
    own.mkdir()
    shutil.copy(target / "own-list.yaml", own / "cronctl.yaml")
    for url in (f"sqlite:///{scratch}/own.db", server.create_database()):
        release = Release(command, own, url, OWN_LIST)
        release.change(f"switch disable PAY_IN --review-in 2h --inventory {target}/inventory.json", "paying twice")
    save("audit.jsonl", (own / ".local/state/cronctl/audit.jsonl").read_text())

    (shop / "cronctl.yaml").unlink()
    release = Release(command, shop, url, [])
    release.run("init")
    save("init.yaml", (shop / "cronctl.yaml").read_text())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, PostgresServer() as postgres:
        record(Path(sys.argv[1]).resolve(), sys.argv[2], Path(folder).resolve(), postgres)
