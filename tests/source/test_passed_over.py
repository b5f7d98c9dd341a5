"""What is not listed is named, and what git tracks is read."""

import subprocess

import pytest

from tests.support.applications import invoke

JOB = "from cronctl import Scope, job\n\n@job({!r}, scope=Scope.WORKER)\ndef {}(): ...\n".format
OWN = {"pyproject.toml": "", "jobs.py": JOB("* * * * *", "own")}
SPRING = {"Sweep.java": 'class Sweep {\n  @Scheduled(cron = "0 0 4 * * ?")\n  void run() {}\n}'}
TEMPORAL = "import { sleep } from '@temporalio/workflow';\n"
SIGNS = {
    "Sweep.java": SPRING,
    "flow.ts": {
        "package.json": '{"dependencies": {"@temporalio/workflow": "1"}}',
        "flow.ts": TEMPORAL + "export async function f(id) { while (true) { await sync(id); await sleep('1 hour'); } }",
    },
    "dag.py": {"requirements.txt": "apache-airflow", "dag.py": "from airflow import DAG\nDAG('a', schedule='@daily')"},
    "wrangler.toml": {"wrangler.toml": '[triggers]\ncrons = ["0 3 * * *"]'},
    "shop/e2e/probe.py": {"shop/e2e/probe.py": JOB("* * * * *", "probe")},
}
NO_SIGNS = {
    "requirements.txt": "apache-airflow\n",
    "once.py": "from airflow import DAG\nDAG('a', schedule=None)\n",
    "socket.ts": "setInterval(() => socket.ping(), 30_000);",
    "tests/helper.py": JOB("* * * * *", "helper"),
    "shop/test_jobs.py": "import pytest\n" + JOB("* * * * *", "fake"),
    "shop/test_clock.py": JOB("* * * * *", "frozen") + "@freeze_time('2030-01-01')\ndef test_it(): ...\n",
    "shop/conftest.py": JOB("* * * * *", "fixture"),
    "Old.java": "class Old {\n  // @Scheduled(fixedRate = 5)\n}",
}


def found(folder):
    inventory = invoke("inventory", folder, "--format", "json").json
    return {job["name"] for job in inventory["jobs"]}, [sign["file"] for sign in inventory["passed_over"]]


def commit(folder):
    for command in ("init -q", "add -A", "-c user.name=a -c user.email=a@example.invalid commit -qm a"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)


@pytest.mark.parametrize("file", SIGNS)
def test_a_sign_is_named(write, file):
    assert found(write(OWN | SIGNS[file])) == ({"own"}, [file])


def test_what_is_no_schedule_gets_no_notice(write):
    assert found(write(OWN | NO_SIGNS)) == ({"own"}, [])


@pytest.mark.parametrize(("module", "signs"), [("background_task", ["app.py"]), ("background_tasks", [])])
def test_without_a_manifest_a_common_word_needs_its_librarys_import(write, module, signs):
    files = {"tasks.py": f"from {module} import background", "app.py": "product(rows, repeat=2)"}
    assert found(write(files | {"jobs.py": OWN["jobs.py"]})) == ({"own"}, signs)


def test_a_notice_is_shown_everywhere_and_fails_only_strict(write):
    folder = write(OWN | SPRING)
    table, lint = invoke("inventory", folder), invoke("lint", folder, "--format", "json")
    assert (table.code, lint.code, lint.json["complete"], invoke("lint", folder, "--strict").code) == (0, 0, False, 1)
    assert invoke("inventory", folder, "--write").code == 0
    for shown in (table.out, (folder / "docs/cron-jobs.md").read_text()):
        assert "Sweep.java" in shown
        assert "At least 1 job" in shown


@pytest.mark.parametrize(
    "dismissal",
    [
        {"cronctl.yaml": "lint: {ignore: [{rule: unread-schedules, name: 'Spring*', reason: another team runs it}]}"},
        {"Sweep.java": SPRING["Sweep.java"].replace("{\n", "{\n  // cronctl: ignore[unread-schedules] a demo\n", 1)},
    ],
)
def test_a_reason_dismisses_a_notice(write, dismissal):
    folder = write(OWN | SPRING | dismissal)
    lint = invoke("lint", folder, "--strict", "--format", "json")
    assert (found(folder)[1], lint.code, lint.json["complete"], len(lint.json["suppressed"])) == ([], 0, True, 1)


def test_a_tracked_file_is_read_whatever_it_is_called(write):
    tracked = {"shop/ab_test.py": JOB("@", "close"), "shop/lib/billing.py": JOB("@", "collect")}
    folder = write(OWN | tracked)
    commit(folder)
    write({".gitignore": "lib/\n", "shop/lib/scratch.py": JOB("@", "scratch")})
    assert found(folder) == ({"own", "close", "collect"}, [])


def test_without_git_a_packages_lib_is_read(write):
    files = {".gitignore": "lib/", "shop/__init__.py": "", "shop/lib/a.py": JOB("@", "a"), "lib/b.py": JOB("@", "b")}
    assert found(write(OWN | files))[0] == {"own", "a"}


@pytest.mark.parametrize(("link", "target"), [("app/shared", "../shared"), ("app/in/pay.py", "../../shared/pay.py")])
def test_diff_follows_the_links_that_inventory_follows(write, cronctl, link, target):
    folder = write({f"app/{name}": text for name, text in OWN.items()} | {"shared/pay.py": JOB("0 3 * * *", "pay")})
    (folder / link).parent.mkdir(exist_ok=True)
    (folder / link).symlink_to(target)
    (folder / "app/loop").symlink_to(".")
    commit(folder)
    assert "No changes to 2 jobs" in cronctl("diff", "HEAD", cwd=folder / "app").out
    write({"shared/pay.py": JOB("* * * * *", "pay")})
    commit(folder)
    assert "daily at 03:00 -> every minute" in cronctl("diff", "HEAD~1", "HEAD", cwd=folder / "app").out


def test_write_says_how_a_hand_kept_table_differs(write):
    table = "| Job | Interval |\n| --- | --- |\n| `own` | hourly |\n| `same` | daily |\n| `old` | daily |\n"
    jobs = {"a.py": JOB("0 3 * * *", "same"), "b.py": JOB("0 3 * * *", "new")}
    folder = write(OWN | jobs | {"docs/cron-jobs.md": table})
    result = invoke("inventory", folder, "--write")
    assert [line.strip() for line in result.err.splitlines()[1:]] == [
        "own: the table says hourly, and the source every minute",
        "not found in the source: old",
        "missing from the table: new",
    ]
    assert (folder / "docs/cron-jobs.md").read_text().startswith(table)


@pytest.mark.parametrize(
    ("more", "signs"), [({}, []), ({"other.ts": "define({ cron: '0 4 * * *' });"}, ["inngest.ts"])]
)
def test_a_second_engine_for_listed_definitions_gets_no_notice(write, more, signs):
    files = {
        "package.json": '{"dependencies": {"inngest": "3", "node-cron": "4"}}',
        "inngest.ts": "export const define = (job) => client.createFunction({}, { cron: job.cron }, job.run);",
        "local.ts": "import cron from 'node-cron';\n"
        "for (const job of [{ cron: '0 3 * * *', run() {} }]) cron.schedule(job.cron, job.run);",
    }
    assert found(write(files | more))[1] == signs
