"""Real `cronctl run` processes, and the things that go wrong with them."""

import subprocess
import sys
import time
from pathlib import Path

from sqlalchemy import text

from cronctl.findings import Severity
from tests.support.operating import status_findings

JOBS = """
import time
from pathlib import Path

from cronctl import Scope, job


def wait_while(file):
    while Path(file).exists():
        time.sleep(0.1)


@job("*/{period} * * * * *", scope=Scope.WORKER, timeout={period} / 2)
def payout():
    wait_while("hang")


@job("*/{period} * * * * *", scope=Scope.WORKER, lane="narrow")
def export():
    wait_while("clog")


@job("*/{period} * * * * *", scope=Scope.WORKER, lane="narrow")
def pay_in():
    pass
"""


class Site:
    def __init__(self, database, folder, period):
        self.database, self.folder, self.processes = database, folder, []
        (folder / "jobs.py").write_text(JOBS.format(period=period))
        (folder / "cronctl.yaml").write_text("scheduler: {lanes: {narrow: 1}}")

    def start(self, role):
        command = [Path(sys.executable).with_name("cronctl"), "run", "jobs"]
        environment = {"CRON_ROLE": role, "CRONCTL_DATABASE_URL": self.database.url}
        process = subprocess.Popen(command, cwd=self.folder, env=environment, stderr=subprocess.DEVNULL)
        self.processes.append(process)
        while not self._has_registered(process.pid):
            assert process.poll() is None, "cronctl run ended"
            time.sleep(0.1)

    def _has_registered(self, pid):
        with self.database.reading() as connection:
            return connection.scalar(text("SELECT 1 FROM cronctl_process WHERE pid = :pid"), {"pid": pid})

    def errors(self):
        findings = status_findings(self.database, self.folder)
        return {finding.rule: finding.message for finding in findings if finding.severity is Severity.ERROR}

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for process in self.processes:
            process.kill()
            process.wait()


# What causes each, and the rule that must name it.
INCIDENTS = {
    "a killed worker": (lambda site: site.processes[0].kill(), "process-silent"),
    "a second process on all": (lambda site: site.start("all"), "all-beside-split"),
    "a job past its timeout": (lambda site: (site.folder / "hang").touch(), "job-hung"),
    "a job that silently stopped": (lambda site: (site.folder / "clog").touch(), "job-overdue"),
}
