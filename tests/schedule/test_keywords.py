import pytest

from cronctl.schedule import InvalidSchedule, NotModelled, dropped_items, from_keywords, parse


@pytest.mark.parametrize(
    ("dialect", "keywords", "string"),
    [
        ("celery", {"hour": 7}, "* 7 * * *"),
        ("celery", {"minute": {30, 5}, "hour": range(8, 10), "day_of_week": "1-5"}, "5,30 8,9 * * mon-fri"),
        ("celery", {"minute": "0, 30", "day_of_week": "sunday"}, "0,30 * * * sun"),
        ("apscheduler", {"hour": 7, "minute": None}, "0 7 * * *"),
        ("apscheduler", {"day_of_week": "0,5-6"}, "0 0 * * mon,sat,sun"),
        ("apscheduler", {"second": "*/10"}, "*/10 * * * * *"),
        ("apscheduler", {"year": "*"}, "0 0 1 1 *"),
        ("huey", {"minute": "0, 15", "day_of_week": 1}, "0 * * * 1"),
    ],
)
def test_the_equal_string(dialect, keywords, string):
    assert from_keywords(dialect, keywords) == string


@pytest.mark.parametrize(
    ("dialect", "keywords"),
    [
        ("celery", {"day_of_week": "mon, wed"}),
        ("celery", {"minute": ""}),
        ("huey", {"minute": [0, 30]}),
        ("huey", {"minute": "0, 30", "strict": True}),
        ("apscheduler", {"minute": [0, 30]}),
        ("apscheduler", {"minute": "0 7"}),
    ],
)
def test_what_the_engine_rejects_stays_rejected(dialect, keywords):
    string = from_keywords(dialect, keywords)
    with pytest.raises(InvalidSchedule):
        parse(string, dialect)


@pytest.mark.parametrize("keywords", [{"week": 10}, {"year": 2030}, {"day": "2nd fri"}, {"hours": 1}])
def test_no_string_is_made_up(keywords):
    with pytest.raises(NotModelled):
        from_keywords("apscheduler", keywords)


def test_only_huey_drops_items():
    assert dropped_items("huey", {"minute": "0, 15,30", "hour": 3}) == ["15"]
    assert dropped_items("celery", {"minute": "0, 15"}) == []
