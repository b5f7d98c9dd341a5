import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.cli import COMMAND
from tests.support.databases import set_clock, sql
from tests.support.operating import GO, NOON, SETTING, eventually, hold, store_list
from tests.support.proxy import Proxy

# A shell and its background helper, which note their ids and stay.
FAMILY = "sleep 600 & echo $$ $!; wait"
STUBBORN = f"trap '' TERM; {FAMILY}"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture
def start(tmp_path, environment):
    started = []

    def start(database, script, *options, **settings):
        command = [*COMMAND, "exec", "backup", "--db", database.url, *options, "--", "sh", "-c", script]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        settings = {"cwd": tmp_path, "env": environment, "start_new_session": True, "text": True} | pipes | settings
        started.append(subprocess.Popen(command, **settings))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def ended(process, stdin=None):
    """It returns only when every process that shares the pipes has gone."""
    out, err = process.communicate(stdin, timeout=120)
    return process.returncode, out, err


def family_of(process):
    return [int(pid) for pid in process.stdout.readline().split()]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def outcomes(database):
    return [outcome for (outcome,) in sql(database, "SELECT outcome FROM cronctl_run ORDER BY fence")]


def leases(database):
    return sql(database, "SELECT name FROM cron_lease")


def test_stdio_the_exit_code_and_the_fence_pass_through(start, database):
    script = 'cat; echo "$CRONCTL_JOB $CRONCTL_FENCE" >&2; exit '
    assert ended(start(database, script + "0"), "naïve\n") == (0, "naïve\n", "backup 1\n")
    assert ended(start(database, script + "3")) == (3, "", "backup 2\n")
    assert outcomes(database) == ["succeeded", "failed"]
    assert "exited with code 3" in sql(database, "SELECT error FROM cronctl_run WHERE fence = 2")[0][0]
    assert not leases(database)


@on_linux
def test_the_command_inherits_what_it_would_without_cronctl(start, sqlite, environment, tmp_path):
    script = "ls /proc/$$/fd; grep '^Sig[IB]' /proc/self/status; env | grep -v ^CRONCTL_ | sort"
    bare = {"PATH": environment["PATH"], "ODD": "a\nb é"}  # cron's, with no locale
    with open(os.devnull) as extra:
        settings = {"env": bare, "pass_fds": [extra.fileno()], "cwd": tmp_path}
        settings["preexec_fn"] = lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)
        direct = subprocess.run(["sh", "-c", script], capture_output=True, text=True, **settings).stdout
        assert ended(start(sqlite, script, **settings)) == (0, direct, "")


def test_a_script_without_an_interpreter_line_runs_and_gets_its_own_arguments(cronctl, sqlite, write):
    (write({"old job": 'printf "[%s]" "$@"'}) / "old job").chmod(0o755)
    result = cronctl("exec", "--db", sqlite.url, "backup", "--", "./old job", "--help", "--", "", "$HOME *", "a  b")
    assert (result.code, result.out) == (0, "[--help][--][][$HOME *][a  b]")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["backup", "touch", "ran"], "before `--`"),
        (["--", "env", "touch", "ran"], "before `--`"),
        (["backup", "--timeout", "0", "--", "touch", "ran"], "--timeout takes"),
        (["backup", "--schedule", "61 * * * *", "--", "touch", "ran"], "61"),
        (["backup", "--tz", "Mars/Olympus", "--", "touch", "ran"], "Mars/Olympus"),
    ],
)
def test_bad_usage_runs_nothing(cronctl, sqlite, tmp_path, arguments, message):
    result = cronctl("exec", "--db", sqlite.url, *arguments)
    assert (result.code, message in result.err, (tmp_path / "ran").exists()) == (2, True, False)


@pytest.mark.parametrize(("program", "code"), [("no-such-program", 127), ("./notes.txt", 126)])
def test_a_program_that_cannot_start_is_a_failed_run(cronctl, sqlite, write, program, code):
    write({"notes.txt": ""})
    result = cronctl("exec", "backup", "--db", sqlite.url, "--", program)
    assert (result.code, outcomes(sqlite)) == (code, ["failed"])
    assert result.err.startswith(f"error: {program} could not be started")


def test_an_unreachable_database_runs_nothing(cronctl):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        url = f"postgresql://app:hunter2@127.0.0.1:{refusing.getsockname()[1]}/app"
        result = cronctl("exec", "backup", "--db", url, "--", "echo", "ran")
    assert (result.code, result.out, "hunter2" in result.err) == (2, "", False)


def assert_skipped(process, reason):
    code, out, err = ended(process)
    assert (code, out, len(err.splitlines()), reason in err) == (0, "", 1, True), err


def test_a_held_lease_skips(start, sqlite):
    hold(sqlite, "backup", left=600)
    assert_skipped(start(sqlite, "echo ran"), "lease is held")


def test_a_closed_stderr_does_not_change_the_exit_code(start, sqlite):
    hold(sqlite, "backup", left=600)
    assert ended(start(sqlite, "echo ran", preexec_fn=lambda: os.close(2))) == (0, "", "")


def test_kill_switches_skip(start, sqlite, operate, environment):
    assert ended(start(sqlite, "echo ran", "--flag", "Backups"))[1] == "ran\n"
    for name in ("backup", "Backups"):  # the second call names no flag, as one by hand would not
        assert operate(sqlite, "switch", "disable", name, *GO).code == 0
        assert_skipped(start(sqlite, "echo ran"), "switched off")
        assert operate(sqlite, "switch", "enable", name, *GO).code == 0
    off = environment | {"DISABLED_PROCESSES": "Backups"}
    assert_skipped(start(sqlite, "echo ran", "--flag", "Backups", env=off), "DISABLED_PROCESSES")
    assert outcomes(sqlite) == ["succeeded"]


def daily_at(moment):
    return f"{moment.second} {moment.minute} {moment.hour} * * *"


def test_five_hosts_run_a_tick_once_and_not_early(start, postgres):
    tick = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=2)
    hosts = []
    for _ in range(5):
        hosts.append(start(postgres, "echo $CRONCTL_TICK $(date +%s)", "--schedule", daily_at(tick)))
        time.sleep(0.5)
    results = [ended(host) for host in hosts]
    assert [code for code, _, _ in results] == [0] * 5
    ((claimed, began),) = [out.split() for _, out, _ in results if out]
    assert (claimed, int(began) >= tick.timestamp()) == (tick.isoformat(), True)
    assert outcomes(postgres) == ["succeeded"]


def wind_clock(postgres, moment):
    """Sets the database's time, and lets it run on."""
    set_clock(postgres, moment)
    ahead = (moment - datetime.now(UTC)).total_seconds()
    for name in ("now", "statement_timestamp", "clock_timestamp"):
        body = f"SELECT pg_catalog.{name}() + make_interval(secs => {ahead})"
        sql(postgres, f"CREATE OR REPLACE FUNCTION clock.{name}() RETURNS timestamptz LANGUAGE sql AS '{body}'")


def test_the_tick_is_chosen_by_the_databases_time_in_the_zone(start, postgres, operate):
    options = ("--schedule", "0 21 * * *", "--tz", "Asia/Tokyo")
    wind_clock(postgres, NOON + timedelta(seconds=1))
    assert ended(start(postgres, "echo $CRONCTL_TICK", *options))[:2] == (0, "2030-01-01T21:00:00+09:00\n")
    wind_clock(postgres, NOON + timedelta(days=1, seconds=100))
    code, out, err = ended(start(postgres, "echo ran", *options))
    assert (code, out, "no tick within 60 s" in err) == (2, "", True)
    assert "backup was due" in operate(postgres, "status").out


def test_a_crontab_line_that_moves_to_an_earlier_hour_misses_nothing(start, postgres, operate):
    for tick in (NOON + timedelta(hours=6), NOON + timedelta(days=1)):
        wind_clock(postgres, tick + timedelta(seconds=1))
        assert ended(start(postgres, "echo ran", "--schedule", f"0 {tick.hour} * * *")) == (0, "ran\n", "")
    runs = operate(postgres, "history", "backup", "--format", "json").json["runs"]
    assert [run["outcome"] for run in runs] == ["succeeded", "succeeded"]


def test_a_signal_while_waiting_for_the_tick_leaves_it_to_others(start, sqlite):
    waiting = start(sqlite, "echo ran", "--schedule", daily_at(datetime.now(UTC) + timedelta(seconds=59)))
    eventually(lambda: sql(sqlite, "SELECT id FROM cronctl_process"))
    waiting.terminate()
    assert ended(waiting) == (-signal.SIGTERM, "", "")
    assert sql(sqlite, "SELECT last_tick, fence FROM cronctl_job") == [(None, 0)]


def test_signals_reach_the_command_which_decides_what_they_mean(start, sqlite):
    names = ("HUP", "INT", "QUIT", "USR1", "USR2", "WINCH")
    traps = "".join(f"trap 'echo {name}' {name}; " for name in names)
    process = start(sqlite, f"{traps} trap 'exit 7' TERM; echo ready; while :; do read -r _; done")
    assert process.stdout.readline() == "ready\n"
    for name in names:
        process.send_signal(signal.Signals[f"SIG{name}"])
        assert process.stdout.readline() == f"{name}\n"
    process.terminate()
    assert ended(process) == (7, "", "")


def test_after_a_signal_the_lease_is_kept_until_the_whole_group_has_gone(start, sqlite, write):
    write({"cronctl.yaml": "scheduler: {grace: 600}"})
    process = start(sqlite, """sh -c 'trap "echo tidying" TERM; echo $PPID; until read -r _; do :; done'; :""")
    (shell,) = family_of(process)
    process.terminate()
    assert process.stdout.readline() == "tidying\n"
    eventually(lambda: not is_running(shell))
    assert (process.poll(), len(leases(sqlite))) == (None, 1)
    assert ended(process, "done\n")[0] == -signal.SIGTERM
    assert (outcomes(sqlite), leases(sqlite)) == (["failed"], [])


def test_a_crash_exits_as_a_shell_would_report_it(start, sqlite):
    assert ended(start(sqlite, "kill -KILL $$")) == (137, "", "")


def test_what_a_finished_command_leaves_in_the_background_is_spared(start, sqlite):
    process = start(sqlite, "exec 3<&0; (read -r line <&3; echo $line) &")
    assert process.wait(120) == 0
    assert ended(process, "alive\n")[1] == "alive\n"


@pytest.mark.parametrize("script", [FAMILY, STUBBORN])
def test_a_timeout_ends_the_whole_group(start, sqlite, write, script):
    write({"cronctl.yaml": f"scheduler: {{grace: {0.1 if script is STUBBORN else 600}}}"})
    code, _, err = ended(start(sqlite, script, "--timeout", "0.3"))
    assert (code, err) == (124, "error: backup was ended at its timeout of 0.3 s.\n")
    assert (outcomes(sqlite), leases(sqlite)) == (["timed_out"], [])


def test_a_lost_lease_ends_the_whole_group(start, postgres, write):
    write({"cronctl.yaml": "{lease: {ttl: 600, renew: 0.1}, scheduler: {grace: 0.1}}"})
    process = start(postgres, STUBBORN)
    assert len(family_of(process)) == 2
    hold(postgres, "backup")
    code, _, err = ended(process)
    assert (code, "lost its lease" in err, outcomes(postgres), len(leases(postgres))) == (125, True, ["lost"], 1)


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_the_group_does_not_outlive_a_killed_cronctl(start, sqlite, kill):
    process = start(sqlite, STUBBORN)
    family = family_of(process)
    assert [is_running(pid) for pid in family] == [True, True]
    kill(process.pid, signal.SIGKILL)
    eventually(lambda: not any(map(is_running, family)))


@on_linux
def test_the_command_does_not_outlive_cronctl_and_its_guard(start, sqlite):
    process = start(sqlite, "echo $$; exec sleep 600")
    (command,) = family_of(process)
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    (guard,) = set(map(int, children)) - {command}
    os.kill(guard, signal.SIGKILL)
    process.kill()
    eventually(lambda: not is_running(command))


def test_the_group_does_not_outlive_the_lease_of_a_frozen_cronctl(start, sqlite, write):
    write({"cronctl.yaml": "lease: {ttl: 3, renew: 1}"})
    process = start(sqlite, STUBBORN)
    family = family_of(process)
    process.send_signal(signal.SIGSTOP)
    eventually(lambda: not any(map(is_running, family)))
    process.send_signal(signal.SIGCONT)
    assert (ended(process)[0], outcomes(sqlite)) == (125, ["lost"])


# The helper is in a session of its own, and its parent has gone.
ESCAPING = """(setsid sh -c 'trap "" TERM; echo $$; exec sleep 600' &); timeout 600 sleep 600; :"""


@on_linux
def test_a_timeout_reaches_what_left_the_group(start, sqlite, write):
    write({"cronctl.yaml": "scheduler: {grace: 0.1}"})
    code, out, _ = ended(start(sqlite, ESCAPING, "--timeout", "0.5"))
    assert (code, is_running(int(out)), leases(sqlite)) == (124, False, [])


@on_linux
def test_what_cronctl_inherited_as_children_outlives_a_timeout_and_so_do_their_daemons(
    sqlite, environment, tmp_path, write
):
    write({"cronctl.yaml": "scheduler: {grace: 0.1}"})
    os.mkfifo(tmp_path / "begun")
    command = [*COMMAND, "exec", "backup", "--db", sqlite.url, "--timeout", "1", "--", "sh", "-c"]
    script = """
        sleep 600 >/dev/null 2>&1 & echo $! >child
        (read -r _ <begun; setsid sleep 600 & echo $! >daemon) >/dev/null 2>&1 &
        exec "$@"
    """
    arguments = ["sh", "-c", script, "sh", *command, f"echo >begun; {ESCAPING}"]
    result = subprocess.run(arguments, cwd=tmp_path, env=environment, capture_output=True)
    others = [int((tmp_path / name).read_text()) for name in ("child", "daemon")]
    alive = list(filter(is_running, others))
    for pid in alive:
        os.kill(pid, signal.SIGKILL)
    assert (result.returncode, alive, is_running(int(result.stdout))) == (124, others, False)


@on_linux
def test_a_retry_waits_out_a_killed_holder_whose_processes_have_all_gone(start, sqlite, write):
    write({"cronctl.yaml": "lease: {ttl: 3, renew: 1}"})
    killed = start(sqlite, ESCAPING)
    assert family_of(killed)
    killed.kill()
    ended(killed)
    assert ended(start(sqlite, "echo ran")) == (0, "ran\n", "")
    assert outcomes(sqlite) == ["lost", "succeeded"]


def test_a_call_skips_beside_a_live_holder_and_waits_for_one_that_is_being_stopped(start, sqlite, write):
    write({"cronctl.yaml": "lease: {ttl: 60, renew: 0.2}"})
    holder = start(sqlite, "trap '' TERM; echo $$; read -r _; exit 3")
    assert family_of(holder)
    assert_skipped(start(sqlite, "echo ran"), "lease is held")
    holder.terminate()
    retry = start(sqlite, "echo ran")
    eventually(lambda: len(sql(sqlite, "SELECT id FROM cronctl_process")) == 3)
    time.sleep(0.3)  # several renewals
    assert (ended(holder, "\n")[0], ended(retry)) == (3, (0, "ran\n", ""))


def test_a_failed_tick_fails_its_retry_or_runs_again_as_often_as_allowed(start, postgres):
    def call(script, *options):
        return ended(start(postgres, script, "--schedule", "0 12 * * *", *options))[:2]

    wind_clock(postgres, NOON + timedelta(seconds=1))
    assert (call("exit 3"), call("echo ran")) == ((3, ""), (1, ""))
    wind_clock(postgres, NOON + timedelta(hours=1))
    assert (call("exit 4", "--retries", "1"), call("echo ran", "--retries", "1")) == ((4, ""), (1, ""))
    assert call("echo $CRONCTL_TICK", "--retries", "2") == (0, f"{NOON.isoformat()}\n")
    assert call("echo ran", "--retries", "9") == (2, "")
    assert sql(postgres, "SELECT attempt FROM cronctl_run ORDER BY fence") == [(1,), (2,), (3,)]


@pytest.mark.parametrize(("engine", "code"), [("sqlite", 3), ("postgres", 3), ("sqlite", 0)])
def test_a_tick_skipped_for_a_run_by_hand_is_recorded_and_runs_if_that_fails(
    request, start, write, cronctl, engine, code
):
    database = request.getfixturevalue(engine)
    write({"cronctl.yaml": "lease: {ttl: 60, renew: 0.2}"})
    tick = datetime.now(UTC).replace(microsecond=0)
    call = (database, "echo $CRONCTL_TICK", "--schedule", daily_at(tick))
    by_hand = start(database, f"echo $$; read -r _; exit {code}")
    assert family_of(by_hand)
    assert_skipped(start(*call), "lease is held")
    assert "skipped" in cronctl("history", "backup", "--db", database.url).out
    assert_skipped(start(*call), "already")
    assert ended(by_hand, "\n")[0] == code
    if code:
        assert ended(start(*call)) == (0, f"{tick.isoformat()}\n", "")
        assert not sql(database, "SELECT reason FROM cronctl_gap")
    assert_skipped(start(*call), "already")


def test_the_tick_of_a_killed_holder_is_no_success(start, sqlite, write):
    write({"cronctl.yaml": "lease: {ttl: 2, renew: 0.5}"})
    options = ("--schedule", daily_at(datetime.now(UTC)))
    killed = start(sqlite, FAMILY, *options)
    assert family_of(killed)
    killed.kill()
    code, out, err = ended(start(sqlite, "echo ran", *options))
    assert (code, out, "`lost`" in err) == (1, "", True)


def test_a_command_survives_an_outage_that_begins_just_before_a_schedulers_renewal(
    start, postgres, postgres_server, write
):
    write({"cronctl.yaml": "lease: {ttl: 6, renew: 4}"})  # told to stop 5.5 s after a renewal
    with closing(Proxy(postgres_server.port)) as line:
        process = start(SimpleNamespace(url=line.url(postgres.url)), "echo $$; read -r _")
        assert family_of(process)
        time.sleep(3.5)
        line.cut()
        time.sleep(2.2)
        line.down = False
        assert (ended(process, "\n")[0], outcomes(postgres)) == (0, ["succeeded"])


def test_a_tick_that_the_applications_list_stops_is_recorded_as_skipped(start, database, write, operate):
    write({"cronctl.yaml": SETTING})
    sql(database, "CREATE TABLE setting (created text, updated text, key text, value text)")
    store_list(database, '["Backup"]')
    tick = datetime.now(UTC).replace(microsecond=0)
    call = (database, "echo ran", "--flag", "Backup", "--schedule", daily_at(tick))
    assert_skipped(start(*call), "Backup is off")
    runs = operate(database, "history", "backup", "--format", "json").json["runs"]
    assert [(run["outcome"], run["reason"], run["ticks"]) for run in runs] == [("skipped", "disabled", 1)]
