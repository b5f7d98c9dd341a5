from cronctl.output.table import table

HEADERS = ["JOB", "UNUSED", "WHEN", "FILE"]
ROWS = [["Payouts::send", None, "every 5 minutes from Monday to Friday", "src/payouts/payouts.service.ts"]]


def test_a_pipe_gets_one_line_a_record_without_empty_columns(monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)
    header, row = table(HEADERS, ROWS, optional=["FILE"])
    assert header.split() == ["JOB", "WHEN", "FILE"]
    assert header.index("FILE") == row.index("src/")


def test_a_narrow_terminal_wraps_prose_labels_the_rest_and_cuts_no_name(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    assert table(HEADERS, ROWS, prose=["WHEN"]) == [
        "JOB            WHEN",
        "Payouts::send  every 5 minutes from",
        "               Monday to Friday",
        "  file: payouts.service.ts",
    ]


def test_an_optional_column_goes_before_a_row_takes_two_lines(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    assert table(HEADERS, ROWS, optional=["FILE"])[1:] == ["Payouts::send  every 5 minutes from Monday to Friday"]


def test_a_long_column_moves_below_the_rows_that_have_it(monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    rows = [("pay", "off", "the bank is down until noon"), ("mail", "on", None)]
    assert table(("JOB", "STATE", "WHY"), rows) == [
        "JOB   STATE",
        "pay   off",
        "  why: the bank is down until",
        "       noon",
        "mail  on",
    ]


def test_one_long_name_takes_a_line_of_its_own_and_squeezes_no_other_row(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    rows = [("x" * 35, "every five minutes"), *[("pay", "every five minutes")] * 30]
    assert table(("JOB", "WHEN"), rows)[1:4] == ["x" * 35, "     every five minutes", "pay  every five minutes"]


def test_escape_sequences_are_spelt_out():
    assert table(["JOB"], [["a\x1b[2J\nb"]])[1] == r"a\x1b[2J\nb"


def test_a_long_word_in_prose_keeps_the_columns_apart(monkeypatch):
    monkeypatch.setenv("COLUMNS", "26")
    lines = table(["WHEN", "JOB"], [["2027-01-01T00:00:00+00:00 or later", "close"]], prose=["WHEN"])
    assert lines[1:] == ["2027-01-01T00:00:00+00:00", "or later", "  job: close"]


def test_an_empty_cell_is_a_dash_unless_it_ends_the_line():
    rows = [["pay", "api", "late"], ["mail", None, None]]
    assert table(["JOB", "ROLE", "NOTE"], rows)[2] == "mail  -"


def test_a_command_in_prose_stays_on_one_line_to_be_copied(monkeypatch):
    monkeypatch.setenv("COLUMNS", "24")
    assert table(["HELP"], [["it is mended by `cronctl db upgrade`, if"]], prose=["HELP"])[1:] == [
        "it is mended by",
        "`cronctl db upgrade`, if",
    ]


def test_a_file_loses_its_folders_and_a_time_its_day_before_a_row_takes_two_lines(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    rows = [["pay", "2030-01-15T14:00:05+01:00", "src/payouts/pay.ts:7"]]
    assert table(["JOB", "AT", "FILE"], rows)[1:] == ["pay  14:00:05  pay.ts:7"]
