import os

import pytest

from cronctl.config.deployment import Deployment, Roles
from cronctl.deployment.selection import SelectedDeployment
from cronctl.deployment.whole import check_deployment


@pytest.fixture
def check(write, monkeypatch):
    """Writes the files and checks those named, by default the first, in a shell that has only `shell`."""

    def run(files, *named, shell=None, roles=None, inventory=None, **options):
        monkeypatch.chdir(write(files))
        monkeypatch.setattr(os, "environ", {"PYTEST_CURRENT_TEST": ""} | (shell or {}))
        deployment = Deployment(named or (next(iter(files)),), **options)
        checked = check_deployment(SelectedDeployment(deployment), roles or Roles(), inventory)
        checked.roles = {one.name: one.role or one.invalid_value or one.no_role for one in checked.processes}
        checked.replicas = {one.name: str(one.replicas) for one in checked.processes}
        checked.rules = [finding.rule for finding in checked.findings]
        return checked

    return run
