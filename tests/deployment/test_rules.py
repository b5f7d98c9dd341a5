import pytest

from cronctl.config.deployment import Roles
from cronctl.errors import CronctlError
from cronctl.jobs import Flag, Inventory, Job, Problem
from tests.deployment.compose_cases import services


def inventory(*scopes, scheduler="cron", **fields):
    jobs = [
        Job(name=f"j{n}", file="a.ts", line=n, via="@Cron", scope=one, scheduler=scheduler)
        for n, one in enumerate(scopes)
    ]
    return Inventory(jobs=tuple(jobs), **fields)


def deployment(*values, variable="CRON_ROLE"):
    return {
        "c.yaml": services(*(f"p{n}: {{image: app, environment: [{variable}={one}]}}" for n, one in enumerate(values)))
    }


UNREAD = (Problem(file="b.ts", reason="unreadable", may_hold_job=True),)


@pytest.mark.parametrize(
    ("roles", "known", "rules"),
    [
        (["all"], None, []),
        (["api", "worker"], None, []),
        (["api"], None, ["scope-uncovered"]),
        (["worker"], None, ["scope-uncovered"]),
        (["worker"], inventory("worker", "both"), []),
        (["worker"], inventory("worker", problems=UNREAD), ["scope-uncovered"]),
        (["all", "api"], inventory("worker"), ["all-beside-split"]),
        (["all", "all"], None, ["multiple-workers"]),
        (["api", "worker", "worker"], inventory("worker", "api"), ["multiple-workers"]),
        (["api", "worker", "worker"], inventory("worker", scheduler="bullmq"), []),
        (["all", "all"], inventory(None, scheduler="cronctl"), []),
        (["all", "all"], inventory(None), ["multiple-workers"]),
        (["all", "all"], inventory("worker", scheduler="cronctl", problems=UNREAD), ["multiple-workers"]),
        (["api", "api", "worker"], inventory("worker", "api"), ["replicated-api-jobs"]),
        (["api", "api", "worker"], inventory("worker", "both"), []),
        (["api", "api", "worker"], None, ["replicated-api-jobs"]),
    ],
)
def test_a_combination_of_roles_is_judged_against_the_jobs(check, roles, known, rules):
    assert check(deployment(*roles), inventory=known).rules == rules


def test_an_uncovered_scope_counts_its_jobs(check):
    [finding] = check(deployment("api"), inventory=inventory("worker", "worker", "api", "both")).findings
    assert finding.message.startswith("2 worker jobs would run nowhere")


@pytest.mark.parametrize(
    ("gates", "known", "roles", "rules"),
    [
        (["true", "false"], None, ["all", "off"], []),
        (["true", "true"], None, ["all", "all"], ["multiple-workers"]),
        (["true", "true"], inventory(None, scheduler="bullmq"), ["all", "all"], []),
        (["true", "1"], None, ["all", "1"], ["role-invalid"]),
        (["false"], None, ["off"], ["scope-uncovered"]),
    ],
)
def test_every_enabled_replica_is_a_worker(check, gates, known, roles, rules):
    checked = check(deployment(*gates, variable="ON"), roles=Roles(gate="ON"), inventory=known)
    assert (list(checked.roles.values()), checked.rules) == (roles, rules)


def test_an_unset_gate_is_off_and_not_missing(check):
    files = {"c.yaml": services("a: {image: app, environment: [ON=true]}", "b: {image: app}")}
    checked = check(files, roles=Roles(gate="ON"))
    assert (checked.roles, checked.rules) == ({"a": "all", "b": "off"}, [])


def test_a_gate_is_suggested_and_never_assumed(check):
    [finding] = check(deployment("true", variable="CRONS_ENABLED")).findings
    assert (finding.rule, "--gate CRONS_ENABLED" in finding.help) == ("role-missing", True)


def test_an_application_without_scopes_is_not_told_to_set_a_role(check):
    checked = check(deployment("3000", variable="PORT"), inventory=inventory(None))
    assert (list(checked.roles), checked.rules) == (["p0"], [])


APPLICATION = {
    "c.yaml": services(
        "api: {build: ., env_file: a.env}",
        "built: {build: {context: ./, dockerfile: Dockerfile}, image: 'registry:5000/app:2'}",
        "older: {image: 'registry:5000/app:1@sha256:00'}",
        "front: {build: web}",
        "db: {image: 'postgres:16', env_file: a.env}",
    ),
    "a.env": "CRON_ROLE=all",
}


def test_the_application_is_what_sets_the_role_or_is_made_alike(check):
    checked = check(APPLICATION)
    assert (checked.roles, checked.others) == ({"api": "all", "built": "none", "older": "none"}, ["front", "db"])
    assert list(check(APPLICATION, processes=("front",), ignore=("older",)).roles) == ["api", "built", "front"]
    with pytest.raises(CronctlError, match=r"has no fron. Did you mean front\?"):
        check(APPLICATION, processes=("fron",))


@pytest.mark.parametrize(
    ("line", "shown", "evidence"),
    [
        ("CRON_ROLE=", "", None),
        ("CRON_ROLE=Worker", "Worker", "letter case"),
        ("CRON_ROLE='api '", "api ", "quotes or spaces"),
        ("CRON_ROLE=jobs", "jobs", None),
        ("X=API\nCRON_ROLE=$X", "API", "letter case"),
        ("PASSWORD=hunter2\nMY_ROLE=$PASSWORD\nCRON_ROLE=$MY_ROLE", None, "not printed"),
        ("WORKER_ROLE=jobs\nCRON_ROLE=$WORKER_ROLE", "jobs", None),
        ("WORKER_ROLE=$$\nCRON_ROLE=$WORKER_ROLE", "$", None),
        ("SERVICE_ROLE=hunter2\nCRON_ROLE=$SERVICE_ROLE", None, "not printed"),
        ('CRON_ROLE="api\nPASSWORD=hunter2"', None, "not printed"),
    ],
)
def test_an_invalid_value_is_printed_unless_it_may_be_another_variables(check, line, shown, evidence):
    checked = check({"a.env": line})
    assert (checked.rules, checked.processes[0].invalid_value) == (["role-invalid"], shown)
    assert evidence is None or evidence in checked.findings[0].detail
    assert "hunter2" not in repr(checked)


FLAGGED = inventory("worker", flags=(Flag(key="PAY_IN", value="PayIn", file="a.ts", line=1),))


@pytest.mark.parametrize(
    ("value", "known", "helps"),
    [
        ("*", FLAGGED, []),
        ("", FLAGGED, []),
        ("PayIn,", FLAGGED, []),
        ("Anything", inventory("worker"), []),
        ("PAY_IN", FLAGGED, ["write PayIn"]),
        ("PayIn, PayIn", FLAGGED, ["write PayIn"]),
        ("PayInn,*", FLAGGED, ["Did you mean PayIn?", "* must be the whole value"]),
        ('"PayIn\nKEYS=old,hunter2"', FLAGGED, ["lists the flags"] * 2),
        ("$PASSWORD", FLAGGED, ["lists the flags"]),
    ],
)
def test_the_disabled_list_holds_only_flags_values(check, value, known, helps):
    checked = check({"a.env": f"PASSWORD=hunter2\nCRON_ROLE=api\nDISABLED_PROCESSES={value}"}, inventory=known)
    assert checked.rules == ["unknown-disabled-flag"] * len(helps)
    assert all(help in finding.help for help, finding in zip(helps, checked.findings, strict=True))
    assert "hunter2" not in repr(checked)


def test_one_env_file_is_a_process_and_several_are_a_deployment(check):
    files = {"api.env": "CRON_ROLE=api", "settings": "# by its content\nCRON_ROLE=all", "empty.env": ""}
    assert check(files).rules == []
    assert check(files, "empty.env").rules == ["role-missing"]
    assert check(files, "api.env", "settings").rules == ["all-beside-split", "replicated-api-jobs"]


def test_a_procfiles_processes_share_its_env_file(check):
    procfile = "# types\r\nweb: node main\r\nclock: CRON_ROLE=worker node main\r\nrelease: npm run migrate\r\n"
    checked = check({"Procfile": procfile.encode(), ".env": "CRON_ROLE=api"})
    assert (checked.roles, checked.rules) == ({"web": "api", "clock": "worker"}, [])
    assert check({"Procfile": procfile.encode()}, scale={"clock": 2}).rules == ["multiple-workers"]


@pytest.mark.parametrize("named", [".env", "Procfile"])
def test_an_applications_own_env_file_may_hold_what_dotenv_skips(check, named):
    checked = check({".env": "KEY=-----BEGIN\nab+/c\nCRON_ROLE=all\n// the end", "Procfile": "web: app"}, named)
    assert (list(checked.roles.values()), checked.rules) == (["all"], [])
    assert [warning.split()[0] for warning in checked.warnings] == [".env:2:", ".env:4:"]
