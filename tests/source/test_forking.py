import subprocess
import sys

import pytest

from tests.support.typescript import PACKAGE, application, jobs, service

SCRIPT = """
import os
from cronctl.source.forking import meanwhile

os.cpu_count = lambda: 2
parent = os.getpid()

def only_here():
    assert os.getpid() == parent
    return "redone"

for work in (lambda: os.getpid() != parent, lambda: "x" * 10**6, only_here):
    with meanwhile(work, is_worth_it=True) as result:
        print(str(result())[-6:])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_work_is_done_in_a_child_or_else_here():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    assert (done.stdout.split(), done.stderr) == (["True", "xxxxxx", "redone"], "")


def test_a_project_large_enough_to_fork_for_reads_the_same(cronctl, write):
    head = "import { AppCron } from './own';\n"
    members = "\n".join(f"@AppCron('{minute} * * * *') at{minute}() {{}}" for minute in range(20))
    files = application() | {
        "package.json": PACKAGE,
        "src/own.ts": "import { Cron } from '@nestjs/schedule'; export const AppCron = (at) => Cron(at);",
        "src/tasks.ts": service(members, head=head),
        "src/unused.ts": service(members, "Unused", head),
    }
    listed = cronctl("inventory", write(files), "--format", "json").json["jobs"]
    assert [job["registered"] for job in listed] == [True] * 20 + [False] * 20
    assert [job["why_unregistered"] for job in listed] == [job.why_unregistered for job in jobs(files)]
