"""The examples of docs/django.md, as the files of a project."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.cli import REPOSITORY
from tests.support.databases import sql

PAGE = (REPOSITORY / "docs/django.md").read_text("utf-8")
FILES = dict(re.findall(r"```\w+\n# (\S+)\n(.*?)```", PAGE, re.DOTALL))
COMMANDS = re.findall(r"^cronctl (.*)", PAGE.partition("```sh")[2].partition("```")[0], re.MULTILINE)
SQLALCHEMY = """
    import os
    from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine
    from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

    Session = async_sessionmaker(create_async_engine(os.environ["CRONCTL_DATABASE_URL"]))

    class Base(DeclarativeBase): ...

    class Payout(Base):
        __tablename__ = "payout"
        id: Mapped[int] = mapped_column(primary_key=True)
        state: Mapped[str]
"""
SERVE = """
import asyncio
from app.main import app, scheduler

async def main():
    async with app.router.lifespan_context(app):
        assert (await scheduler.run_once("pay_out")).outcome == "succeeded"

asyncio.run(main())
"""


def python(folder, environment, *arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_django_examples(tmp_path, write, cronctl, environment, empty_postgres):
    shutil.copytree(Path(__file__).with_name("project"), tmp_path, dirs_exist_ok=True)
    (tmp_path / "checks.py").unlink()
    write({name: FILES[name] for name in ("shop/jobs.py", "cronctl.yaml", "tests/test_jobs.py")})
    environment["SHOP_DATABASE"] = empty_postgres.url
    python(tmp_path, environment, "-m", "pytest", "--ds", "config.settings", "--reuse-db")  # which leaves its tables
    sql(empty_postgres, "INSERT INTO shop_org (timezone) VALUES ('UTC')")
    sql(empty_postgres, "INSERT INTO shop_payout (state) VALUES ('due')")
    results = [cronctl(*shlex.split(line), env={"CRONCTL_DATABASE_URL": empty_postgres.url}) for line in COMMANDS]
    assert [result.code for result in results] == [0, 0, 0], results
    assert results[-1].out.count("invoiced 1") == 31 and "mailing" not in results[-1].err
    assert sql(empty_postgres, "SELECT state, (SELECT count(*) FROM shop_invoice) FROM shop_payout") == [("paying", 0)]


def test_the_fastapi_examples(tmp_path, write, environment, postgres):
    write({name: FILES[name] for name in ("app/jobs.py", "app/main.py", "tests/test_payouts.py")})
    write({"app/db.py": SQLALCHEMY})
    sql(postgres, "CREATE TABLE payout AS SELECT 1 AS id, 'due' AS state")
    environment["CRONCTL_DATABASE_URL"] = postgres.url.replace("postgresql:", "postgresql+asyncpg:")
    python(tmp_path, environment, "-m", "pytest")
    assert sql(postgres, "SELECT state FROM payout") == [("due",)]
    python(tmp_path, environment | {"CRON_ROLE": "all"}, "-c", SERVE)
    assert sql(postgres, "SELECT state FROM payout") == [("paying",)]
