import pytest

from cronctl.config import load_config
from cronctl.config.deployment import BadRole, Roles
from cronctl.errors import CronctlError

GATE, BOTH = Roles(gate="ON"), Roles(variable="ROLE", gate="ON")


@pytest.mark.parametrize(
    ("roles", "environment", "role"),
    [
        (Roles(), {"CRON_ROLE": "api", "CRONS_ENABLED": "false"}, "api"),
        (GATE, {"ON": "true", "CRON_ROLE": "api"}, "all"),
        (GATE, {"ON": "false"}, None),
        (GATE, {}, None),
        (BOTH, {"ON": "true", "ROLE": "worker"}, "worker"),
        (BOTH, {"ROLE": "nonsense"}, None),
    ],
)
def test_only_the_configured_variables_decide(roles, environment, role):
    assert roles.role_in(environment) == role


@pytest.mark.parametrize(
    ("roles", "environment", "message"),
    [
        (Roles(), {"CRONS_ENABLED": "true"}, "CRON_ROLE is not set. Set it to api, worker or all."),
        (Roles(), {"CRON_ROLE": ""}, "CRON_ROLE is empty"),
        (Roles(), {"CRON_ROLE": "Worker"}, "CRON_ROLE is 'Worker'"),
        (GATE, {"ON": "1"}, "ON is '1'. Set it to true or false."),
        (GATE, {"ON": ""}, "ON is empty"),
        (BOTH, {"ON": "true"}, "ROLE is not set"),
    ],
)
def test_nothing_is_guessed(roles, environment, message):
    with pytest.raises(BadRole, match=message):
        roles.role_in(environment)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("roles: {variable: X, gate: X}", "must be different"),
        ("deployments: {prod: {files: []}}", "at least one file"),
        ("deployments: {prod: {files: [a], scale: {web: -1}}}", "cannot be negative"),
    ],
)
def test_a_mistake_is_named(write, text, message):
    with pytest.raises(CronctlError, match=message):
        load_config(write({"cronctl.yaml": text}))
