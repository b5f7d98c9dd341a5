"""A seeded run of faults against real worker processes and a real PostgreSQL, and what it let through."""

import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import psycopg

from cronctl.db.database import Database
from cronctl.db.schema import upgrade
from tests.support.proxy import Proxy

PROGRAM = str(Path(__file__).with_name("fault_worker.py"))
FAULTS = ["kill", "freeze", "terminate", "restart", "crash", "cut", "lose_answer", "step_clocks", "release"]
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
    ticks: int
    started_twice: int
    started_early: int
    fences_reused: int
    unrecorded: int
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
            environment = {"PATH": os.environ["PATH"]} | self.environment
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
        self.sql(LEDGER)
        (folder / "cronctl.yaml").write_text(f"lease: {{ttl: {ttl}, renew: {ttl / 3}}}\nscheduler: {{grace: 0.5}}\n")
        (folder / "starts").touch()
        self.reader, self.unread, self.starts, self.recoveries = (folder / "starts").open(), "", [], []
        self.workers = [Worker(self, skew, rate) for skew, rate in CLOCKS]

    def close(self):
        for worker in self.workers:
            worker.close()
        self.reader.close()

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
        self.server.restart()
        return time.time()

    def crash(self, victim):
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
        self.starts += [(name, int(tick), int(fence), float(at)) for name, tick, fence, at in map(str.split, lines)]
        first = {}
        for name, tick, _, at in reversed(self.starts):
            if at < since - 60:
                break
            if tick > since:
                first[name] = min(tick, first.get(name, tick))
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
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def findings(self):
        self.recovery(time.time())
        ticks = Counter((name, tick) for name, tick, _, _ in self.starts)
        fences = {(name, fence) for name, _, fence, _ in self.starts}
        stale = dict(self.sql("SELECT fenced, count(*) FROM stale GROUP BY fenced"))
        return Findings(
            ticks=len(ticks),
            started_twice=sum(count > 1 for count in ticks.values()),
            started_early=sum(at < tick for _, tick, _, at in self.starts),
            fences_reused=len(self.starts) - len(fences),
            unrecorded=len(fences - set(self.sql("SELECT job, fence FROM cronctl_run"))),
            fenced_writes=self.sql("SELECT count(*) FROM ledger WHERE fenced")[0][0],
            stale_fenced_writes=stale.get(True, 0),
            stale_plain_writes=stale.get(False, 0),
            deadlocks=(self.server.folder / "log").read_text().count("deadlock detected"),
            bugs_logged=self.log().count("This is a bug"),
            recoveries=self.recoveries,
        )
