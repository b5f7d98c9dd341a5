import sys

import pytest

from cronctl.text.progress import counting


@pytest.mark.parametrize(
    ("on_terminal", "quiet_seconds", "shown"), [(True, 0, "\r2 MB\r5 MB\r    \r"), (True, 3600, ""), (False, 0, "")]
)
def test_only_a_long_wait_on_a_terminal_is_counted_and_then_erased(
    capsys, monkeypatch, on_terminal, quiet_seconds, shown
):
    monkeypatch.setattr("cronctl.text.progress.QUIET_SECONDS", quiet_seconds)
    monkeypatch.setattr("cronctl.text.progress.REDRAW_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: on_terminal)
    with counting("{} MB".format) as advance:
        advance(2)
        advance(3)
    assert capsys.readouterr() == ("", shown)
