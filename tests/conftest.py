import os

import pytest
from hypothesis import settings

pytest_plugins = ["tests.support.cli", "tests.support.databases", "tests.support.operating"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every server, so a skip there is a failure."""
    report = yield
    if report.skipped and os.environ.get("CRONCTL_TEST_NO_SKIPS"):
        report.outcome = "failed"
    return report
