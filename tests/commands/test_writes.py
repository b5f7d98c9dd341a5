import pytest

from tests.support.databases import sql
from tests.support.operating import hold

RELEASE = ("lease", "release", "old")


@pytest.fixture
def reasons(sqlite):
    """The audited reasons, after checking that the lease went exactly if there is a record."""
    hold(sqlite, "old", left=-1)

    def read():
        recorded = [reason for (reason,) in sql(sqlite, "SELECT reason FROM cronctl_audit")]
        assert len(recorded) + len(sql(sqlite, "SELECT * FROM cron_lease")) == 1
        return recorded

    return read


@pytest.mark.parametrize(
    ("options", "typed", "code", "recorded"),
    [
        (("--reason", "r", "--yes"), None, 0, ["r"]),
        (("--reason", "r"), None, 2, []),
        (("--yes",), None, 2, []),
        (("--yes", "--reason", " "), None, 2, []),
        (("--yes", "--reason", "caf\udce9"), None, 0, ["caf?"]),
        (("--dry-run",), None, 0, []),
        (("--dry-run", "--yes", "--reason", "r"), None, 0, []),
        (("--reason", "r"), ["Y"], 0, ["r"]),
        (("--reason", "r"), [""], 1, []),
        (("--reason", "r"), ["no"], 1, []),
        (("--reason", "r"), [], 1, []),
        ((), ["typed", "yes"], 0, ["typed"]),
        ((), ["", "yes"], 2, []),
    ],
)
def test_a_write_needs_consent_and_a_reason(sqlite, operate, reasons, options, typed, code, recorded):
    result = operate(sqlite, *RELEASE, *options, typed=typed)
    assert (result.code, reasons()) == (code, recorded)
    shown = result.out + result.err
    assert sqlite.name in shown
    assert "expired, owner worker:" in shown


def test_json_is_one_object_and_the_preview_goes_to_stderr(sqlite, operate, reasons):
    result = operate(sqlite, *RELEASE, "--dry-run", "--format", "json")
    assert (result.json["dry_run"], result.json["changes"][0]["after"], reasons()) == (True, "released", [])
    assert "BEFORE" in result.err


def test_whoever_is_asked_sees_the_preview_though_stdout_is_piped(sqlite, operate, reasons):
    assert "BEFORE" in operate(sqlite, *RELEASE, "--reason", "r", typed=["n"]).err
