import shlex
import subprocess

import pytest

from cronctl.deployment.start_command import StartCommand
from cronctl.formats.variables import EnvValue


def received(command, given):
    return StartCommand(shlex.split(command)).passes_on("R", given and EnvValue(given))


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
        "sh -c 'echo R=$R >/dev/null; APP'",
        "sh -c \"sh -c 'R= APP'\"",
    ],
)
def test_the_value_is_the_one_that_a_real_shell_passes_on(command, given):
    environment = {"PATH": "/usr/bin:/bin"} | ({"R": given} if given else {})
    real = subprocess.run(
        shlex.split(command.replace("APP", "printenv R")), env=environment, capture_output=True, text=True
    )
    found = received(command, given)
    assert not (found and found.unknown)
    assert (found and found.value) == (real.stdout.strip() if real.stdout else None)


@pytest.mark.parametrize(
    "command",
    [
        "sh -c 'R=$(cat role) app'",
        "sh -c 'R=${ROLE:-worker} app'",
        "sh -c 'if test -f a; then export R=worker; fi; app'",
        "sh -c 'test -f a || export R=worker; app'",
        "sh -c 'R=worker app & app'",
        "sh -c 'R=worker app && notify'",
        "sh -c 'R=worker; app'",
        'sh -c "R=\'worker app"',
        "start.sh R=worker",
    ],
)
def test_what_depends_on_the_run_is_unknown(command):
    assert received(command, None).unknown
