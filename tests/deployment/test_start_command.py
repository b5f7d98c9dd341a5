import json
import shlex
import subprocess

import pytest

from cronctl.config.deployment import Roles


@pytest.fixture
def received(check):
    def run(command, given=None, **files):
        words = [word.replace("$", "$$") for word in shlex.split(command)]
        service = {"build": ".", "command": words or None, "environment": {"R": given} if given else {}}
        compose = {"compose.yaml": json.dumps({"services": {"app": service}})}
        return check(compose | files, roles=Roles(variable="R"), processes=("app",)).roles["app"]

    return run


@pytest.mark.parametrize("given", ["api", None])
@pytest.mark.parametrize(
    "command",
    [
        "APP",
        "env A=1 R=worker APP",
        "env -u R APP",
        "nice env R=worker sh -c 'APP'",
        "sh -c 'R=worker APP'",
        "sh -c 'OUR=worker APP'",
        "sh -ec 'true && A=1 R=\"worker\" exec APP 2>&1'",
        "sh -c 'export R=worker; APP | cat'",
        "sh -c '# R=all\nexport A R=worker\n\nexec env R=all \\\n APP'",
        "sh -c 'unset R && APP'",
        "sh -c 'R=${R:-worker} APP'",
        "sh -c 'R=worker; export R; APP'",
        "sh -c 'true | R=worker APP'",
        "sh -c 'echo R=$R >/dev/null; APP'",
        "sh -c \"sh -c 'R= APP'\"",
    ],
)
def test_the_value_is_the_one_that_a_real_shell_passes_on(received, command, given):
    environment = {"PATH": "/usr/bin:/bin"} | ({"R": given} if given else {})
    real = subprocess.run(
        shlex.split(command.replace("APP", "printenv R")), env=environment, capture_output=True, text=True
    )
    assert received(command, given) == {"": "none", "\n": "invalid"}.get(real.stdout, real.stdout.strip())


@pytest.mark.parametrize(
    "command",
    [
        "sh -c 'R=$(cat role) app'",
        "sh -c '(export R=worker); app'",
        "sudo R=worker node main.js",
        "sh -c 'if test -f a; then export R=worker; fi; app'",
        "sh -c 'test -f a || export R=worker; app'",
        "sh -c 'R=worker app & app'",
        "sh -c 'R=worker app && notify'",
        "sh -c 'R=worker; app'",
        'sh -c "R=\'worker app"',
        "start.sh R=worker",
    ],
)
def test_what_depends_on_the_run_is_unknown(received, command):
    assert received(command) == "unresolved"


ENTRYPOINT = 'FROM node\nENTRYPOINT ["./in.sh"]\nCMD ["node", "main.js"]'
PACKAGE = json.dumps({"scripts": {"start": "cross-env R=all node main.js"}})


@pytest.mark.parametrize(
    ("command", "files", "roles"),
    [
        ("", {"Dockerfile": "FROM node\nENV R=worker"}, ["api", "worker"]),
        ("env R=all node seed-jobs.js", {}, ["all", "all"]),
        ("npm start", {"package.json": PACKAGE}, ["all", "all"]),
        ("", {"Dockerfile": ENTRYPOINT, "in.sh": 'export R=${R:-all}\nR=api node seed.js\nexec "$@"'}, ["api", "all"]),
        ("supervisord -c s.conf", {"s.conf": '[program:a]\ncommand=node a\nenvironment=A=1,R="all"'}, ["all", "all"]),
        ("sh -c 'R=$SECRET node a'", {"Dockerfile": "FROM node\nENV SECRET=hunter2"}, ["invalid", "invalid"]),
    ],
)
def test_the_image_and_its_scripts_give_or_change_the_role(received, command, files, roles):
    assert [received(command, given, **files) for given in ("api", None)] == roles
