import os
import subprocess
import sys

import pytest

from tests.support.cli import COMMAND
from tests.support.typescript import NEST, PACKAGE, application, service

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="cronctl forks only on Linux")

# In a process of its own, as one with other tests' threads would not fork.
IN_BACKGROUND = """
import os, signal
from cronctl.source.forking import in_background

os.sched_getaffinity = lambda _: {0, 1}
parent = os.getpid()

def result_of(work):
    with in_background(work, is_worth_a_fork=True) as result:
        return result()

def killed_in_the_copy():
    if os.getpid() != parent:
        os.kill(os.getpid(), signal.SIGKILL)
    return "done here"

print(result_of(os.getpid) != parent, result_of(killed_in_the_copy), len(result_of(lambda: bytes(10**6))))
with in_background(lambda: bytes(10**6), is_worth_a_fork=True):
    print("not asked for")
try:
    result_of(lambda: 1 / 0)
except ZeroDivisionError:
    print("raised here")
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
print(result_of(os.getpid) != parent)
"""


def test_work_is_done_once_whatever_becomes_of_the_copy():
    done = subprocess.run([sys.executable, "-c", IN_BACKGROUND], capture_output=True, text=True, timeout=60)
    assert done.stdout.splitlines() == ["True done here 1000000", "not asked for", "raised here", "True"]
    assert done.stderr == ""


def test_a_large_project_reads_the_same_on_one_core_as_on_two(write, cronctl, environment):
    methods = "\n".join(f"@Cron('{minute} * * * *') job{minute}() {{}}" for minute in range(60))
    head = "import { Tasks } from './tasks';\nimport { Orphan } from './orphan';"
    files = {
        "package.json": PACKAGE,
        "src/tasks.ts": service(methods),
        "src/orphan.ts": service("@Cron('0 3 * * *') lost() {}", "Orphan", NEST),
        "src/merged.ts": "import { Orphan } from './orphan';\n<<<<<<< ours\nOrphan.a\n=======\n>>>>>>> theirs\n",
    }
    folder = write(files | application(head=head))
    on_two = cronctl("inventory", "--format", "json")
    on_one = subprocess.run(
        [*COMMAND, "inventory", "--format", "json"],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        preexec_fn=lambda: os.sched_setaffinity(0, {min(os.sched_getaffinity(0))}),
    )
    assert (on_two.code, on_two.out, on_two.err) == (on_one.returncode, on_one.stdout, on_one.stderr)
    assert sum(job["registered"] is True for job in on_two.json["jobs"]) == 60
    assert [problem["file"] for problem in on_two.json["problems"]] == ["src/merged.ts"]  # only the copy parses it
