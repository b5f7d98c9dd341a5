import json
import logging
import subprocess
import sys
from datetime import datetime

from cronctl.commands.exec import WarningHandler
from cronctl.runtime.telemetry.logs import JsonFormatter, TextFormatter
from tests.support.cli import COMMAND

JOBS = """
    import logging
    from cronctl import Scope, job

    logging.basicConfig(level=logging.WARNING)

    @job("* * * * * *", scope=Scope.WORKER)
    def payout():
        raise ValueError("two\\nlines")
"""


def test_json_lines_replace_the_applications_format_and_role_check_reads_them(cronctl, sqlite, write, environment):
    folder = write({"jobs.py": JOBS})
    environment |= {"CRON_ROLE": "all", "CRONCTL_LOG_FORMAT": "json"}
    command, lines = [*COMMAND, "run", "--db", sqlite.url], []
    with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr:
            lines.append(line)
            if "payout failed" in line:
                process.terminate()
    boot, *_ = records = [json.loads(line) for line in lines]
    failure = next(record for record in records if record["level"] == "error")
    assert (failure["job"], failure["fence"], failure["pid"]) == ("payout", 1, process.pid)
    assert failure["exception"].endswith("ValueError: two\nlines")
    assert datetime.fromisoformat(boot["time"]).tzinfo

    write({"all.log": "".join(lines)})
    checked = cronctl("role", "check", "--logs", "all.log", "--format", "json")
    assert (checked.code, [each["role"] for each in checked.json["processes"]]) == (0, ["all"]), checked.out


def test_any_extra_is_strict_json_and_no_format_shows_a_password():
    circular, url = [], "postgresql://app:hunter2@db/app"
    circular.append(circular)
    try:
        raise ValueError(url)
    except ValueError:
        extra = {"ratio": float("nan"), "keys": {(1, 2): url}, "circular": circular, "level": "mine", "rows": 3}
        record = logging.makeLogRecord(
            {"msg": f"\ud800 {url}", "levelname": "INFO", "exc_info": sys.exc_info()} | extra
        )
    line = JsonFormatter().format(record)
    assert json.loads(line).items() >= {"ratio": "nan", "level": "info", "rows": 3}.items()
    assert line.isascii() and "hunter2" not in line + TextFormatter().format(record)


def test_exec_hides_a_password_in_a_librarys_warning(capsys):
    WarningHandler().emit(
        logging.makeLogRecord({"name": "opentelemetry", "msg": "No adapter for htp://me:hunter2@otel"})
    )
    assert capsys.readouterr().err == "warning: No adapter for htp://me:***@otel\n"


def test_a_line_inside_a_span_names_it():
    from opentelemetry.sdk.trace import TracerProvider

    with TracerProvider(shutdown_on_exit=False).get_tracer("shop").start_as_current_span("payout") as span:
        logged = json.loads(JsonFormatter().format(logging.makeLogRecord({})))
    assert int(logged["trace_id"], 16) == span.get_span_context().trace_id
