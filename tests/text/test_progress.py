import sys

import pytest

from cronctl.text.progress import counting

ERASE_LINE = "\x1b[2K"


@pytest.fixture
def count(capsys, monkeypatch):
    def run(*, on_terminal, quiet_seconds):
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setattr(sys.stderr, "isatty", lambda: on_terminal)
        with counting("[{}] MB".format, quiet_seconds=quiet_seconds) as advance:
            advance(2)
            print("a result")
        out, err = capsys.readouterr()
        assert out == "a result\n"
        return err

    return run


def test_a_long_wait_on_a_terminal_is_counted_and_then_erased(count):
    drawn = count(on_terminal=True, quiet_seconds=0)
    assert "[2] MB" in drawn
    assert drawn.endswith(ERASE_LINE)


@pytest.mark.parametrize(("on_terminal", "quiet_seconds"), [(True, 3600), (False, 0)])
def test_a_short_wait_or_a_pipe_shows_nothing(count, on_terminal, quiet_seconds):
    assert count(on_terminal=on_terminal, quiet_seconds=quiet_seconds) == ""
