"""What can be declared, what fails the boot, and how an application's jobs are found."""

import asyncio
import functools
import subprocess
import sys
from datetime import timedelta
from enum import Enum
from types import ModuleType

import pytest

from cronctl import Scheduler, Scope, job
from cronctl.config import Config
from cronctl.errors import CronctlError

minutely = functools.partial(job, "* * * * *", scope=Scope.WORKER)


@pytest.fixture
def boot(tmp_path):
    return lambda *jobs, **options: Scheduler(jobs, config=Config(tmp_path), **options).jobs()


@pytest.fixture
def module(monkeypatch):
    def make(source):
        made = ModuleType("application")
        monkeypatch.setitem(sys.modules, made.__name__, made)
        vars(made).update(minutely=minutely, functools=functools)
        exec(source, vars(made))
        return made

    return make


def results(jobs):
    return sorted((each.name, each.call("the run")) for each in jobs)


def test_importing_the_decorator_loads_no_heavy_library():
    program = "from cronctl import Run, Scope, job; import sys; job('* * * * *', scope=Scope.API)(lambda: 0)"
    loaded = subprocess.check_output([sys.executable, "-c", f"{program}; print(*sys.modules)"], text=True).split()
    assert not {"sqlalchemy", "psycopg", "asyncio", "yaml", "msgspec", "typer", "cronctl.schedule"} & set(loaded)


def test_the_function_is_returned_as_it_is_and_options_become_plain_values(boot):
    def payout(): ...

    flag = Enum("Flag", {"PAY_IN": "PayIn"}).PAY_IN
    assert job("0 * * * *", scope="api", flag=flag, timeout=timedelta(minutes=2))(payout) is payout
    (found,) = (each.declaration for each in boot(payout))
    assert (found.name, found.scope, found.flag, found.timeout) == (payout.__qualname__, Scope.API, "PayIn", 120)


def test_scope_has_no_default():
    with pytest.raises(TypeError, match="scope"):
        job("* * * * *")
    with pytest.raises(TypeError, match="got 'all'"):
        job("* * * * *", scope="all")(lambda: None)


@pytest.mark.parametrize(
    ("schedule", "options", "message"),
    [
        ("61 * * * *", {}, "61"),
        ("0 0 30 2 *", {}, "day 30"),
        (60, {}, "`schedule` must be a string"),
        (None, {}, "it has no schedule"),
        ("* * * * *", {"timezone": "Europe/Zuerich"}, "Europe/Zuerich"),
        ("* * * * *", {"lane": "biling"}, "the lane biling is not declared. Did you mean billing?"),
        ("* * * * *", {"timeout": 0}, "`timeout` must be a positive"),
        ("* * * * *", {"timeout": "30"}, "`timeout` must be a positive"),
        ("* * * * *", {"timeout": float("nan")}, "`timeout` must be a positive"),
        ("* * * * *", {"flag": Enum("Flag", "A").A}, "`flag` must be a string"),
        ("* * * * *", {"name": "payout" * 50}, "at most 256"),
        ("* * * * *", {"name": "payout\0"}, "printable"),
    ],
)
def test_a_bad_declaration_fails_the_boot_and_names_the_job(boot, schedule, options, message):
    with pytest.raises(CronctlError, match=r"^Job payout") as raised:
        boot(job(schedule, scope=Scope.WORKER, **{"name": "payout"} | options)(lambda: None), lanes={"billing": 1})
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("function", "message"), [(lambda run, account: 0, "needs run and account"), (lambda: (yield), "is a generator")]
)
def test_a_function_that_could_not_do_its_work_fails_the_boot(boot, function, message):
    with pytest.raises(CronctlError, match=message):
        boot(minutely()(function))


@pytest.mark.parametrize(
    ("function", "result"),
    [
        (lambda: "nothing", "nothing"),
        (lambda current: current, "the run"),
        (lambda *, run: run, "the run"),
        (lambda limit=5, run=None: (limit, run), (5, "the run")),
        (lambda limit=5: limit, 5),
        (lambda *arguments: arguments, ()),
    ],
)
def test_a_run_is_passed_only_to_a_function_that_asks_for_it(boot, function, result):
    assert results(boot(minutely(name="payout")(function))) == [("payout", result)]


DECORATORS = """
from cronctl import Run
def supplying(function):
    return functools.wraps(function)(lambda *given, **named: function(*given, session="a session", **named))
def hiding(function):
    return functools.wraps(function)(lambda: function("a session"))
"""


@pytest.mark.parametrize(
    ("source", "result"),
    [
        ("def pay(current: Run | None = None): return current", "the run"),
        ("def pay(current: 'Optional[Run]' = None): return current", "the run"),
        ("def pay(earlier: list[Run] = ()): return earlier", ()),
        ("@hiding\ndef pay(session): return session", "a session"),
        ("@supplying\ndef pay(session: 'Session'): return session", "a session"),
        ("@supplying\ndef pay(session: dict, current: Run): return session, current", ("a session", "the run")),
        ("@supplying\ndef pay(limit: int = 5, run=None, session=None): return limit, run", (5, "the run")),
    ],
)
def test_the_run_goes_to_its_own_parameter_and_a_decorator_may_supply_the_others(boot, module, source, result):
    assert results(boot(module(f"{DECORATORS}@minutely()\n{source}"))) == [("pay", result)]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("@minutely()\ndef pay(session: dict): ...", "it needs session, and a job is given only its Run"),
        ("def guard(function): return lambda: None\n@guard\n@minutely()\ndef pay(): ...", "without the decorator"),
    ],
)
def test_a_job_that_would_not_be_called_as_it_is_written_fails_the_boot(boot, module, source, message):
    with pytest.raises(CronctlError, match=message):
        boot(module(source))


def test_an_async_job_behind_a_plain_decorator_is_still_awaited(boot):
    async def payout(run):
        return run

    (found,) = boot(minutely()(functools.wraps(payout)(lambda *arguments: payout(*arguments))))
    assert found.is_async
    assert asyncio.run(found.call("the run")) == "the run"


@pytest.mark.parametrize(
    "source",
    [
        "@minutely()\ndef pay(): ...\n@minutely()\ndef pay(): ...",
        "@minutely(name='pay')\ndef a(): ...\n@minutely(name='pay')\ndef b(): ...",
        "class A:\n @minutely(name='pay')\n def pay(self): ...\none, two = A(), A()",
    ],
)
def test_a_duplicate_name_fails_the_boot(boot, module, source):
    with pytest.raises(CronctlError, match="Job pay is declared more than once"):
        boot(module(source))


def test_every_job_that_a_module_declares_is_found_once(boot, module):
    application = module("""
def loud(function):
    return functools.wraps(function)(lambda: function().upper())
@loud
@minutely()
def wrapped(): return "wrapped"
alias = wrapped
@minutely(name="first")
@minutely(name="second")
def twice(): return "twice"
def factory(name):
    minutely(name=name)(lambda: name)
factory("made")
import string
minutely(name="foreign")(functools.partial(string.capwords, "foreign"))
class Region:
    def __init__(self, name): self.name = name
    def sync(self): return self.name
for region in ("eu", "us"):
    minutely(name=region)(Region(region).sync)
class Billing:
    @minutely()
    @staticmethod
    def static(): return "static"
    @classmethod
    @minutely()
    def of_class(cls): return cls.__name__
    @minutely()
    def method(self, run): return run
billing = again = Billing()
class Proxy:
    def __getattr__(self, name): raise RuntimeError("outside a request")
request = Proxy()
""")
    assert results(boot(application, application.wrapped)) == [
        ("Billing.method", "the run"),
        ("Billing.of_class", "Billing"),
        ("Billing.static", "static"),
        ("eu", "eu"),
        ("first", "twice"),
        ("foreign", "Foreign"),
        ("made", "made"),
        ("second", "twice"),
        ("us", "us"),
        ("wrapped", "WRAPPED"),
    ]


def test_a_handed_over_instance_counts_once_and_wins_over_one_in_the_module(boot, module):
    application = module("""
class Base:
    @minutely()
    def pay(self): return "base"
class Real(Base):
    def pay(self): return "override"
spare = Base()
""")
    real = application.Real()
    assert results(boot(application, instances=[real, real])) == [("Base.pay", "override")]


def test_a_method_without_an_instance_fails_the_boot_of_a_process_that_should_run_it(
    module, sqlite, tmp_path, monkeypatch, caplog
):
    async def start():
        async with Scheduler(
            [module("class A:\n @minutely()\n def pay(self): ...")], database=sqlite.url, config=tmp_path
        ):
            pass

    monkeypatch.setenv("CRON_ROLE", "api")
    asyncio.run(start())
    assert "CronRole api: registered 0 of 1 jobs (worker: 0, api: 0, both: 0)" in caplog.messages
    monkeypatch.setenv("CRON_ROLE", "worker")
    with pytest.raises(CronctlError, match=r"Job A\.pay is a method, and no instance was handed over"):
        asyncio.run(start())


def test_handing_over_something_that_is_no_job_is_an_error(boot):
    with pytest.raises(CronctlError, match="print was given to the scheduler, and carries no @job"):
        boot(print)
    with pytest.raises(CronctlError, match="An instance of object was given"):
        boot(instances=[object()])
    with pytest.raises(CronctlError, match="7 is no module"):
        boot(7)
    with pytest.raises(CronctlError, match="No job was found"):
        boot()
