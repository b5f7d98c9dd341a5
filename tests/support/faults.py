"""A seeded run of faults against real worker processes and a real PostgreSQL, and what it let through."""

import os
import random
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psycopg

from cronctl.audit import Audit
from cronctl.backends.registry import open_stores
from cronctl.config import load_config
from cronctl.db.database import Database
from cronctl.db.failures import DatabaseError
from cronctl.db.history import read_history
from cronctl.db.schema import upgrade
from cronctl.errors import Refused
from cronctl.history import RunFilter
from cronctl.operate.runs import plan_cancel, plan_trigger
from cronctl.operate.status import read_status
from tests.support.cli import COMMAND
from tests.support.fault_checks import CATCH_UP, Evidence, Line, StatusSample
from tests.support.proxy import Proxy

PROGRAM = str(Path(__file__).with_name("fault_worker.py"))
# After these a healthy worker is left, so the jobs are back within one lease and one tick.
TIMED_FAULTS = [
    "kill",
    "freeze",
    "terminate",
    "restart",
    "crash",
    "cut",
    "stall",
    "lose_answer",
    "step_clocks",
    "release",
]
FAULTS = [*TIMED_FAULTS, "deploy", "roll_back", "outage", "trigger", "cancel", "switch"]
CLOCKS = [(3600, 1.01), (-0.2, 0.99), (0.2, 1.0)]  # each worker's skew, and the rate of its monotonic clock

# The database itself notes, as each write commits, whether its run still had the job's lease.
LEDGER = """
CREATE TABLE ledger (id serial, job text, fence bigint, fenced boolean);
CREATE TABLE stale (LIKE ledger);
CREATE FUNCTION judge() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF NOT EXISTS (SELECT FROM cronctl_job JOIN cron_lease USING (name) WHERE name = NEW.job AND fence = NEW.fence) THEN
        INSERT INTO stale SELECT NEW.*;
    END IF;
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER judge AFTER INSERT ON ledger INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION judge();
"""


@dataclass
class Findings:
    evidence: Evidence = field(repr=False)
    fenced_writes: int
    stale_fenced_writes: int
    stale_plain_writes: int
    deadlocks: int
    bugs_logged: int
    recoveries: list[tuple[str, float]] = field(repr=False)  # from each fault to the last job's next tick that ran


class Worker:
    def __init__(self, run, skew, rate):
        self.run, self.proxy = run, Proxy(run.server.port)
        self.environment = {"CRON_ROLE": "worker", "JOBS": str(run.jobs), "SKEW": str(skew), "RATE": str(rate)}
        self.environment["ORM"] = "yes" if run.orm else ""
        self.start()

    def start(self):
        command = [sys.executable, PROGRAM, "run", "__main__", "--db", self.proxy.url(self.run.url)]
        with (self.run.folder / "log").open("ab") as log:
            environment = {"PATH": os.environ["PATH"]} | self.environment | {"RELEASE": str(self.run.deployed)}
            self.process = subprocess.Popen(command, cwd=self.run.folder, env=environment, stderr=log)

    def close(self):
        self.process.kill()
        self.process.wait()
        self.proxy.close()


class FaultRun:
    """Each fault returns the moment from which the jobs are expected back within one lease and one tick."""

    def __init__(self, server, folder, *, seed, jobs, ttl, orm=False):
        self.orm = orm
        self.server, self.folder, self.random, self.jobs, self.ttl = server, folder, random.Random(seed), jobs, ttl
        self.url = server.create_database()
        with closing(Database(self.url)) as database:
            upgrade(database)
        self.connection = psycopg.connect(self.url, autocommit=True)
        self.sql(LEDGER)
        (folder / "cronctl.yaml").write_text(
            f"lease: {{ttl: {ttl}, renew: {ttl / 3}}}\nscheduler: {{grace: 0.5, catch_up: {CATCH_UP}}}\n"
        )
        (folder / "journal").touch()
        self.reader, self.unread, self.lines, self.recoveries = (folder / "journal").open(), "", [], []
        self.database, self.config = Database(self.url), load_config(folder)
        self.deployed, self.deploys, self.triggers = 0, 0, 0
        self.samples, self.ended = [], threading.Event()
        self.watcher = threading.Thread(target=self.watch_status)
        self.watcher.start()
        self.workers = [Worker(self, skew, rate) for skew, rate in CLOCKS]

    def close(self):
        self.ended.set()
        self.watcher.join()
        for worker in self.workers:
            worker.close()
        self.reader.close()
        self.connection.close()
        self.database.close()

    def watch_status(self):
        while not self.ended.wait(1):
            with suppress(DatabaseError), open_stores(self.database, self.config) as stores:
                status = read_status(stores, None)
                errors = {(each.rule, each.subject) for each in status.findings if each.severity == "error"}
                self.samples.append(StatusSample(status.at.timestamp(), errors))

    def inflict_all(self, faults=FAULTS):
        """One of each fault, in a seeded order."""
        for fault in self.random.sample(faults, len(faults)):
            victim = self.wait_for(self.victim)
            time.sleep(self.random.uniform(0, 0.3))
            since = getattr(self, fault)(victim)
            self.recoveries.append((fault, self.wait_for(lambda since=since: self.recovery(since))))

    def kill(self, victim):
        victim.process.kill()
        return self.replace(victim)

    def terminate(self, victim):
        victim.process.terminate()
        return self.replace(victim)

    def replace(self, victim):
        victim.process.wait()
        victim.start()
        return time.time()

    def freeze(self, victim):
        victim.process.send_signal(signal.SIGSTOP)
        since = time.time()
        self.wait_for(lambda: self.recovery(since))
        victim.process.send_signal(signal.SIGCONT)
        return since

    def restart(self, victim):
        self.connection.close()
        self.server.restart()
        return time.time()

    def crash(self, victim):
        self.connection.close()
        self.server.process.send_signal(signal.SIGQUIT)
        self.server.process.wait()
        self.server.start()
        return time.time()

    def cut(self, victim):
        victim.proxy.silent, since = True, time.time()
        self.wait_for(lambda: self.recovery(since))
        victim.proxy.reset()
        victim.proxy.silent = False
        return since

    def stall(self, victim):
        """What was sent arrives after all, when its lease has passed on."""
        victim.proxy.flowing.clear()
        since = time.time()
        self.wait_for(lambda: self.recovery(since))
        victim.proxy.flowing.set()
        return since

    def deploy(self, victim):
        self.deployed, self.deploys = 1 - self.deployed, self.deploys + 1
        for worker in self.workers:
            self.terminate(worker)
            self.wait_for(lambda worker=worker: self.has_booted(worker))
        return time.time()

    def roll_back(self, victim):
        """The other release boots, runs for a moment and is killed."""
        self.deployed = 1 - self.deployed
        with closing(Worker(self, 0, 1)) as failed:
            self.deployed = 1 - self.deployed
            self.wait_for(lambda: self.has_booted(failed))
            time.sleep(2)
        return time.time()

    def outage(self, victim):
        for worker in self.workers:
            worker.process.terminate()
        time.sleep(CATCH_UP + 2)
        return max(self.replace(worker) for worker in self.workers)

    def trigger(self, victim):
        """Makes up ticks that were missed or failed, and asks for some that must be refused, since they ran."""
        self.database.close()  # its connections may date from before a restart
        for number in range(6):
            name = f"invoice_{number}"
            runs = self.history(RunFilter(name, limit=4))
            lost = [run for run in runs if run.outcome != "succeeded"]
            ticks = [run.tick for run in lost or runs if run.tick] or [None]
            tick = self.random.choice(ticks)
            self.triggers += self.apply(plan_trigger, name, tick and tick.isoformat())
        return time.time()

    def cancel(self, victim):
        self.database.close()
        self.wait_for(
            lambda: self.apply(plan_cancel, self.sql("SELECT min(name) FROM cronctl_job WHERE name ~ '^pay'")[0][0])
        )
        return time.time()

    def switch(self, victim):
        for verb in ("disable", "enable"):
            command = [*COMMAND, "switch", verb, "--job", "note_6", "--reason", "a fault", "--yes", "--db", self.url]
            subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
            time.sleep(1)
        return time.time()

    def apply(self, plan, name, *arguments):
        try:
            with open_stores(self.database, self.config) as stores:
                planned = plan(stores, name, lambda: None, *arguments)
            planned.plan.apply(Audit(self.database.name, "a fault", None))
        except Refused:
            return False
        return True

    def history(self, wanted):
        with self.database.reading() as connection:
            return read_history(connection, wanted, has_gaps=True).runs

    def has_booted(self, worker):
        return self.sql(f"SELECT 1 FROM cronctl_process WHERE pid = {worker.process.pid}")

    def lose_answer(self, victim):
        for worker in self.workers:
            worker.proxy.drop_answer_to = b"INSERT INTO cron_lease"
        self.wait_for(lambda: not any(worker.proxy.drop_answer_to for worker in self.workers))
        return time.time()

    def step_clocks(self, victim):
        for worker in self.workers:
            worker.process.send_signal(signal.SIGUSR1)
        return time.time()

    def release(self, victim):
        """Twice, since a renewal may tell the runs before they next try to commit."""
        for _ in range(2):
            self.wait_for(lambda: self.sql("DELETE FROM cron_lease WHERE name ~ 'pay_[0-9]' RETURNING name"))
            if self.orm:
                self.sql("DELETE FROM cron_lease WHERE name ~ 'pay_[a-z]'")
        return time.time()

    def victim(self):
        """Once every worker is up: the one with the most paying runs, so that the fault hits something."""
        rows = self.sql("""
            SELECT pid, count(name) FROM cronctl_process LEFT JOIN cron_lease ON owner ~ id AND name ~ 'pay'
            GROUP BY pid""")
        held = [dict(rows).get(worker.process.pid) for worker in self.workers]
        return None not in held and any(held) and self.workers[held.index(max(held))]

    def recovery(self, since):
        *lines, self.unread = (self.unread + self.reader.read()).split("\n")
        self.lines += map(Line.parse, lines)
        first = {}
        for line in reversed(self.lines):
            if line.at < since - 2:
                break
            if line.tick > since and line.is_every_second:
                first[line.job] = min(line.tick, first.get(line.job, line.tick))
        return len(first) == self.jobs and max(first.values()) - since

    def wait_for(self, condition):
        deadline = time.monotonic() + 120
        while not (result := condition()):
            assert time.monotonic() < deadline, f"stuck after {self.recoveries}:\n{self.log()[-4000:]}"
            time.sleep(0.1)
        return result

    def log(self):
        return (self.folder / "log").read_text()

    def sql(self, statement):
        if self.connection.closed:
            self.connection = psycopg.connect(self.url, autocommit=True)
        cursor = self.connection.execute(statement)
        return cursor.fetchall() if cursor.description else None

    def samples_outside_boots(self):
        """After an outage, a worker is up a moment before its first claim records what was missed. `status` would
        report those ticks by itself only after its grace, which is longer than an invoice's period."""
        samples = self.samples
        for (started,) in self.sql("SELECT extract(epoch FROM started)::float8 FROM cronctl_process"):
            first_run = min((line.at for line in self.lines if line.at > started), default=started)
            samples = [sample for sample in samples if not started <= sample.at < first_run]
        return samples

    def findings(self):
        """Stops the workers, so that the journal and the history are of the same moment."""
        self.ended.set()
        for worker in self.workers:
            worker.process.terminate()
        for worker in self.workers:
            worker.process.wait()
        self.recovery(time.time())
        self.database.close()
        history = self.history(RunFilter(limit=0))
        stale = dict(self.sql("SELECT fenced, count(*) FROM stale GROUP BY fenced"))
        return Findings(
            evidence=Evidence(self.lines, history, self.samples_outside_boots(), self.deploys),
            fenced_writes=self.sql("SELECT count(*) FROM ledger WHERE fenced")[0][0],
            stale_fenced_writes=stale.get(True, 0),
            stale_plain_writes=stale.get(False, 0),
            deadlocks=(self.server.folder / "log").read_text().count("deadlock detected"),
            bugs_logged=self.log().count("This is a bug"),
            recoveries=self.recoveries,
        )
