import re

from tests.support.cli import REPOSITORY
from tests.support.databases import sql
from tests.support.operating import GO
from tests.support.postgres import PASSWORD


def test_the_manuals_grants_suffice_for_its_configuration(empty_postgres, operate, write):
    page = (REPOSITORY / "docs/lifecycle.md").read_text("utf-8")
    write({"cronctl.yaml": re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1]})
    columns = "id integer, timezone text, billing_day date, card_reminder_day date, name text"
    sql(empty_postgres, f"CREATE TABLE organizations ({columns})")
    sql(empty_postgres, "INSERT INTO organizations VALUES (1, 'UTC', current_date + 1, current_date + 1, 'shop')")
    sql(empty_postgres, "CREATE TABLE subscriptions (id integer, notice_stage text, price integer)")
    sql(empty_postgres, "INSERT INTO subscriptions VALUES (7, 'last_day', 10)")
    user = f"ops_{empty_postgres.url.rpartition('/')[2]}"
    sql(empty_postgres, f"CREATE USER {user} PASSWORD '{PASSWORD}'")
    for grant in re.findall(r"^(GRANT .*) TO operator;", page, re.MULTILINE):
        sql(empty_postgres, f"{grant} TO {user}")
    url = empty_postgres.url.replace("//postgres:", f"//{user}:")
    for arguments in (["status"], ["replay", "--org", "1", *GO], ["resend", "7", *GO]):
        result = operate(url, "lifecycle", *arguments)
        assert result.code == 0, result.err
    assert sql(empty_postgres, "SELECT billing_day <= current_date FROM organizations") == [(True,)]
    assert sql(empty_postgres, "SELECT notice_stage FROM subscriptions") == [("opened",)]
