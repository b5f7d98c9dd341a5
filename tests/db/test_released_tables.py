"""A database at revision 0002, as cronctl 0.1.0 left it."""

from alembic import command
from alembic.config import Config

from cronctl.db.schema import MIGRATIONS, VERSION_TABLE
from tests.support.databases import set_clock, sql
from tests.support.operating import GO, NOON
from tests.support.postgres import PASSWORD
from tests.support.records import add_job, add_process

GRANTS_OF_0_1_0 = """
GRANT SELECT, DELETE ON cron_lease TO old_operator;
GRANT SELECT, INSERT ON cronctl_audit TO old_operator;
GRANT SELECT, INSERT, DELETE ON cronctl_switch TO old_operator;
GRANT SELECT, UPDATE (since) ON cronctl_job TO old_operator;
GRANT SELECT ON cronctl_run, cronctl_process, cronctl_version TO old_operator;
GRANT SELECT, INSERT, UPDATE, DELETE ON cron_lease, cronctl_run, cronctl_process TO old_scheduler;
GRANT SELECT, INSERT, UPDATE ON cronctl_job TO old_scheduler;
GRANT SELECT ON cronctl_switch, cronctl_version TO old_scheduler;
"""


def as_released(database):
    with database.transaction() as connection:
        config = Config(attributes={"version_table": VERSION_TABLE, "connection": connection})
        config.set_main_option("script_location", f"{MIGRATIONS}:")
        command.upgrade(config, "0002")
    add_job(database, "pay", flag="PayOut", fence=1, failures=1, last_outcome="failed", finished=0)
    add_process(database, 1, jobs=["pay"])
    columns = "job, fence, process, started, outcome, error"
    sql(
        database,
        f"INSERT INTO cronctl_run ({columns}) VALUES ('pay', 1, 'p1', '2030-01-01 11:59:59', 'failed', 'Oops')",
    )


def test_it_is_read_and_switched_before_the_upgrade_and_keeps_its_records_after(empty_database, operate):
    as_released(empty_database)
    set_clock(empty_database, NOON)
    for needs in ("cronctl db upgrade", "takes no triggers"):
        assert "Oops" in operate(empty_database, "status").out
        assert "Oops" in operate(empty_database, "history", "pay").out
        assert [operate(empty_database, "switch", verb, "PayOut", *GO).code for verb in ("disable", "enable")] == [0, 0]
        assert needs in " ".join(operate(empty_database, "trigger", "pay", *GO).err.split())
        assert operate(empty_database, "db", "upgrade", "--yes").code == 0


def test_the_grants_of_its_manual_still_do_after_the_upgrade(empty_postgres, operate, cronctl, write):
    as_released(empty_postgres)
    urls = []
    for user in ("old_operator", "old_scheduler"):
        sql(empty_postgres, f"CREATE USER {user} PASSWORD '{PASSWORD}'")
        urls.append(empty_postgres.url.replace("//postgres:", f"//{user}:"))
    operator, scheduler = urls
    sql(empty_postgres, GRANTS_OF_0_1_0)
    assert operate(empty_postgres, "db", "upgrade", "--yes").code == 0
    write({"jobs.py": "from cronctl import job\n@job('* * * * *', scope='worker')\ndef report(): ..."})
    assert cronctl("run", "jobs", "--once", "report", "--db", scheduler).code == 0
    sql(empty_postgres, "UPDATE cronctl_job SET since = now() - interval '1 hour', last_tick = NULL")
    assert [operate(operator, "switch", verb, "PayOut", *GO).code for verb in ("disable", "enable")] == [0, 0]
    assert "missed" in operate(operator, "history", "pay").out
    assert "lacks a grant" in operate(operator, "dismiss", "pay", *GO).err
