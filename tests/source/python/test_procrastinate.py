from tests.support.python_source import read, schedules

HEAD = "import procrastinate\napp = procrastinate.App()\n"


def test_each_periodic_decorator_is_a_job():
    code = """
@app.periodic(cron="0 4 * * *", periodic_id="night")
@app.periodic(cron="* * * * * 30", queue="quick")
@app.task(queue="slow")
def clean(timestamp): ...

@app.periodic(cron=pick())
@app.task(name="bills")
def bill(timestamp): ...
"""
    night, quick, bills = read(HEAD + code).jobs
    assert (night.name, night.runs_as, night.cron, night.lane) == ("clean", ("app.clean",), "0 4 * * *", "slow")
    assert (quick.cron, quick.dialect, quick.lane) == ("* * * * * 30", "procrastinate", "quick")
    assert night.key_space != quick.key_space
    assert (bills.name, bills.unread) == ("bills", ("schedule",))


def test_an_existing_task_can_be_made_periodic():
    assert schedules(HEAD + "app.periodic(cron='0 4 * * *')(library.clean)") == [("library.clean", "0 4 * * *")]


def test_a_namesake_is_no_job():
    assert schedules(HEAD + "grid.periodic(True)") == []
