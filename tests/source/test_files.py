import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cronctl.config import load_config
from cronctl.errors import CronctlError
from cronctl.source.files import MAX_PARSED_BYTES, FileTree
from cronctl.source.read import read_inventory
from cronctl.source.storage import MAX_FILE_BYTES, Disk, ListedFiles
from tests.support.typescript import NEST, PACKAGE, application, service

TASKS = service("@Cron(AT) run() {}", head=NEST + "import { AT } from '../times';\n")
PROJECT = application(head="import { Tasks } from './jobs/tasks';") | {
    "package.json": PACKAGE,
    "src/times.ts": "export const AT = '0 3 * * *';",
    "src/jobs/tasks.ts": TASKS,
}


def listed(files):
    return FileTree(ListedFiles(files, lambda path: files[path].encode()))


def inventory(path):
    return read_inventory(path, load_config(path))


def test_what_counts_as_source():
    kept = [
        "build/commands/deploy.ts",
        "src/build/build.js",
        "src/exams/test/test.module.ts",
        "src/test-drives/a.ts",
        "src/vendor/vendor.service.ts",
        "src/.server/jobs.ts",
        "app/contest.py",
    ]
    skipped = [
        "dist/main.js",
        "build/main.js",
        "build/lib/app/jobs.py",
        "node_modules/a/index.js",
        ".cache/a.js",
        "env/a.py",
        "libs/six.py",
        "php/vendor/a.js",
        "test/test.module.ts",
        "src/test/helper.ts",
        "src/a.e2e-spec.ts",
        "src/__mocks__/a.ts",
        "app/test_jobs.py",
    ]
    marks = ["package.json", "env/pyvenv.cfg", "libs/six-1.0.dist-info/RECORD", "php/composer.json"]
    assert listed(dict.fromkeys(kept + skipped + marks, "")).sources((".ts", ".js", ".py")) == sorted(kept)


PATHS = ["a.ts", "b.js", "a/a.ts", "a/b.js", "a/b/a.ts", "a/b/c/b.js", "b/a/a.ts", "b/c.ts"]
PATTERNS = st.builds(
    lambda start, names, end: start + "/".join(names) + end,
    st.sampled_from(["", "!", "/", "!/", "#"]),
    st.lists(st.sampled_from(["a", "b", "*", "**", "*.ts", "?.js", "[ab]", "[!a]*"]), min_size=1, max_size=3),
    st.sampled_from(["", "/", " "]),
)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    top = tmp_path_factory.mktemp("repository")
    subprocess.run(["git", "init", "-q", top], check=True)
    for path in PATHS:
        (top / path).parent.mkdir(parents=True, exist_ok=True)
        (top / path).touch()
    return top


@settings(max_examples=200)
@given(outer=st.lists(PATTERNS, max_size=4), inner=st.lists(PATTERNS, max_size=2))
def test_gitignore_agrees_with_git(repository, outer, inner):
    (repository / ".gitignore").write_text("\r\n".join(outer))
    (repository / "a/.gitignore").write_text("\n".join(inner))
    command = ["git", "ls-files", "--others", "--exclude-per-directory=.gitignore", "*.ts", "*.js"]
    expected = subprocess.run(command, cwd=repository, capture_output=True, text=True, check=True).stdout.split()
    assert FileTree(Disk(repository)).sources((".ts", ".js")) == sorted(expected)


def test_links_are_followed_once_and_never_in_a_loop(write):
    top = write({"app/src/a.ts": "", "shared/b.ts": ""})
    for link, target in {"loop": "..", "up": "../..", "self": "self", "gone.ts": "x", "again.ts": "a.ts"}.items():
        (top / "app/src" / link).symlink_to(target)
    (top / "app/shared").symlink_to(top / "shared")
    (top / "shared/back").symlink_to(top / "app")
    os.mkfifo(top / "app/pipe.ts")
    assert FileTree(Disk(top / "app")).paths == ["shared/b.ts", "src/a.ts"]


@pytest.mark.parametrize(
    ("path", "file"), [("", "src/jobs/tasks.ts"), ("src/jobs", "tasks.ts"), ("src/jobs/tasks.ts", "tasks.ts")]
)
def test_a_part_of_a_project_is_read_within_the_whole(write, path, file):
    (job,) = inventory(write(PROJECT) / path).jobs
    assert (job.file, job.cron, job.dialect, job.registered) == (file, "0 3 * * *", "npm-cron", True)


def test_a_parents_gitignore_counts_unless_it_names_the_path_itself(write):
    files = {f"api/{path}": code for path, code in PROJECT.items()}
    top = write(files | {".git/HEAD": "", ".gitignore": "/api/src/old/", "api/src/old/tasks.ts": TASKS})
    assert [job.file for job in inventory(top / "api").jobs] == ["src/jobs/tasks.ts"]
    assert [job.file for job in inventory(top / "api/src/old").jobs] == ["tasks.ts"]


@pytest.mark.parametrize("config", ["sources: [src/jobs]", "exclude: [old/, '*.module.ts']"])
def test_what_the_configuration_leaves_out_still_provides(write, config):
    (job,) = inventory(write(PROJECT | {"src/old/tasks.ts": TASKS, "cronctl.yaml": config})).jobs
    assert job.file == "src/jobs/tasks.ts"
    assert job.registered is not False


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("sources: [scr]", "sources names scr, which does not exist"),
        ("decorators: {Job: {dialect: bull}}", "decorators.Job.dialect is bull; expected one of"),
        ("decorators: {Job: {timezone: Europe/Paris}}", "use default_timezone"),
    ],
)
def test_mistakes_in_the_configuration(write, config, message):
    with pytest.raises(CronctlError, match=message):
        inventory(write(PROJECT | {"cronctl.yaml": config}))


def test_files_as_people_save_them(write, cronctl):
    saved = {f"my äpp/{path}": b"\xef\xbb\xbf" + code.replace("\n", "\r\n").encode() for path, code in PROJECT.items()}
    saved["my äpp/src/jobs/tasks.ts"] += b"// caf\xe9"
    write(saved)
    result = cronctl("inventory", "my äpp", "--format", "json", env={"LANG": "C"})
    assert [(job["cron"], job["line"], job["registered"]) for job in result.json["jobs"]] == [("0 3 * * *", 4, True)]
    assert (result.code, result.err) == (0, "")


def test_a_file_that_was_not_read_is_named_and_no_class_is_called_dead(write, cronctl):
    top = write(PROJECT | application("", "") | {"src/wide.ts": TASKS.encode("utf-16"), "src/big.ts": ""})
    os.truncate(top / "src/big.ts", MAX_FILE_BYTES + 1)
    result = cronctl("inventory", "--format", "json")
    assert "src/big.ts: could not be read: it is over the limit of 16 MB" in result.err
    assert "src/wide.ts: is UTF-16" in result.err
    assert (result.code, result.json["jobs"][0]["registered"]) == (2, None)


@pytest.mark.parametrize(
    ("name", "job"),
    [
        ("big.py", "from cronctl import job\n@job('0 * * * *', scope='worker')\ndef run(): ...\n"),
        ("big.ts", "import { CronJob } from 'cron';\nnew CronJob('0 * * * *', run);\n"),
    ],
)
def test_a_file_that_is_too_large_to_parse_is_refused(cronctl, tmp_path, name, job):
    (tmp_path / name).write_text(job + "\n" * MAX_PARSED_BYTES)
    result = cronctl("inventory")
    assert result.code == 2
    assert f"{name}: was not parsed: it is over the limit of 4 MB" in result.err
