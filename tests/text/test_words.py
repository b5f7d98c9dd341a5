from cronctl.text.words import format_duration


def test_spans():
    spans = [format_duration(seconds) for seconds in (-3, 0.25, 59.9, 60, 125, 3601, 302_400)]
    assert spans == ["0 s", "250 ms", "59 s", "1 min", "2 min 5 s", "1 h", "3 d 12 h"]
