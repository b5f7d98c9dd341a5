import csv
import json
from dataclasses import asdict

import pytest

from tests.support.applications import invoke, job, nest
from tests.support.cli import REPOSITORY

MORE = """
    @AppCron('0 * * * *', { scope: CronScope.API })
    warm() {}
    // cronctl: ignore[missing-flag] it is the watchdog
    @AppCron('0 3 * * *', { scope: CronScope.BOTH })
    watch() {}
"""
ELSEWHERE = {"tools/tool.ts": "import { CronJob } from 'cron';\nnew CronJob('0 * * * *', run).start();"}
TOO_LARGE = {"src/huge.ts": b" " * (2**24 + 1)}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def saved(write):
    def save(*jobs):
        write({"jobs.json": json.dumps({"jobs": list(map(asdict, jobs))})})
        return "inventory", "--inventory", "jobs.json"

    return save


def test_the_table(write, cronctl):
    write(nest(MORE))
    assert cronctl("inventory").out.splitlines() == [
        "INTERVAL         JOB          SCOPE   FLAG   FILE",
        "every 5 minutes  Shop::pay    worker  PayIn  src/shop.ts:6",
        "every hour       Shop::warm   api     -      src/shop.ts:8",
        "daily at 03:00   Shop::watch  both    -      src/shop.ts:11",
        "",
        "3 jobs in 1 file: 1 worker, 1 api, 1 both.",
        "1 with a flag, 2 without.",
        "Times are in UTC.",
    ]


@pytest.mark.parametrize(
    ("columns", "lines"),
    [
        (60, ["INTERVAL         JOB         SCOPE   FILE", "every 5 minutes  Shop::mail  worker  src/shop.ts:1"]),
        (46, ["INTERVAL         JOB         SCOPE   FILE", "every 5 minutes  Shop::mail  worker  shop.ts:1"]),
        (45, ["INTERVAL         JOB         SCOPE", "every 5 minutes  Shop::mail  worker"]),
        (34, ["  JOB         SCOPE   FILE", "", "every 5 minutes (2 jobs)", "  Shop::mail  worker  shop.ts:1"]),
        (25, ["  JOB         SCOPE", "", "every 5 minutes (2 jobs)", "  Shop::mail  worker"]),
    ],
)
def test_the_folders_and_the_file_are_given_up_before_one_line_a_job(saved, columns, lines):
    command = saved(job(scope="api"), job("Shop::mail", scope="worker"))
    assert invoke(*command, columns=columns).out.splitlines()[: len(lines)] == lines


def test_a_name_that_is_too_long_leaves_the_other_rows_aligned(saved):
    command = saved(job(scope="api"), job("Shop::mail", scope="worker"), job("Shop::reconcileEveryPayout", scope="api"))
    assert invoke(*command, columns=28).out.splitlines()[3:7] == [
        "  Shop::mail  worker",
        "  Shop::pay   api",
        "  Shop::reconcileEveryPayout",
        "              api",
    ]


@pytest.mark.parametrize("columns", [20, 60, 80, 120, 200])
def test_no_width_cuts_a_name_or_overflows_without_need(saved, columns):
    jobs = [job(f"S::{'j' * n}", flag="F" * (50 - n), scope="both", file=f"{'d' * n}/a.ts") for n in range(1, 50)]
    table = invoke(*saved(*jobs), columns=columns).out
    assert {text for one in jobs for text in (one.name, one.flag)} <= set(table.split())
    assert columns < 60 or max(map(len, table.splitlines())) <= columns


def test_what_needs_a_person_is_explained_under_the_table(saved):
    dead = job("A::dead", registered=False, runs_as=(), why_unregistered="A is in no module")
    odd = job("A::odd", cron=None, unread=("schedule",), unresolved="it comes from process.env.X")
    table = invoke(*saved(dead, odd, job("Base::pay", runs_as=("Card::pay",)))).out
    assert "A::dead (never runs)" in table
    assert "Never registered\n  A::dead\n    A is in no module\n" in table
    assert "Not fully resolved\n  A::odd\n    it comes from process.env.X\n" in table
    assert "Run under another name\n  Base::pay\n    runs as Card::pay\n" in table


def test_a_note_is_given_once_for_all_the_jobs_that_it_concerns(saved):
    zone, minute = "timezone: ZONE is not known", "schedule: MINUTE is not known"
    jobs = [job("a", unresolved=zone, reasons=(zone,))]
    jobs += [job(name, line=2, unresolved=f"{minute}; {zone}", reasons=(minute, zone)) for name in "ab"]
    _, section, _ = invoke(*saved(*jobs)).out.split("\n\n")
    assert section.splitlines() == [
        "Not fully resolved",
        "  All 3 jobs",
        f"    {zone}",
        "  a (shop.ts:2), b",
        f"    {minute}",
    ]


@pytest.mark.parametrize("format", ["table", "markdown", "csv"])
def test_source_text_cannot_drive_the_terminal(saved, format):
    printed = invoke(*saved(job("a\x1b[2J\nb", unresolved="\x1b]0;x\x07")), "--format", format).out
    assert "\x1b" not in printed
    assert "a\\x1b[2J\\nb" in printed


def test_csv_holds_no_formula(saved):
    [row] = csv.DictReader(invoke(*saved(job('=SUM(1,"2")')), "--format", "csv").out.splitlines())
    assert (row["name"], row["cron"], row["flag"]) == ('\'=SUM(1,"2")', "*/5 * * * *", "")
    assert (row["registered"], row["description"]) == ("true", "every 5 minutes")


@pytest.mark.parametrize(
    ("filters", "methods"),
    [
        ("--scope api", "warm"),
        ("--scope api --scope worker", "pay warm"),
        ("--role worker", "pay watch"),
        ("--flag pay_in", "pay"),
        ("--flag PayIn --role api", ""),
        ("--name ::WA", "warm watch"),
        ("--name shop*ch", "watch"),
    ],
)
def test_filters(write, filters, methods):
    write(nest(MORE))
    jobs = invoke("inventory", *filters.split(), "--format", "json").json["jobs"]
    assert [one["name"] for one in jobs] == [f"Shop::{method}" for method in methods.split()]
    assert f"{len(jobs)} of 3 jobs" in invoke("inventory", *filters.split()).out


def test_a_misspelt_flag_is_not_an_empty_list(write):
    write(nest())
    result = invoke("inventory", "--flag", "PayInn")
    assert (result.code, result.err) == (2, "No flag is named PayInn. Did you mean PayIn?")


def test_filtered_json_does_not_pass_for_an_inventory(write):
    write(nest(MORE))
    write({"some.json": invoke("inventory", "--scope", "api", "--format", "json").out})
    result = invoke("show", "Shop::warm", "--inventory", "some.json")
    assert result.code == 2
    assert "filter" in result.err


def test_no_jobs_says_what_was_looked_for():
    result = invoke("inventory")
    assert (result.code, result.out) == (0, "")
    assert "@Cron" in result.err
    assert "Celery" in result.err


def test_a_path_that_does_not_exist():
    assert invoke("inventory", "nowhere").code == 2


def test_an_unread_file_is_exit_2_after_the_jobs_that_were_read(write):
    write(nest() | TOO_LARGE)
    result = invoke("inventory", "--format", "json")
    assert (result.code, len(result.json["jobs"])) == (2, 1)
    assert "src/huge.ts" in result.err


def test_write_then_check_then_a_change(write, tmp_path):
    document = write(nest(MORE) | {"docs/cron-jobs.md": "# Ours\n\nRead this first.\n"}) / "docs/cron-jobs.md"
    assert invoke("inventory", "--check").code == 1
    assert invoke("inventory", "--write").out == "Wrote docs/cron-jobs.md.\n"
    assert document.read_text().startswith("# Ours\n\nRead this first.\n\n<!-- cronctl:begin -->\n")
    assert "| `Shop::watch` | daily at 03:00 | it is the watchdog |" in document.read_text()

    document.write_bytes(padded := document.read_bytes().replace(b" |", b"   |").replace(b"\n", b"\r\n"))
    assert invoke("inventory", "--check").code == 0
    assert invoke("inventory", "--write").out == "docs/cron-jobs.md is up to date.\n"

    write(nest(MORE.replace("warm", "heat")))
    stale = invoke("inventory", "--check")
    assert stale.code == 1
    assert "- | `Shop::warm` | every hour |\n+ | `Shop::heat` | every hour |\n" in stale.out
    assert document.read_bytes() == padded


@pytest.mark.parametrize(
    ("files", "arguments", "cause"),
    [
        (nest(), ["--scope", "worker"], "covers every job"),
        (nest() | ELSEWHERE, ["src"], "only part of a project"),
        (nest() | ELSEWHERE | {"cronctl.yaml": "version: 1"}, ["src/shop.ts"], "only part of a project"),
        (nest() | TOO_LARGE, [], "was not read"),
        ({"package.json": "{}"}, [], "No scheduled jobs"),
    ],
)
def test_a_partial_document_is_never_written(write, files, arguments, cause):
    folder = write(files)
    result = invoke("inventory", "--write", *arguments)
    assert result.code == 2
    assert cause in result.err
    assert not list(folder.rglob("*.md"))


@pytest.mark.parametrize("command", ["inventory --write", "inventory --check", "lint"])
def test_a_document_that_cannot_be_read_is_not_a_missing_one(write, cronctl, command):
    document = write(nest() | {"docs/cron-jobs.md": "<!-- cronctl:begin -->".encode("utf-16")}) / "docs/cron-jobs.md"
    result = invoke(*command.split())
    assert (result.code, "not UTF-8" in result.err) == (2, True)
    document.unlink()
    document.symlink_to(document.name)
    result = cronctl(*command.split())
    assert (result.code, "symbolic links" in result.err) == (2, True)


def test_naming_the_folder_that_holds_every_source_gives_the_same_document(write):
    write(nest(MORE) | {"cronctl.yaml": "sources: [src]\ndocument: JOBS.md"})
    assert invoke("inventory", "--write").out == "Wrote JOBS.md.\n"
    assert invoke("inventory", "src", "--check").code == 0


def test_naming_the_folder_that_holds_every_job_writes_the_projects_document(write):
    write(nest(MORE))
    assert invoke("inventory", "src", "--write").out == "Wrote docs/cron-jobs.md.\n"
    assert invoke("inventory", "--check").code == 0


@pytest.mark.parametrize("command", ["inventory --check", "lint --strict", "role check"])
def test_the_example_application_passes(cronctl, command):
    result = cronctl(*command.split(), cwd=REPOSITORY / "examples/nestjs")
    assert result.code == 0, result.out + result.err


def test_a_hand_kept_table_right_after_a_bom_is_compared(write):
    table = "| Job | Schedule |\r\n| --- | --- |\r\n| Shop::gone | daily |".encode("utf-8-sig")
    folder = write(nest() | {"docs/cron-jobs.md": table})
    assert "not found in the source: Shop::gone" in invoke("inventory", folder, "--write").err
