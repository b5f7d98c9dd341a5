import json
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest

from cronctl.audit import Audit
from cronctl.backends.registry import open_stores
from cronctl.config import load_config
from cronctl.db.schema import upgrade
from cronctl.jobs import Inventory, Job
from cronctl.operate.switch_plan import SwitchOptions, SwitchWrite
from tests.support.applications import nest
from tests.support.databases import set_clock, sql
from tests.support.operating import (
    GO,
    NOON,
    SETTING,
    create_application_tables,
    declared,
    flag,
    inventory_json,
    store_list,
    stored_list,
)
from tests.support.records import add_job


@pytest.fixture
def switch(operate):
    return lambda database, *arguments, **options: operate(
        database, "switch", *arguments, "--inventory", "jobs.json", **options
    )


@pytest.fixture
def own(database, write):
    """cronctl's tables, and jobs on its scheduler."""
    write({"jobs.json": inventory_json("cronctl")})
    return database


@pytest.fixture(params=["the list", "the table"])
def either(request, database, write):
    listed = request.param == "the list"
    write({"cronctl.yaml": SETTING * listed, "jobs.json": inventory_json("npm-cron" if listed else "cronctl")})
    sql(database, "DROP TABLE cron_lease")
    return create_application_tables(database)


def off(switch, database):
    return {one["name"]: one for one in switch(database, "list", "--format", "json").json["switches"]}


def test_a_key_is_stored_as_its_value_in_a_row_that_is_created(application, switch):
    result = switch(application, "disable", "PAY_IN", *GO)
    assert (result.code, stored_list(application)) == (0, '["PayIn"]')
    for words in (
        application.name,
        "2 jobs: PayIns::check",
        "within 30 s",
        "Running jobs finish",
    ):
        assert words in result.out
    assert "DISABLED_PROCESSES" not in result.out  # it can only keep a flag off
    assert "DISABLED_PROCESSES" in switch(application, "enable", "PAY_IN", *GO).out


def test_a_write_is_short_and_ends_with_its_result_and_undo(application, switch):
    lines = switch(application, "disable", "PAY_IN", "PAY_OUT", "--review-in", "2h", *GO).out.splitlines()
    assert len(lines) <= 14
    assert "These switch 3 jobs (PayIn 2, PayOut 1), which `switch explain` names." in lines
    assert (lines[-2], lines[-1][:34]) == ("Done: 2 changes.", "Undo: cronctl switch enable PayIn ")
    assert re.search(r"PayIn +off +2 jobs +\d+ s ago +in 2 h +ops@bastion", switch(application, "list").out)


def test_unknown_entries_are_kept_and_updated_is_set(application, switch):
    store_list(application, '[ "Légacy", "PayOut", "PayOut" ]')
    store_list(application, "untouched", key="other")
    switch(application, "disable", "payin", *GO)
    switch(application, "enable", "pay_out", *GO)
    assert json.loads(stored_list(application)) == ["Légacy", "PayIn"]
    assert sql(application, "SELECT key FROM setting WHERE updated > created") == [("disabledProcess",)]


def test_a_malformed_list_is_refused_untouched(application, switch):
    for value in ('["PayIn"', '{"PayIn": true}', '"PayIn"', "null", '[["PayIn"]]', "PayIn,PayOut", "[" * 100_000):
        store_list(application, value)
        for command in (("disable", "PAY_OUT", *GO), ("enable", "PAY_IN", *GO), ("list",)):
            result = switch(application, *command)
            assert (result.code, stored_list(application)) == (1, value)
            assert "malformed" in result.err


@pytest.mark.parametrize("value", [None, "", "[]"])
def test_an_empty_value_is_an_empty_list(application, switch, value):
    store_list(application, value)
    switch(application, "disable", "PayIn", *GO)
    assert stored_list(application) == '["PayIn"]'


def test_a_table_in_another_schema_and_without_timestamps(empty_postgres, switch, write):
    write({"cronctl.yaml": "switches: {setting: {table: ops.Config, key: stop}}", "jobs.json": inventory_json()})
    sql(empty_postgres, "CREATE SCHEMA ops")
    sql(empty_postgres, 'CREATE TABLE ops."Config" (key text PRIMARY KEY, value jsonb)')
    assert switch(empty_postgres, "disable", "PayIn", "--create-row", *GO).code == 0
    assert sql(empty_postgres, 'SELECT * FROM ops."Config"') == [("stop", ["PayIn"])]


@pytest.mark.parametrize(("key", "value"), [("disabledProcesses", "[]"), ("killSwitches", '["PayOut"]')])
def test_a_row_is_not_created_beside_one_that_looks_like_the_list(application, switch, operate, key, value):
    sql(application, "DELETE FROM setting")
    store_list(application, value, key=key)
    for command in (("disable", "PayIn", *GO), ("enable", "PayOut", *GO), ("list",)):
        result = switch(application, *command)
        assert (result.code, stored_list(application)) == (1, None)
        assert f"its row {key} looks like the list" in result.err
    assert "error[switch-list-misnamed]" in operate(application, "status", "--inventory", "jobs.json").out
    assert switch(application, "disable", "PayIn", "--create-row", *GO).code == 0
    assert list(off(switch, application)) == ["PayIn"]


def test_an_absent_row_is_an_empty_list_and_is_created_only_on_request(application, switch):
    sql(application, "DELETE FROM setting")
    for key, value in {"disabledProcessAt": "[noon]", "blocked": "[]", "steps": '["PayIn", "Review"]'}.items():
        store_list(application, value, key=key)
    assert (switch(application, "list").code, switch(application, "enable", "PayIn", *GO).code) == (0, 0)
    refused = switch(application, "disable", "PayIn", *GO)
    assert (refused.code, "--create-row" in refused.err, stored_list(application)) == (1, True, None)
    assert switch(application, "disable", "PayIn", "--create-row", *GO).code == 0
    assert stored_list(application) == '["PayIn"]'


def test_a_flag_that_the_deployed_job_lacks_is_not_said_to_stop_it(own, switch):
    add_job(own, "Payouts::send")
    add_job(own, "PayIns::check", flag="PayIn")
    add_job(own, "PayIns::confirm", flag="Older")
    result = switch(own, "disable", "PAY_OUT", *GO)
    assert (result.code, "would stop nothing" in result.err, off(switch, own)) == (1, True, {})
    result = switch(own, "disable", "PAY_IN", *GO)
    assert "PayIn switches 1 job: PayIns::check." in result.out
    assert "NOT stopped, since the deployed code lacks the flag: PayIns::confirm." in result.out
    listed = off(switch, own)["PayIn"]
    assert (listed["jobs"], "does not stop PayIns::confirm" in listed["problem"]) == (["PayIns::check"], True)


def test_a_flag_on_no_job_is_kept_out_of_cronctls_table(own, switch):
    assert (switch(own, "disable", "SAFETY_MODE", *GO).code, off(switch, own)) == (1, {})
    assert switch(own, "enable", "SAFETY_MODE", *GO).code == 0


def test_a_job_that_never_registered_in_this_database_is_pointed_out(own, switch):
    assert "No process has registered Payouts::send here" in switch(own, "disable", "PAY_OUT", *GO).out
    add_job(own, "Payouts::send", flag="PayOut")
    assert "No process" not in switch(own, "disable", "PAY_OUT", *GO).out


def test_exec_jobs_beside_an_applications_list_are_named_and_do_not_block_all(application, switch):
    upgrade(application)
    add_job(application, "backup", kind="exec", flag="Backup")
    add_job(application, "export", kind="exec", flag="PayIn")
    assert "names this list: export." in switch(application, "disable", "PAY_IN", *GO).out
    preview = switch(application, "disable", "--all", *GO).out
    assert ("does not read the list: backup." in preview, "names this list: export." in preview) == (True, True)
    assert stored_list(application) == '["PayIn","PayOut"]'


def test_changes_are_idempotent_and_the_undo_names_exactly_what_changed(either, switch, operate):
    switch(either, "disable", "PAY_OUT", "--reason", "the first", "--yes")
    result = switch(either, "disable", "payout", "PAY_IN", "PayIn", *GO, "--format", "json").json
    assert result["changes"] == [{"subject": "PayIn", "before": "on", "after": "off"}]
    assert operate(either, *shlex.split(result["undo"])[1:], "--yes").code == 0
    assert {name: one["reason"] for name, one in off(switch, either).items()} == {"PayOut": "the first"}
    again = switch(either, "enable", "PAY_IN", *GO, "--format", "json").json
    assert (again["changes"], again["undo"]) == ([], None)


def test_all_leaves_inline_flags_alone_and_says_what_still_runs(either, switch):
    result = switch(either, "disable", "--all", *GO)
    assert sorted(off(switch, either)) == ["PayIn", "PayOut"]
    assert "safety check: SafetyMode." in result.out
    assert "no flag of theirs is known: Base::poll." in result.out
    assert switch(either, "enable", "--all", *GO).code == 2


def test_one_unknown_flag_refuses_the_whole_command(either, switch):
    for command in ("disable", "enable"):
        result = switch(either, command, "PAY_OUT", "PAY_INS", *GO)
        assert (result.code, off(switch, either)) == (1, {})
        assert "Did you mean PAY_IN" in result.err


def test_a_spelling_that_fits_two_flags_is_refused(sqlite, switch, write):
    flags = [flag("SYNC", "Sync"), flag("OLD_SYNC", "sync")]
    write({"jobs.json": json.dumps({"jobs": [declared("a", "Sync", "cronctl")], "flags": flags})})
    assert "could be the flag Sync or sync" in switch(sqlite, "disable", "sYnc", *GO).err
    switch(sqlite, "disable", "SYNC", *GO)
    assert list(off(switch, sqlite)) == ["Sync"]


def test_without_source_nothing_is_disabled_but_a_stored_entry_can_be_enabled(application, operate):
    store_list(application, '["PayOut"]')
    result = operate(application, "switch", "disable", "PAY_IN", *GO)
    assert result.code == 2
    assert "--inventory FILE" in result.err
    assert operate(application, "switch", "enable", "PayOut", *GO).code == 0
    assert stored_list(application) == "[]"


def test_entries_that_match_no_flag_are_listed_and_can_be_removed(application, switch):
    store_list(application, '["PAY_IN", "Legacy", "PayOut"]')
    listed = off(switch, application)
    assert [one["known"] for one in listed.values()] == [False, False, True]
    assert listed["PAY_IN"]["problem"] == "matches no flag, so it stops nothing: the value to store is PayIn"
    assert listed["PayOut"]["disabled_by"] is None
    result = switch(application, "enable", "PAY_IN", "Legacy", *GO)
    assert (stored_list(application), "Undo" in result.out) == ('["PayOut"]', False)


@pytest.mark.parametrize("upgraded", [False, True])
def test_a_flag_never_lands_in_a_table_that_its_jobs_do_not_read(application, switch, write, upgraded):
    write({"cronctl.yaml": ""})
    if upgraded:
        upgrade(application)
        add_job(application, "backup", kind="exec", flag="PayIn")
    for command in (("disable", "PAY_IN"), ("disable", "SAFETY_MODE"), ("disable", "--all"), ("enable", "PAY_IN")):
        result = switch(application, *command, *GO)
        assert result.code == 1
        assert "does not read cronctl's table" in result.err
    if upgraded:
        assert sql(application, "SELECT * FROM cronctl_switch") == []
        assert {one["state"] for one in off(switch, application).values()} == {"unknown"}
        assert switch(application, "disable", "--job", "backup", *GO).code == 0
    else:
        assert "switches.setting" in switch(application, "list").err


def test_after_an_upgrade_flags_still_go_to_the_applications_list(application, switch):
    upgrade(application)
    switch(application, "disable", "PAY_IN", *GO)
    assert (stored_list(application), sql(application, "SELECT * FROM cronctl_switch")) == ('["PayIn"]', [])
    result = switch(application, "disable", "--job", "Payouts::send", *GO)
    assert (result.code, sql(application, "SELECT name FROM cron_lease")) == (0, [("Payouts::send",)])


def test_a_flag_of_cronctls_jobs_never_lands_in_the_applications_list(application, switch, write):
    write({"jobs.json": inventory_json("cronctl")})
    result = switch(application, "disable", "PAY_IN", *GO)
    assert (result.code, stored_list(application)) == (1, "[]")


def test_a_flag_that_jobs_of_both_schedulers_share_still_stops_the_applications(application, switch, write):
    write({"jobs.json": json.dumps({"jobs": [declared("old", "PayIn"), declared("new", "PayIn", "cronctl")]})})
    result = switch(application, "disable", "PayIn", *GO)
    assert stored_list(application) == '["PayIn"]'
    assert "switches 1 job: old." in result.out
    assert "NOT stopped, since cronctl's scheduler does not read the list: new." in result.out


def test_a_jobs_name_is_not_taken_for_another_jobs_flag(own, switch):
    add_job(own, "payout", kind="exec")
    result = switch(own, "disable", "payout", *GO)
    assert (result.code, "--job payout" in result.err, off(switch, own)) == (1, True, {})


def test_a_single_job_is_switched_under_each_of_its_run_time_names(own, switch):
    switch(own, "disable", "Base::poll", "PAY_IN", "--job", "PayIns::check", *GO)
    assert sorted(sql(own, "SELECT kind, name FROM cronctl_switch")) == [
        ("flag", "PayIn"),
        ("job", "Alpha::poll"),
        ("job", "Beta::poll"),
        ("job", "PayIns::check"),
    ]
    assert "Still stopped by another switch: PayIns::check." in switch(own, "enable", "PAY_IN", *GO).out
    switch(own, "enable", "--job", "Base::poll", *GO)
    assert list(off(switch, own)) == ["PayIns::check"]


def test_a_forgotten_switch_fails_the_check_and_stays_off(either, switch):
    set_clock(either, NOON)
    switch(either, "disable", "PAY_IN", "--review-in", "2h", *GO)
    set_clock(either, NOON + timedelta(hours=2, seconds=-1))
    assert switch(either, "list", "--check").code == 0
    set_clock(either, NOON + timedelta(hours=2))
    assert (switch(either, "list", "--check").code, switch(either, "list").code) == (1, 0)
    assert (
        off(switch, either)["PayIn"].items()
        >= {
            "state": "off",
            "disabled_by": "ops@bastion",
            "disabled_at": "2030-01-01T12:00:00+00:00",
            "reason": "an incident",
            "review_at": "2030-01-01T14:00:00+00:00",
        }.items()
    )
    later = switch(either, "disable", "PAY_IN", "--review-in", "1d", *GO)
    assert (switch(either, "list", "--check").code, "Undo" in later.out) == (0, False)


def test_the_review_time_is_kept_without_any_table_of_cronctls(application, switch):
    set_clock(application, NOON)
    switch(application, "disable", "PAY_IN", "--review-in", "1h", *GO)
    hours = switch(application, "disable", "PAY_OUT", "--review-in", "2h", *GO)
    assert "for this user on this machine" in hours.out
    set_clock(application, NOON + timedelta(hours=1))
    assert "Past the review time: PayIn." in switch(application, "list", "--check").err


def test_a_switch_that_someone_sets_anew_during_the_prompt_is_not_enabled(either, switch):
    switch(either, "disable", "PAY_IN", *GO)
    typed = [lambda: change(either, "PayIn", review_in=timedelta(hours=1)), "y"]
    result = switch(either, "enable", "PAY_IN", "--reason", "over", typed=typed)
    assert (result.code, list(off(switch, either))) == (1, ["PayIn"])


def change(database, name, barrier=None, **options):
    config = load_config(None)
    job = Job(
        name="job", file="f", line=1, via="v", flag=name, scheduler="cron" if config.switches.setting else "cronctl"
    )
    with open_stores(database, config) as stores:
        plan = SwitchWrite(stores, config, Inventory(jobs=(job,)), SwitchOptions(True, [name], **options)).plan()
    if barrier:
        barrier.wait()
    plan.apply(Audit(database.name, "switch disable", "at once"))


@pytest.mark.parametrize("place", ["an absent row", "a row", "the table"])
def test_twenty_at_once_lose_none(empty_database, operate, write, place):
    database = create_application_tables(empty_database)
    write({"cronctl.yaml": "" if place == "the table" else SETTING})
    if place == "a row":
        store_list(database, "[]")
    if place == "the table":
        upgrade(database)
    names, barrier = [f"Flag{number:02}" for number in range(20)], Barrier(20)
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda name: change(database, name, barrier), names))
    listed = operate(database, "switch", "list", "--format", "json").json["switches"]
    assert sorted((one["name"], one["reason"]) for one in listed) == [(name, "at once") for name in names]


def test_explain_shows_jobs_and_inline_checks_without_a_database(switch, write):
    write({"jobs.json": inventory_json()})
    result = switch(None, "explain", "pay_out")
    assert result.code == 0
    assert "Payouts::send  src/jobs.ts:7" in result.out
    assert "src/guards.ts:11" in result.out
    inline = switch(None, "explain", "SafetyMode", "--format", "json").json
    assert (inline["jobs"], [check["line"] for check in inline["checks"]]) == ([], [40, 52])
    assert switch(None, "explain", "PAYOT").code == 1


@pytest.mark.parametrize(
    ("file", "code", "method", "line"),
    [
        (
            "src/login.ts",
            "import { Flag } from './scheduling';\nclass Login {\n  go() {\n    [1].map(() => off(Flag.PAY_IN));\n}}",
            "Login::go",
            "[1].map(() => off(Flag.PAY_IN));",
        ),
        (
            "login.py",
            "from work import Flag\nclass Login:\n    def enter(self):\n        return off(Flag.PAY_IN)\n",
            "Login.enter",
            "return off(Flag.PAY_IN)",
        ),
    ],
)
def test_explain_shows_the_method_and_the_line_of_each_check(operate, write, file, code, method, line):
    files = nest()
    if file.endswith(".py"):
        files = {
            "work.py": "import enum\nfrom cronctl import job, Scope\nclass Flag(enum.StrEnum):\n    PAY_IN = 'p'\n"
            "@job('0 * * * *', scope=Scope.WORKER, flag=Flag.PAY_IN)\ndef pay(run): ...\n"
        }
    write(files | {file: code})
    assert f"{method}  {file}:4\n  {line}\n" in operate(None, "switch", "explain", "PAY_IN", "--source", ".").out


def test_explain_gives_the_state_or_says_that_it_is_not_known(application, switch, tmp_path):
    switch(application, "disable", "PAY_IN", *GO)
    assert "by ops@bastion: an incident" in switch(application, "explain", "PAY_IN").out
    assert "State: not known" in switch(f"sqlite:///{tmp_path}/absent.db", "explain", "PAY_IN").out


def test_switches_in_two_stores_change_together_or_not_at_all(application, switch):
    upgrade(application)
    add_job(application, "backup", kind="exec")
    switch(application, "disable", "PAY_IN", *GO)
    typed = [lambda: sql(application, "DROP TABLE cronctl_switch"), "y"]
    result = switch(application, "disable", "PAY_OUT", "--job", "backup", "--reason", "both", typed=typed)
    assert (result.code, stored_list(application)) == (2, '["PayIn"]')
    assert sql(application, "SELECT subject FROM cronctl_audit") == [("PayIn",)]
