"""Levels, suppression, formats and exit codes."""

import pytest

from tests.support.applications import SCHEDULING, invoke, nest

UNFLAGGED = "@AppCron('0 * * * *', { scope: CronScope.API })\nwarm() {}"
WITH_OLD_FLAG = SCHEDULING.replace("'PayIn',", "'PayIn', OLD = 'Old',")


@pytest.fixture
def lint(write, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, methods=UNFLAGGED, config=None):
        write(nest(methods) | ({"cronctl.yaml": config} if config else {}))
        return invoke("lint", *arguments)

    return run


def messages(result):
    return [finding["message"] for finding in result.json["findings"]]


def test_a_finding_in_full(write, cronctl):
    write({f"api/{name}": text for name, text in nest(module="providers: [Runner], controllers: [Shop]").items()})
    result = cronctl("lint", "api")
    headline, place, evidence, *rest = result.out.splitlines()
    assert (result.code, headline, place) == (1, "error[never-registered]: Shop::pay never runs", "  api/src/shop.ts:6")
    assert "`controllers` in AppModule" in evidence
    assert rest == ["  help: move the job to a provider", "", "1 error in 1 job."]


@pytest.mark.parametrize(
    ("arguments", "config", "code", "summary"),
    [
        ([], None, 0, "1 warning"),
        (["--strict"], None, 1, "1 warning"),
        ([], "lint: {strict: true}", 1, "1 warning"),
        ([], "lint: {levels: {missing-flag: error}}", 1, "1 error"),
        (["--strict"], "lint: {levels: {missing-flag: off}}", 0, "No findings"),
    ],
)
def test_levels(lint, arguments, config, code, summary):
    result = lint(*arguments, config=config)
    assert (result.code, result.out.splitlines()[-1]) == (code, f"{summary} in 2 jobs.")


@pytest.mark.parametrize(
    "methods",
    [
        f"// cronctl: ignore[missing-flag] only a cache\n{UNFLAGGED}",
        f"/* cronctl:ignore[missing-flag]: only a cache */\n@Other()\n{UNFLAGGED}",
        UNFLAGGED.replace("\n", " // cronctl: ignore[missing-flag, multiple-workers] -- only a cache\n"),
    ],
)
def test_a_comment_suppresses(lint, methods):
    result = lint("--strict", "--format", "json", methods=methods)
    assert (result.code, messages(result)) == (0, [])
    assert [finding["reason"] for finding in result.json["suppressed"]] == ["only a cache"]


@pytest.mark.parametrize(
    ("comment", "message"),
    [
        ("ignore[missing-flag]", "ignore[missing-flag] gives no reason, so it suppresses nothing"),
        ("ignore because", "this comment names no rule, so it suppresses nothing"),
        ("ignore[mising-flag] because", "no rule is named mising-flag"),
        ("ignore[stale-ignore] because", "ignore[stale-ignore] matches nothing"),
    ],
)
def test_a_faulty_comment_is_an_error_and_suppresses_nothing(lint, comment, message):
    result = lint("--format", "json", methods=f"// cronctl: {comment}\n{UNFLAGGED}")
    assert (result.code, messages(result)) == (1, [message, "no kill switch stops Shop::warm"])


@pytest.mark.parametrize("path", [".", "src"])
@pytest.mark.parametrize(
    "target", ["name: Shop::warm", "name: 'Shop::*'", "file: src/", "file: '*/shop.ts'", "file: ."]
)
def test_an_entry_suppresses(lint, path, target):
    config = f"lint:\n  ignore:\n    - rule: missing-flag\n      {target}\n      reason: only a cache"
    assert lint(path, "--strict", config=config).out == "No findings in 2 jobs; 1 suppressed.\n"


@pytest.mark.parametrize("path", [".", "src", "src/shop.ts"])
def test_an_entry_that_matches_nothing_is_stale(lint, path):
    config = "lint:\n  ignore:\n    - {rule: missing-flag, name: Gone::job, reason: old}"
    expected = "error[stale-ignore]: ignore[missing-flag] for Gone::job matches nothing\n  cronctl.yaml:3\n"
    assert lint(path, methods="", config=config).out.startswith(expected)


def test_naming_the_source_folder_skips_no_rule(lint, write):
    write(nest(scheduling=WITH_OLD_FLAG) | {"docs/cron-jobs.md": "<!-- cronctl:begin -->\n<!-- cronctl:end -->\n"})
    result = invoke("lint", "src", "--format", "json")
    found = [(finding["rule"], finding["file"]) for finding in result.json["findings"]]
    assert (found, result.err) == ([("stale-doc", "../docs/cron-jobs.md"), ("unused-flag", "scheduling.ts")], "")
    assert invoke("lint", "src").out == invoke("lint").out


def test_a_part_is_judged_as_one_of_the_whole_and_reported_alone(lint, write):
    other = "import { AppCron, Flag } from '../src/scheduling';\n"
    other += "export class Tool { @AppCron('/5', { flag: Flag.OLD }) run() {} }"
    config = "lint: {ignore: [{rule: missing-scope, file: tools, reason: it is run by hand}]}"
    write(nest(scheduling=WITH_OLD_FLAG) | {"tools/tool.ts": other, "cronctl.yaml": config})
    assert invoke("inventory", "--write").code == 0
    assert invoke("lint", "src", "--strict").out == "No findings in 1 job.\n"
    assert invoke("lint", "tools").out.startswith("error[invalid-schedule]: Tool::run")


@pytest.mark.parametrize(
    ("files", "path", "why"),
    [
        ({"scripts/huge.ts": b" " * (2**24 + 1)}, "src", "a file elsewhere in the project was not read"),
        ({f"test/{name}": text for name, text in nest().items() if name != "package.json"}, "test", "leaves out test"),
    ],
)
def test_what_needs_the_whole_project_is_skipped_aloud_where_that_is_not_seen(lint, write, files, path, why):
    write(files | {"docs/cron-jobs.md": "<!-- cronctl:begin -->\n<!-- cronctl:end -->\n"})
    result = lint(path, methods="")
    assert (result.code, result.out) == (0, "No findings in 1 job.\n")
    assert why in result.err


def test_findings_wrap_between_words(write):
    folder = write(nest(UNFLAGGED, module="providers: [Runner], controllers: [Shop]"))
    narrow = invoke("lint", folder, columns=40).out
    assert max(map(len, narrow.splitlines())) <= 40
    assert narrow.split() == invoke("lint", folder).out.split()


def test_the_rules_of_other_commands_are_neither_unknown_nor_stale(lint):

    config = "lint: {levels: {paused-queue: off}, ignore: [{rule: multiple-workers, reason: leased}]}"
    assert lint("--strict", methods="", config=config).code == 0


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ("levels: {mising-flag: off}", "unknown rule mising-flag. Did you mean missing-flag"),
        ("ignore: [{rule: multiple-worker, reason: x}]", "Did you mean multiple-workers"),
        ("levels: {missing-flag: warn}", "error, warning or off"),
        ("ignore: [{rule: missing-flag}]", "reason"),
        ("ignore: [{rule: missing-flag, reason: ' '}]", "reason"),
    ],
)
def test_a_mistake_in_the_section_is_exit_2(lint, section, cause):
    result = lint(config=f"lint: {{{section}}}")
    assert result.code == 2
    assert cause in result.err


def test_no_jobs_cannot_turn_ci_green(tmp_path):
    result = invoke("lint", tmp_path)
    assert result.code == 2
    assert "No scheduled jobs" in result.err


def test_an_unread_file_cannot_turn_ci_green(lint, write):
    write({"src/huge.ts": b" " * (2**24 + 1)})
    result = lint(methods="")
    assert (result.code, result.out) == (2, "No findings in 1 job, but not everything could be checked.\n")
