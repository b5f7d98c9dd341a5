from cronctl.output.records import print_records

HEADERS, ROWS = ("JOB", "STATE", "WHY"), [("pay", "off", "the bank is down until noon"), ("mail", "on", None)]


def printed(capsys, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    print_records(HEADERS, ROWS, columns=2)
    return capsys.readouterr().out.splitlines()


def test_what_fits_is_one_line_a_row(capsys, monkeypatch):
    assert printed(capsys, monkeypatch, 80)[1:] == ["pay   off    the bank is down until noon", "mail  on"]


def test_long_columns_move_below_their_row(capsys, monkeypatch):
    assert printed(capsys, monkeypatch, 30) == [
        "JOB   STATE",
        "pay   off",
        "  why: the bank is down until",
        "       noon",
        "mail  on",
    ]
