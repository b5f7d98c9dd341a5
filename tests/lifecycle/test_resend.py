import pytest

from tests.support.databases import sql
from tests.support.operating import GO, run_in_shell


@pytest.fixture
def resend(operate, database, write):
    def run(*arguments, stages="[null, opened, last_day]", **options):
        write({"cronctl.yaml": f"lifecycle: {{notices: {{table: debts, column: stage, stages: {stages}}}}}"})
        return operate(database, "lifecycle", "resend", *arguments, **options)

    return run


def make_debts(database, *stages, stage_type="text"):
    sql(database, f"CREATE TABLE debts (id integer, stage {stage_type})")
    for id, stage in enumerate(stages, 1):
        sql(database, "INSERT INTO debts VALUES (:id, :stage)", id=id, stage=stage)


def stages_in(database):
    return [stage for (stage,) in sql(database, "SELECT stage FROM debts ORDER BY id")]


def test_one_row_goes_back_one_stage_at_a_time_down_to_null(resend, database):
    if not database.is_sqlite:
        sql(database, "CREATE TYPE notice AS ENUM ('opened', 'last_day')")
    make_debts(database, "last_day", "last_day", stage_type="notice")
    assert resend(1, *GO).code == 0
    assert stages_in(database) == ["opened", "last_day"]
    last = resend(1, "--stage", "opened", *GO)
    assert stages_in(database) == [None, "last_day"]
    assert "none to send again" in resend(1, *GO).err
    assert sql(database, "SELECT before, after FROM cronctl_audit ORDER BY id") == [
        ("last_day", "opened"),
        ("opened", None),
    ]
    run_in_shell(last.out.partition("Undo, before it is sent: ")[2])
    assert stages_in(database) == ["opened", "last_day"]


@pytest.mark.parametrize("has_audit_table", [True, False])
def test_a_repeat_goes_no_further_back_and_works_again_once_the_notice_is_sent(resend, database, has_audit_table):
    if not has_audit_table:
        sql(database, "DROP TABLE cronctl_audit")
    make_debts(database, "last_day", "opened")
    assert resend(1, *GO).code == 0
    for id in ("1", "01"):
        repeated = resend(id, *GO)
        assert (repeated.code, "--stage opened" in repeated.err) == (1, True)
    assert (resend(2, *GO).code, stages_in(database)) == (0, ["opened", None])
    sql(database, "UPDATE debts SET stage = 'last_day'")
    assert (resend(1, *GO).code, stages_in(database)) == (0, ["opened", "last_day"])


def test_stages_may_be_numbers(resend, database):
    make_debts(database, 1, stage_type="smallint")
    assert resend(1, *GO, stages="[0, 1, 2]").code == 0
    assert stages_in(database) == [0]
    assert "the first in `lifecycle.notices.stages`" in resend(1, *GO, stages="[0, 1, 2]").err


def test_whatever_is_in_doubt_is_left_alone(resend, database):
    make_debts(database, "opened", "warned", "opened")
    sql(database, "INSERT INTO debts VALUES (3, 'opened')")
    for arguments, code, said in [
        ((1, "--stage", "last_day", *GO), 1, "at the stage opened, not last_day"),
        ((2, *GO), 1, "does not list"),
        ((3, *GO), 2, "several rows"),
        ((9, *GO), 2, "no row whose id is 9"),
        (("1 OR true", *GO), 2, "no row whose id is 1 OR true"),
        ((1, "--dry-run"), 0, "nothing was changed"),
    ]:
        result = resend(*arguments)
        assert (result.code, said in result.out + result.err) == (code, True), result
    assert "each once" in resend(1, *GO, stages="[a, a]").err
    assert stages_in(database) == ["opened", "warned", "opened", "opened"]


def test_a_stage_that_changes_during_the_prompt_is_left_alone(resend, database):
    make_debts(database, "opened")
    result = resend(1, "--reason", "why", typed=[lambda: sql(database, "UPDATE debts SET stage = 'last_day'"), "y"])
    assert (result.code, stages_in(database)) == (1, ["last_day"])
    assert sql(database, "SELECT * FROM cronctl_audit") == []
