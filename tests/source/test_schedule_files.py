"""Jobs in crontabs, CronJobs, systemd timers, vercel.json and yacron's files."""

import json
from pathlib import Path

import pytest

from cronctl.source.schedule_files.systemd_times import calendar_as_cron
from tests.schedule.test_recorded import answer
from tests.support.applications import invoke
from tests.support.schedule_files import cronjob

# What `systemd-analyze calendar` of systemd 252 gave after START: the seconds from each time to the next.
CALENDARS = json.loads(Path(__file__).with_name("systemd_calendars.json").read_text())
START = "2027-01-15T10:17:23Z"
FILES = {
    "deploy/cron.d/shop": "MAILTO=''\n# 0 1 * * * shop old\n10 2 * * * shop backup --all >> /log 2>&1\n"
    "CRON_TZ=Europe/Oslo\n@weekly\tshop\t/srv/bin/vacuum\n",
    "ops/crontab": "*/5 * * * * cd /srv && /usr/bin/python /srv/manage.py bill\n@reboot warm\n${AT} sweep\n",
    "k8s/sync.yaml": cronjob("0 4 * * *", spec="timeZone: Asia/Tokyo"),
    "units/rotate.timer": "[Timer]\nOnCalendar=hourly\nOnCalendar=\nOnCalendar=Mon 06:00 UTC\n",
    "units/poll.timer.j2": "[Timer]\nOnBootSec=5min\nOnUnitActiveSec=1h 30m\n",
    "vercel.json": '{\n\t"crons": [\n\t\t{"path": "/api/tick?token=s3cr3t", "schedule": "0 9 * * *"}\n\t]\n}',
    "yacron.yml": "defaults: {utc: false}\njobs:\n  - name: recount\n    command: recount\n    schedule: {minute: 5}\n",
    ".github/workflows/cron.yml": "on:\n  schedule:\n    - cron: '0 0 * * *'\njobs:\n  build: {}\n",
}
ROWS = {
    ("backup --all", "crontab", 3, "10 2 * * *", None),
    ("vacuum", "crontab", 5, "@weekly", "Europe/Oslo"),
    ("python manage.py bill", "crontab", 1, "*/5 * * * *", None),
    ("warm", "crontab", 2, None, None),
    ("sweep", "crontab", 3, None, None),
    ("sync", "kubernetes", 6, "0 4 * * *", "Asia/Tokyo"),
    ("rotate", "systemd", 4, "0 6 * * 1", "UTC"),
    ("poll", "systemd", 3, 5400, None),
    ("/api/tick?token=***", "vercel", 3, "0 9 * * *", "UTC"),
    ("recount", "yacron", 5, "5 * * * *", None),
}
SAVED = {
    "plain": lambda text: text.encode(),
    "by Windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "as UTF-16": lambda text: text.encode("utf-16"),
}


def inventory(folder):
    result = invoke("inventory", folder, "--format", "json")
    assert result.code == 0
    return json.loads(result.out)


@pytest.mark.parametrize("saved", SAVED)
def test_each_kind_is_read(write, saved):
    jobs = inventory(write({name: SAVED[saved](text) for name, text in FILES.items()}))["jobs"]
    rows = [(j["name"], j["scheduler"], j["line"], j["cron"] or j["every_seconds"], j["timezone"]) for j in jobs]
    assert sorted(rows) == sorted(ROWS)


def test_calendars_agree_with_systemd():
    unread = []
    for calendar, recorded in CALENDARS.items():
        converted = calendar_as_cron(calendar)
        if converted:
            assert answer(converted[0], "systemd", converted[1] or "UTC", START) == recorded, calendar
        elif recorded != "error":
            unread.append(calendar)
    assert unread == ["2030-01-01", "*-*~3"]


@pytest.mark.parametrize(
    "command",
    [
        "PGPASSWORD=hunter2 pg_dump shop",
        "mysqldump -u shop -phunter2 shop",
        "curl -H 'Authorization: Bearer hunter2' https://shop.test/tick",
        "curl https://ann:hunter2@shop.test/tick",
        "report --api-key hunter2",
        "backup && curl https://ping.test/hunter2abcdefghij",
        "mail ann%hunter2",
        "sync.sh admin hunter2",
        "python /srv/sync.py admin hunter",
        "mongodump -u root -p hunter --out /b",
        "curl 'https://shop.test/cron.php?cron_key=hunter'",
        "curl https://shop.test/cron/hunter2Xq-_pLmZ",
        "curl -uadmin:hunter -H 'X-Cron: hunter' https://shop.test",
        "echo hunter | gpg --passphrase-fd 0 x",
        "cd /a; export PW=hunter; env RESTIC=hunter restic backup # hunter",
        "sh -c 'sqlplus scott/hunter@db --pw=hunter'",
    ],
)
def test_a_secret_in_a_command_is_hidden(write, command):
    found = inventory(write({"crontab": f"0 3 * * * {command}\n"}))
    assert len(found["jobs"]) == 1
    assert "hunter" not in json.dumps(found)


def test_an_entry_that_calls_exec_is_one_job_under_that_name(write):
    line = "0 3 * * * /opt/bin/cronctl exec --schedule '0 3 * * *' backup --flag=Backups --timeout 2h -- ./backup.sh\n"
    folder = write(
        {
            "a/crontab": line,
            "b/crontab": line,
            "job.yaml": cronjob("*/5 * * * *", command="[cronctl, exec, settle, --, ./settle]"),
            "x.timer": "[Timer]\nOnCalendar=daily\n",
            "x.service": "[Service]\nExecStart=/bin/cronctl exec rotate \\\n  -- ./rotate\n",
        }
    )
    backup, *others = inventory(folder)["jobs"]
    assert (backup["runs_as"], backup["flag"], backup["timeout_seconds"]) == (["backup"], "Backups", 7200)
    assert [(job["name"], job["scheduler"]) for job in others] == [("settle", "cronctl"), ("rotate", "cronctl")]
    assert "the host's zone" in invoke("inventory", folder).out
    assert "overlapping-runs" not in invoke("lint", folder).out


@pytest.mark.parametrize(
    "text",
    [
        cronjob("{{ .Values.at }}", name="{{ .Release.Name }}"),
        cronjob("0 3 * * *") + "  - ]\n",
        cronjob("0 3 * * *").replace("CronJob", "Cronjob"),
        cronjob("0 3 * * *").replace("  schedule", "  #") + "    schedule: '@daily'\n",
        "- {op: replace, path: /spec/schedule, value: '@daily'}\n",
    ],
)
def test_a_manifest_that_cannot_be_read_is_passed_over(write, text):
    found = inventory(write({"chart/templates/job.yaml": text}))
    assert (found["jobs"], [sign["file"] for sign in found["passed_over"]]) == ([], ["chart/templates/job.yaml"])


def test_a_name_keeps_what_tells_entries_apart(write):
    names = {
        "flock -n /var/lock/a /usr/bin/python3 /srv/manage.py sync_s3 --days 30": "python3 manage.py sync_s3 --days 30",
        "bash -lc 'cd /srv && python -m shop.bill'": "python -m shop.bill",
        "curl -fsS https://shop.test/api/cron?job=digest": "curl -fsS https://shop.test/api/cron?job=digest",
    }
    folder = write({"crontab.staging": "".join(f"0 3 * * * {command}\n" for command in names)})
    assert {job["name"] for job in inventory(folder)["jobs"]} == set(names.values())


def test_a_missing_field_is_an_error_and_the_command_is_no_part_of_the_schedule(write):
    result = invoke("lint", write({"crontab": "0 3 * * PGPASSWORD=hunter2 backup\n"}), "--format", "json")
    assert [finding["rule"] for finding in result.json["findings"]] == ["invalid-schedule"]
    assert "hunter2" not in result.out


def test_a_sixth_field_is_no_part_of_the_command(write):
    (job,) = inventory(write({"crontab": "0 0 3 * * 1 backup\n", "cron/start": "$PYTHON run.py\n"}))["jobs"]
    assert (job["name"], job["cron"]) == ("backup", "0 0 3 * * 1")


def test_a_drop_in_overrides_its_timer(write):
    override = "[Timer]\nOnCalendar=\nOnCalendar=weekly\n"
    (job,) = inventory(write({"a.timer": "[Timer]\nOnCalendar=daily\n", "a.timer.d/b.conf": override}))["jobs"]
    assert (job["cron"], job["file"]) == ("0 0 * * 1", "a.timer.d/b.conf")


def test_an_entry_under_a_templates_if_is_conditional(write):
    jobs = inventory(write({"crontab.j2": "{% if primary %}\n0 3 * * * a\n{% endif %}\n0 4 * * * b\n"}))["jobs"]
    assert [job["state"] for job in jobs] == ["conditional", None]


def test_a_cronjob_may_be_json(write):
    text = '{"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "a"}, "spec": {"schedule": "@daily"}}'
    assert [job["name"] for job in inventory(write({"cronjob.json": text}))["jobs"]] == ["a"]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("crontab", "@Daily backup\n"),
        ("crontab", "0\N{NO-BREAK SPACE}3 * * * backup\n"),
        ("crontab", "0 3 backup\n"),
        ("a.timer", "[Timer]\nonCalendar=daily\n"),
        ("a.timer", "[timer]\nOnCalendar=daily\n"),
    ],
)
def test_a_mistyped_entry_is_passed_over(write, file, text):
    found = inventory(write({file: text}))
    assert (found["jobs"], [sign["file"] for sign in found["passed_over"]]) == ([], [file])


def test_a_units_lines_are_continued_and_reset(write):
    service = "[Service]\nExecStart=cronctl exec old -- a\nExecStart=\nExecStart=cronctl exec \\\n# why\n  new -- a"
    (job,) = inventory(write({"a.timer": "[Timer]\n; why\nOnCalendar=Mon \\\n  06:00", "a.service": service}))["jobs"]
    assert (job["name"], job["cron"], job["line"]) == ("new", "0 6 * * 1", 3)


def test_yes_suspends_a_cronjob(write):
    (job,) = inventory(write({"a.yaml": cronjob("0 3 * * *", spec="suspend: yes")}))["jobs"]
    assert job["state"] == "paused"


def test_cron_tz_is_not_given_as_certain(write):
    (job,) = inventory(write({"crontab": "CRON_TZ=Europe/Oslo\n0 3 * * * backup\n"}))["jobs"]
    assert job["timezone"] == "Europe/Oslo"
    assert "Debian" in job["unresolved"]
