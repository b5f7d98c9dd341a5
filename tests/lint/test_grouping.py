"""One cause is one finding, and each of its jobs can be suppressed or put in a baseline by itself."""

import pytest

from tests.support.applications import invoke

HEAD = "from cronctl import Scope, job\n@job('0 * * * *', scope=Scope.WORKER, flag='Pay')\ndef pay(): ...\n"


def unflagged(name, scope="WORKER", above=""):
    return f"{above}\n@job('0 * * * *', scope=Scope.{scope})\ndef {name}(): ...\n"


def lint(write, *jobs, options=()):
    root = write({"pyproject.toml": "", "jobs.py": HEAD + "".join(jobs)})
    return invoke("lint", root, "--strict", "--format", "json", *options)


def listed(result):
    return [(row["rule"], [job["name"] for job in row["jobs"]]) for row in result.json["findings"]]


def test_missing_flag_is_one_finding_without_the_jobs_of_every_process(write):
    result = lint(write, unflagged("a"), unflagged("b"), unflagged("reload_switches", "BOTH"))
    assert listed(result) == [("missing-flag", ["a", "b"])]


def test_a_comment_takes_only_its_own_job_off_the_list(write):
    comment = "# cronctl: ignore[missing-flag] it is the watchdog"
    result = lint(write, unflagged("a", above=comment), unflagged("b"), unflagged("c", "BOTH", above=comment))
    assert listed(result) == [("missing-flag", ["b"])]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_baseline_accepts_what_it_has_wherever_that_moves(write, tmp_path, encoding):
    baseline = tmp_path / "baseline.json"
    broken = "@job('0 0 30 2 *', scope=Scope.WORKER, flag='Pay')\ndef never(): ...\n"
    baseline.write_text(lint(write, unflagged("a"), unflagged("b"), broken).out, encoding)
    options = ("--baseline", baseline)
    assert lint(write, "\n\n", broken, unflagged("b"), unflagged("a"), options=options).code == 0
    result = lint(write, broken, unflagged("new"), unflagged("a"), options=options)
    assert (result.code, listed(result)) == (1, [("missing-flag", ["new"])])


@pytest.mark.parametrize("content", [None, "", "[]", '{"jobs": []}', '{"findings": [1]}'])
def test_a_file_that_is_no_baseline_is_refused(cronctl, write, content):
    write({"jobs.py": HEAD} | ({} if content is None else {"b.json": content}))
    result = cronctl("lint", "--baseline", "b.json")
    assert (result.code, "cronctl lint --format json" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("minute", "is_reported"),
    [
        ("settings.sync.minute", False),
        ("random.randint(0, 59)", False),
        ("int(os.environ['M'])", False),
        ("sum(MINUTES) % 60", True),
    ],
)
def test_only_a_setting_or_jitter_excuses_a_schedule_that_was_not_read(write, minute, is_reported):
    head = "import os, random\nfrom apscheduler.schedulers.background import BackgroundScheduler\n"
    head += "settings, MINUTES = load()\nscheduler = BackgroundScheduler()\n"
    root = write({"jobs.py": f"{head}scheduler.add_job(print, 'cron', minute={minute})\nscheduler.start()"})
    assert ("unresolved-schedule" in invoke("lint", root).out) == is_reported
