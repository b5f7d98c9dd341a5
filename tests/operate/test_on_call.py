"""What someone who is woken at night relies on: a stop that holds, and a green that is green."""

import os
import subprocess

import pytest

from tests.support.cli import COMMAND
from tests.support.databases import set_clock
from tests.support.operating import GO, NOON, hold, stored_list

JOBS = ("--inventory", "jobs.json")
PAYOUT = "Payouts::send"


def findings(operate, database, *options):
    found = operate(database, "status", *JOBS, "--format", "json", *options).json["findings"]
    return [(finding["rule"], finding["subject"]) for finding in found]


@pytest.mark.parametrize("format", ["table", "json"])
def test_a_closed_pipe_loses_no_write_with_yes(application_on_postgres, environment, tmp_path, format):
    reading, writing = os.pipe()
    os.close(reading)
    arguments = ["switch", "disable", "PayOut", *JOBS, *GO, "--db", application_on_postgres.url, "--format", format]
    subprocess.run([*COMMAND, *arguments], stdout=writing, stderr=writing, cwd=tmp_path, env=environment)
    os.close(writing)
    assert stored_list(application_on_postgres) == '["PayOut"]'


def test_a_run_that_blocks_many_ticks_is_named_before_its_timeout(application, operate):
    set_clock(application, NOON)
    for held, rules in [(299, []), (300, ["job-blocking"]), (1800, ["job-blocking"]), (1801, ["job-hung"])]:
        hold(application, "PayIns::check", held=held)
        assert findings(operate, application) == [(rule, "PayIns::check") for rule in rules]
