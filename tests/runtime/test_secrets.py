import json
import logging
import traceback

import pytest

from cronctl.runtime.log import MAX_ERROR_LENGTH, describe_error
from cronctl.runtime.telemetry.logs import JsonFormatter
from tests.support.rig import Probe

SECRET = "hunter2"
URL = f"https://rates.example/v1?api_key={SECRET}&base=EUR"


def raises_from_a_cause(run):
    raise RuntimeError("no rates") from OSError(URL)


def raises_a_group(run):
    error = OSError("no rates")
    error.add_note(URL)
    raise ExceptionGroup(URL, [error])


@pytest.mark.parametrize(
    "body", [raises_from_a_cause, raises_a_group, lambda run: run.row_failed(URL), lambda run: run.hold_back(URL)]
)
def test_neither_history_nor_any_handler_gets_a_secret(rig, caplog, body):
    rig.worker(Probe(body=body))
    rig.at(0)
    (record,) = [record for record in caplog.records if hasattr(record, "fence")]
    assert SECRET not in str(rig.sql("SELECT error FROM cronctl_run")) + str(vars(record))
    outputs = [logging.Formatter().format(record), JsonFormatter().format(record)]
    if record.exc_info:
        outputs.append("".join(traceback.format_exception(*record.exc_info)))
        assert all(body.__name__ in output for output in outputs)
    for output in outputs:
        assert "api_key=***&base=EUR" in output and SECRET not in output


def test_an_error_without_a_secret_reaches_handlers_as_it_is(rig, caplog):
    rig.worker(Probe(body=lambda run: 1 / 0))
    rig.at(0)
    assert [record.exc_info[0] for record in caplog.records if record.exc_info] == [ZeroDivisionError]


def test_a_secret_that_crosses_the_length_limit_is_hidden():
    assert describe_error(f"pg://me:{SECRET * MAX_ERROR_LENGTH}@db") == "pg://me:***@db"


def test_json_logs_hide_an_extra_by_its_name():
    record = logging.makeLogRecord({"api_key": SECRET, "headers": {"Authorization": SECRET, "Accept": "json"}})
    logged = json.loads(JsonFormatter().format(record))
    assert (logged["api_key"], logged["headers"]) == ("***", {"Authorization": "***", "Accept": "json"})


def test_exec_hides_a_secret_in_a_command_that_cannot_start(cronctl, sqlite):
    failed = cronctl("exec", "rates", "--db", sqlite.url, "--", f"curl {URL}")
    for output in (failed.err, cronctl("history", "rates", "--db", sqlite.url, "--format", "json").out):
        assert "api_key=***" in output and SECRET not in output


@pytest.mark.parametrize("words", [[], ["status"], ["status", "--format"], ["inventory"], ["history", "--since"]])
def test_a_url_in_the_wrong_place_is_not_echoed_whole(cronctl, sqlite, words):
    failed = cronctl(*words, f"postgresql://app:{SECRET}@db/shop", env={"CRONCTL_DATABASE_URL": sqlite.url})
    assert failed.code == 2 and "app:***@db" in failed.err and SECRET not in failed.err
