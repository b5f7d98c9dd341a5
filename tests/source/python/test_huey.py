import pytest

from tests.support.python_source import only_job, schedules, signs, zone

HEAD = "from huey import RedisHuey, crontab\nfrom huey.contrib.djhuey import db_periodic_task, periodic_task\n"


def task(decorator, head=HEAD):
    return f"{head}@{decorator}\ndef f(): ..."


@pytest.mark.parametrize(
    ("decorator", "expected"),
    [
        ("periodic_task(crontab(minute=0, hour='*/6'))", "0 */6 * * *"),
        ("db_periodic_task(crontab(5, 4, 3, 2, 1))", "5 4 3 2 1"),
        ("RedisHuey().periodic_task(validate_datetime=crontab.daily())", "0 0 * * *"),
        ("app.huey.periodic_task(crontab.hourly(hour=3))", "0 3 * * *"),
        ("periodic_task(lambda now: now.minute == 0)", None),
        ("app.queue.periodic_task(pick())", None),
    ],
)
def test_schedules(decorator, expected):
    assert schedules(task(decorator)) == [("f", expected)]


def test_crontab_is_known_by_its_import():
    files = {
        "own.py": "from huey import crontab as at",
        "app.py": task("q.periodic_task(at(5))", "from own import at\n"),
    }
    assert only_job(files).dialect == "huey"


def test_a_namesake_is_no_job():
    files = {"stats.py": "def periodic_task(name): ...", "app.py": HEAD + "import stats\nstats.periodic_task('a')"}
    assert schedules(files) == []


def test_what_the_schedule_hides():
    assert signs(task("periodic_task(crontab(hour=3))")) == [("omitted-minute", "f", 3)]
    assert signs(task("periodic_task(crontab(minute='0, 15'))")) == [("dropped-item", "f", 3)]
    assert only_job(task("periodic_task(crontab(minute='0, 15'))")).cron == "0 * * * *"


@pytest.mark.parametrize(
    ("settings", "decorator", "expected"),
    [
        ("TIME_ZONE = 'Asia/Tokyo'\nHUEY = {}", "periodic_task", None),
        ("TIME_ZONE = 'Asia/Tokyo'\nHUEY = {'utc': False}", "periodic_task", "Asia/Tokyo"),
        ("", "RedisHuey().periodic_task", None),
        ("", "RedisHuey(utc=False).periodic_task", "unknown"),
    ],
)
def test_the_zone(settings, decorator, expected):
    assert zone({"settings.py": settings, "app.py": task(f"{decorator}(crontab(0, 7))")}) == expected


def test_utc_may_be_switched_off_later():
    code = "import huey\nh = huey.MemoryHuey()\nh.utc = False\n@h.periodic_task(huey.crontab(0, 7))\ndef f(): ..."
    assert zone(code) == "unknown"
