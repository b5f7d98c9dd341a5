import os
import signal

import pytest
from hypothesis import settings

pytest_plugins = ["tests.support.cli", "tests.support.databases", "tests.support.operating"]

# A background job or nohup ignores these, and the processes under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every server, so a skip there is a failure."""
    report = yield
    if report.skipped and os.environ.get("CRONCTL_TEST_NO_SKIPS"):
        report.outcome = "failed"
    return report
