import fnmatch
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cronctl.errors import CronctlError
from cronctl.jobs import Place
from tests.deployment.compose_cases import CASES, a, services

API = "environment: [CRON_ROLE=api]"


@pytest.mark.parametrize(("files", "role"), CASES.values(), ids=CASES)
def test_the_role_is_the_one_that_compose_gives(check, files, role):
    checked = check(files, *fnmatch.filter(files, "*[0-9].yaml"), processes=("a",))
    assert checked.roles["a"] == (role or "none")


def test_a_dropped_value_is_pointed_out(check):
    [warning] = check(CASES["a value that repeats an earlier one is dropped"][0]).warnings
    assert warning.startswith("1.yaml:4: Compose 5.5 drops this CRON_ROLE")


def test_the_source_is_where_the_value_is_written(check):
    compose = "x-role: &role worker\n" + services(
        "anchor: {image: app, environment: {CRON_ROLE: *role}}",
        "file: {image: app, env_file: a.env}",
        "dotenv: {image: app, environment: [CRON_ROLE=$A]}",
        "shell: {image: app, environment: [CRON_ROLE=$B]}",
    )
    checked = check(
        {"c.yaml": compose, "a.env": "X='1\n2'\n\nCRON_ROLE=api", ".env": "B=all\nA=api"}, shell={"B": "api"}
    )
    assert [(one.source, one.note) for one in checked.processes] == [
        (Place("c.yaml", 1), None),
        (Place("a.env", 4), None),
        (Place(".env", 2), "A, used at c.yaml:5"),
        (Place("c.yaml", 6), "B from this shell"),
    ]


def test_replicas_are_inherited_interpolated_and_overruled(check):
    compose = services(
        f"a: {{image: app, {API}, scale: 3}}",
        "b: {extends: a}",
        "c: {extends: a, scale: !reset null, deploy: {replicas: '${N:-0}'}}",
        "d: {extends: a}",
        f"e: {{image: app, {API}, deploy: {{mode: global}}}}",
    )
    assert check({"c.yaml": compose}, scale={"d": 7}).replicas == {
        "a": "3",
        "b": "3",
        "c": "0",
        "d": "7",
        "e": "1 or more",
    }


@pytest.mark.parametrize(
    ("options", "active"),
    [
        ({}, False),
        ({"profiles": ("jobs",)}, True),
        ({"profiles": ("*",)}, True),
        ({"shell": {"COMPOSE_PROFILES": "x, jobs"}}, True),
        ({"shell": {"COMPOSE_PROFILES": "jobs"}, "profiles": ("x",)}, False),
    ],
)
def test_a_profile_decides_whether_the_worker_runs(check, options, active):
    compose = services(
        f"a: {{image: app, {API}}}", "w: {image: app, profiles: [jobs], environment: [CRON_ROLE=worker]}"
    )
    checked = check({"c.yaml": compose}, **options)
    assert ("w" in checked.roles, checked.rules) == (active, [] if active else ["scope-uncovered"])
    assert active or "w is behind the profile jobs" in checked.findings[0].detail


@pytest.mark.parametrize(
    ("options", "role"),
    [
        ({"shell": {"COMPOSE_ENV_FILES": ".env,prod.env"}}, "worker"),
        ({"shell": {"COMPOSE_ENV_FILES": "prod.env"}, "env_files": (".env",)}, "api"),
        ({"shell": {"COMPOSE_DISABLE_ENV_FILE": "true"}}, "all"),
    ],
)
def test_the_shell_can_choose_the_env_files(check, options, role):
    files = {"c.yaml": a("environment: ['CRON_ROLE=${ROLE:-all}']"), ".env": "ROLE=api", "prod.env": "ROLE=worker"}
    assert check(files, **options).roles == {"a": role}


def test_a_command_overrides_the_environment_until_a_later_file_clears_it(check):
    files = {"1.yaml": a(f"{API}, command: 'sh -c \"CRON_ROLE=all node main\"'"), "2.yaml": a("command: null")}
    assert check(files).roles == {"a": "all"}
    assert check(files, *files).roles == {"a": "api"}


@pytest.mark.parametrize(
    ("body", "role"),
    [
        ("env_file: absent.env", "unresolved"),
        ("env_file: [a.env, absent.env]", "unresolved"),
        ("env_file: [absent.env, a.env]", "all"),
        ("environment: ['CRON_ROLE=${ROLE:?}']", "unresolved"),
        ("environment: [CRON_ROLE=all, 'PASSWORD=${PASSWORD:?}'], env_file: absent.env", "all"),
    ],
)
def test_what_is_not_here_matters_only_if_it_may_hold_the_role(check, body, role):
    checked = check({"c.yaml": a(body), "a.env": "CRON_ROLE=all"})
    assert (checked.roles, checked.rules) == ({"a": role}, ["role-unresolved"] * (role == "unresolved"))


DIAMONDS = {f"{n}.yaml": f"include: [{n + 1}.yaml, {n + 1}.yaml]" for n in range(30)} | {"30.yaml": "services: {}"}
MISTAKES = {
    "include cycle": ({"c.yaml": "include: [d.yaml]", "d.yaml": "include: [./c.yaml]"}, "c.yaml -> d.yaml -> c.yaml"),
    "include explosion": (DIAMONDS, "10,000 includes"),
    "remote include": ({"c.yaml": "include: ['https://me:hunter2@example.com/a.git']"}, "include is remote"),
    "absent include": ({"c.yaml": "include: [d.yaml]"}, "c.yaml:1: include names d.yaml, which does not exist"),
    "extends cycle": ({"c.yaml": services("a: {extends: b}", "b: {extends: a}")}, "circle: a -> b -> a"),
    "extends itself": ({"c.yaml": a("extends: {file: c.yaml, service: a}")}, "circle: a -> a"),
    "null byte": ({"c.yaml": 'include: ["a\\0"]'}, "include is not a path"),
    "absent base": ({"c.yaml": a("extends: b")}, "names the service b, which c.yaml does not have"),
    "two counts": ({"c.yaml": a("scale: 1, deploy: {replicas: 2}")}, "differs from deploy.replicas"),
    "count": ({"c.yaml": a("scale: $N"), ".env": "N=hunter2"}, "c.yaml:2: scale must be a whole number"),
    "environment": ({"c.yaml": a("environment: PASSWORD=hunter2")}, "must be a mapping or a list"),
    "service": ({"c.yaml": services("a: hunter2")}, "c.yaml:2: a must be a mapping"),
    "interpolation": ({"c.yaml": a("environment: ['CRON_ROLE=${hunter2']")}, "c.yaml:2: a ${...} is malformed"),
    "env file": ({"c.yaml": a("env_file: a.env"), "a.env": "A=1\nB='hunter2"}, "a.env:2: expected NAME=value"),
    "command": ({"c.yaml": a("command: sh -c 'CRON_ROLE=all hunter2")}, "a quote that is not closed"),
    "repeated key": ({"c.yaml": a("scale: 1, scale: 2")}, "c.yaml:2: not valid YAML: the key scale is given twice"),
    "utf-16": ({"c.yaml": a("env_file: a.env"), "a.env": "B=hunter2".encode("utf-16")}, "Save it as UTF-8"),
    "no services": ({"c.yaml": "services: {}"}, "Nothing to check"),
}


@pytest.mark.parametrize(("files", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_refusal_names_the_cause_and_no_value(check, files, message):
    with pytest.raises(CronctlError) as raised:
        check(files)
    assert message in str(raised.value)
    assert "hunter2" not in str(raised.value)


ROLES = st.none() | st.sampled_from(["api", "worker", "all"])
LAYERS = st.fixed_dictionaries(
    {
        "role": ROLES,
        "filed": ROLES,
        "scale": st.none() | st.integers(0, 3),
        "list": st.booleans(),
        "override": st.booleans(),
    }
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(LAYERS, min_size=1, max_size=5), st.integers(0, 5))
def test_the_last_word_wins_however_the_layers_are_written(check, layers, included):
    """Whether layers come as files in order or partly through `include`, as lists or as mappings."""
    files, role, filed, scale = {}, None, None, 1
    for number, layer in enumerate(layers):
        variables = {"PORT": str(number)} | ({"CRON_ROLE": layer["role"]} if layer["role"] else {})
        written = [f"{name}={value}" for name, value in variables.items()] if layer["list"] else variables
        body = f"env_file: {number}.env, environment: {'!override ' * layer['override']}{json.dumps(written)}"
        files[f"{number}.yaml"] = a(body + f", scale: {layer['scale']}" * (layer["scale"] is not None))
        files[f"{number}.env"] = f"CRON_ROLE={layer['filed']}" * bool(layer["filed"])
        role = layer["role"] or (None if layer["override"] else role)
        filed = layer["filed"] or filed
        scale = scale if layer["scale"] is None else layer["scale"]
    names = [name for name in files if name.endswith(".yaml")]
    files["top.yaml"] = f"include: [{{path: {json.dumps(names[:included])}}}]"
    checked = check(files, *["top.yaml"] * bool(included), *names[included:], processes=("a",))
    assert (checked.roles, checked.replicas) == ({"a": role or filed or "none"}, {"a": str(scale)})
