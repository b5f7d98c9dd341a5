from cronctl.output.table import table

HEADERS = ["JOB", "UNUSED", "WHEN", "FILE"]
ROWS = [["Payouts::send", None, "every 5 minutes from Monday to Friday", "src/payouts/payouts.service.ts"]]


def test_a_pipe_gets_one_line_a_record_without_empty_columns(monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)
    header, row = table(HEADERS, ROWS)
    assert header.split() == ["JOB", "WHEN", "FILE"]
    assert header.index("FILE") == row.index("src/")


def test_a_narrow_terminal_wraps_prose_and_cuts_no_name(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    assert table(HEADERS, ROWS, prose=["WHEN"])[2:] == [
        "Payouts::send  every 5 minutes from",
        "               Monday to Friday",
        "    src/payouts/payouts.service.ts",
    ]


def test_escape_sequences_are_spelt_out():
    assert table(["JOB"], [["a\x1b[2J\nb"]])[1] == r"a\x1b[2J\nb"


def test_a_long_word_in_prose_keeps_the_columns_apart(monkeypatch):
    monkeypatch.setenv("COLUMNS", "26")
    lines = table(["WHEN", "JOB"], [["2027-01-01T00:00:00+00:00 or later", "close"]], prose=["WHEN"])
    assert lines[2:] == ["2027-01-01T00:00:00+00:00", "or later", "    close"]


def test_an_empty_cell_is_a_dash_unless_it_ends_the_line():
    rows = [["pay", "api", "late"], ["mail", None, None]]
    assert table(["JOB", "ROLE", "NOTE"], rows)[2] == "mail  -"
