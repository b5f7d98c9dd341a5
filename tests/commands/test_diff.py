import subprocess

import pytest

from tests.support.applications import invoke, nest

REPORT = "@AppCron('0 7 * * *', { scope: CronScope.WORKER })\nreport() {}\n"
WARM = "@AppCron('0 * * * *', { scope: CronScope.API })\nwarm() {}\n"


@pytest.fixture
def git(tmp_path, environment, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, cwd=tmp_path):
        settings = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "protocol.file.allow=always"]
        return subprocess.run(["git", *settings, *arguments], cwd=cwd, env=environment, check=True, capture_output=True)

    run("init")
    return run


@pytest.fixture
def commit(git, write):
    def run(files, cwd="."):
        folder = write({f"{cwd}/{name}": content for name, content in files.items()}) / cwd
        git("add", "--all", cwd=folder)
        git("commit", "--message", "Change", cwd=folder)

    return run


def test_the_working_tree_against_a_ref_which_leaves_the_checkout_alone(commit, write, cronctl, tmp_path):
    commit(nest(REPORT))
    write(nest(REPORT.replace("0 7", "0 8").replace("WORKER", "BOTH") + WARM))
    files = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    result = cronctl("diff", "HEAD")
    assert result.code == 0
    assert result.out.splitlines() == [
        "+ added   Shop::warm",
        "  src/shop.ts:10",
        "  every hour, time zone UTC, scope api, no flag",
        "",
        "~ changed Shop::report",
        "  src/shop.ts:8",
        "  schedule: daily at 07:00 -> daily at 08:00",
        "  scope: worker -> both",
        "  If deployed between 07:00 and 08:00 (UTC), it runs once more than usual that day.",
        "",
        "1 added, 0 removed, 0 renamed, 1 changed, 1 unchanged, from HEAD to the working tree.",
    ]
    assert files == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


def test_two_refs_as_markdown_from_a_folder_of_the_repository(commit, write):
    commit(nest(REPORT + WARM), "back énd")
    commit(nest(REPORT.replace("report", "mail")), "back énd")
    write({"back énd/src/shop.ts": ""})
    rows = invoke("diff", "HEAD^", "HEAD", "--source", "back énd", "--format", "markdown").out.splitlines()
    assert rows[2] == "0 added, 1 removed, 1 renamed, 0 changed, 1 unchanged, from HEAD^ to HEAD."
    assert rows[6].startswith("| **Removed** | `Shop::warm` | every hour")
    assert rows[7].startswith("| Renamed | `Shop::report` → `Shop::mail` | Any lease or scheduler key")


def test_tests_build_output_and_submodules_count_alike_on_both_sides(commit, git, tmp_path_factory):
    library = tmp_path_factory.mktemp("library")
    (library / "tasks.py").write_text(
        "from huey import crontab\nfrom huey.contrib.djhuey import periodic_task\n"
        "@periodic_task(crontab(minute=5))\ndef sweep(): ...\n"
    )
    for command in (["init"], ["add", "."], ["commit", "--message", "Add"]):
        git(*command, cwd=library)
    git("submodule", "add", library, "library")
    files = nest()
    commit(files | {"src/shop.spec.ts": files["src/shop.ts"], "dist/shop.js": files["src/shop.ts"]})
    assert invoke("diff", "HEAD").out == "No changes to 2 jobs, from HEAD to the working tree.\n"


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_a_removed_bullmq_job_keeps_firing(commit, write, format):
    queue = "import { Queue } from 'bullmq';\nnew Queue('mail').upsertJobScheduler('digest', { every: 60000 });"
    commit({"queue.ts": queue})
    write({"queue.ts": ""})
    assert "Its schedule stays in Redis" in invoke("diff", "HEAD", "--format", format).out


def test_json(commit, write):
    commit(nest())
    write(nest(WARM))
    changes = invoke("diff", "HEAD", "--format", "json").json
    assert ([job["name"] for job in changes["added"]], changes["removed"], changes["to"]) == (["Shop::warm"], [], None)


@pytest.mark.parametrize(
    ("refs", "removed"), [("later..HEAD", ["Shop::report"]), ("later...HEAD", []), ("later...", [])]
)
def test_a_range_is_read_as_git_reads_it(commit, git, refs, removed):
    commit(nest())
    git("switch", "--create", "later")
    commit(nest(REPORT))
    git("switch", "-")
    commit(nest(WARM))
    changes = invoke("diff", refs, "--format", "json").json
    assert [[job["name"] for job in changes[kind]] for kind in ("added", "removed")] == [["Shop::warm"], removed]


def test_a_range_without_a_common_commit(commit, git):
    commit(nest())
    git("tag", "first")
    git("checkout", "--orphan", "apart")
    commit(nest(WARM))
    result = invoke("diff", "first...apart")
    assert result.code == 2
    assert "no commit in common" in result.err


@pytest.mark.parametrize("ref", ["nowhere", "--all", "^HEAD"])
def test_an_unknown_ref(commit, ref):
    commit(nest())
    result = invoke("diff", "--", ref)
    assert result.code == 2
    assert f"no commit named {ref}" in result.err


def test_a_file_that_was_not_read_is_not_a_removed_job(commit, write):
    commit(nest() | {"src/huge.ts": b" " * (2**24 + 1)}, ".")
    write({"src/huge.ts": ""})
    result = invoke("diff", "HEAD")
    assert (result.code, result.out) == (2, "")
    assert result.err.count("warning:") == 1
    assert "HEAD:src/huge.ts: could not be read: it is over the limit" in result.err


def test_outside_a_repository(write, cronctl, tmp_path):
    write(nest())
    result = cronctl("diff", "HEAD", env={"GIT_CEILING_DIRECTORIES": str(tmp_path.parent)})
    assert result.code == 2
    assert "not a git repository" in result.err


def test_a_crontab_line_under_exec_that_is_moved_later_runs_twice(commit, write):
    commit({"crontab": "0 3 * * * cronctl exec backup -- true\n"})
    write({"crontab": "0 4 * * * cronctl exec backup -- true\n"})
    assert "it runs once more than usual that day." in invoke("diff", "HEAD").out
