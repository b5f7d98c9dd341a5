"""The promises that every language's reader keeps, each shown by the same program in TypeScript and in Python."""

from dataclasses import replace
from typing import NamedTuple

import pytest

from cronctl.config import load_config
from cronctl.schedule import Timing
from cronctl.source.read import read_inventory
from cronctl.source.storage import MAX_FILE_BYTES
from tests.support.applications import invoke

LANGUAGES = ("ts", "py")
MANIFESTS = {"package.json": '{"dependencies": {"cron": "^3.1.0", "bullmq": "^5.0.0"}}', "pyproject.toml": ""}
HEADS = {
    "ts": "import { Queue } from 'bullmq';\nconst queue = new Queue('jobs');\n\n",
    "py": "import os\nfrom apscheduler.schedulers.background import BackgroundScheduler\n"
    "from apscheduler.triggers.cron import CronTrigger\nscheduler = BackgroundScheduler()\ndef run(): ...\n",
}
DECLARATIONS = {
    "ts": "queue.upsertJobScheduler({name}, {{ pattern: {cron} }});",
    "py": "scheduler.add_job(run, CronTrigger.from_crontab({cron}), id={name})",
}
DAILY = "0 3 * * *"
KNOWN = {"name": "sweep", "cron": DAILY, "unread": ()}
UNKNOWN_SCHEDULE = {"name": "sweep", "cron": None, "every_seconds": None, "unread": ("schedule",)}


class Promise(NamedTuple):
    """`ts` and `py` are the file with the jobs. `times` is what the module of that name holds, in each language."""

    ts: str
    py: str
    jobs: list[dict]
    times: tuple[str, str] = ("", "")


def ts(cron, name="'sweep'"):
    return DECLARATIONS["ts"].format(cron=cron, name=name)


def py(cron, name="'sweep'"):
    return DECLARATIONS["py"].format(cron=cron, name=name)


LITERAL = repr(DAILY)
TABLE = (f"export const TIMES = {{ sweep: {LITERAL} }};", f"TIMES = {{'sweep': {LITERAL}}}")
TS_TABLE, PY_TABLE = "import { TIMES } from './times';\n", "from times import TIMES\n"

PROMISES = {
    "a literal is read": Promise(ts(LITERAL), py(LITERAL), [KNOWN | {"runs_as": ("sweep",)}]),
    "a constant is followed into another file": Promise(
        TS_TABLE + ts("TIMES.sweep"), PY_TABLE + py("TIMES['sweep']"), [KNOWN], TABLE
    ),
    "an import is followed under another name": Promise(
        "import { TIMES as T } from './times';\n" + ts("T.sweep"),
        "from times import TIMES as T\n" + py("T['sweep']"),
        [KNOWN],
        TABLE,
    ),
    "text is put together": Promise(
        "const HOUR = 3;\n" + ts("`0 ${HOUR} ` + '* * *'"), "HOUR = 3\n" + py("f'0 {HOUR} ' + '* * *'"), [KNOWN]
    ),
    "an interval is in seconds": Promise(
        "queue.upsertJobScheduler('sweep', { every: 5 * 60 * 1000 });",
        "scheduler.add_job(run, 'interval', minutes=5, id='sweep')",
        [{"cron": None, "every_seconds": 300, "unread": ()}],
    ),
    "a loop over a literal gives a job an item": Promise(
        "for (const name of ['a', 'b']) " + ts(LITERAL, "name"),
        "for name in ['a', 'b']: " + py(LITERAL, "name"),
        [KNOWN | {"name": "a"}, KNOWN | {"name": "b"}],
    ),
    "a helper gives a job a call": Promise(
        f"function add(name, at) {{ {ts('at', 'name')} }}\nadd('a', '0 1 * * *');\nadd('b', '0 2 * * *');",
        f"def add(name, at): {py('at', 'name')}\nadd('a', '0 1 * * *')\nadd('b', '0 2 * * *')",
        [{"name": "a", "cron": "0 1 * * *"}, {"name": "b", "cron": "0 2 * * *"}],
    ),
    "the environment is unknown": Promise(ts("process.env.AT"), py("os.environ['AT']"), [UNKNOWN_SCHEDULE]),
    "a default is not the value": Promise(
        ts(f"process.env.AT ?? {LITERAL}"), py(f"os.getenv('AT', {LITERAL})"), [UNKNOWN_SCHEDULE]
    ),
    "a choice at run time is unknown": Promise(
        ts(f"process.env.FAST ? '* * * * *' : {LITERAL}"),
        py(f"'* * * * *' if os.getenv('FAST') else {LITERAL}"),
        [UNKNOWN_SCHEDULE],
    ),
    "a package's value is unknown": Promise(
        "import { AT } from 'elsewhere';\n" + ts("AT"), "from elsewhere import AT\n" + py("AT"), [UNKNOWN_SCHEDULE]
    ),
    "a circular value is unknown": Promise(
        "import { B } from './times';\nexport const A = B;\n" + ts("A"),
        "from times import B\nA = B\n" + py("A"),
        [UNKNOWN_SCHEDULE],
        ("import { A } from './jobs';\nexport const B = A;", "from jobs import A\nB = A"),
    ),
    "a parameter hides a constant": Promise(
        f"const at = {LITERAL};\nexport function add(at) {{ {ts('at')} }}",
        f"at = {LITERAL}\ndef add(at): {py('at')}",
        [UNKNOWN_SCHEDULE],
    ),
    "a variable that may be reassigned is unknown": Promise(
        f"let at = {LITERAL};\nif (process.env.FAST) at = '* * * * *';\n" + ts("at"),
        f"at = {LITERAL}\nif os.getenv('FAST'): at = '* * * * *'\n" + py("at"),
        [UNKNOWN_SCHEDULE],
    ),
    "a table that the importing file may change is unknown": Promise(
        TS_TABLE + "if (process.env.FAST) TIMES.sweep = '* * * * *';\n" + ts("TIMES.sweep"),
        PY_TABLE + "if os.getenv('FAST'): TIMES['sweep'] = '* * * * *'\n" + py("TIMES['sweep']"),
        [UNKNOWN_SCHEDULE],
        TABLE,
    ),
    "a table that is updated in bulk is unknown": Promise(
        TS_TABLE + "Object.assign(TIMES, JSON.parse(process.env.TIMES));\n" + ts("TIMES.sweep"),
        PY_TABLE + "import json\nTIMES.update(json.loads(os.environ['TIMES']))\n" + py("TIMES['sweep']"),
        [UNKNOWN_SCHEDULE],
        TABLE,
    ),
    "a table that a third file may change is unknown": Promise(
        f"export const TIMES = {{ sweep: {LITERAL} }};\nexport function add() {{ {ts('TIMES.sweep')} }}",
        f"TIMES = {{'sweep': {LITERAL}}}\ndef add(): " + py("TIMES['sweep']"),
        [UNKNOWN_SCHEDULE],
        (
            "import { TIMES } from './jobs';\nexport function hurry() { TIMES.sweep = '* * * * *'; }",
            "from jobs import TIMES\ndef hurry(): TIMES['sweep'] = '* * * * *'",
        ),
    ),
    "a table that is changed under another name is unknown": Promise(
        TS_TABLE + "const own = TIMES;\nif (process.env.FAST) own.sweep = '* * * * *';\n" + ts("TIMES.sweep"),
        PY_TABLE + "own = TIMES\nif os.getenv('FAST'): own['sweep'] = '* * * * *'\n" + py("TIMES['sweep']"),
        [UNKNOWN_SCHEDULE],
        TABLE,
    ),
    "a name that is unknown is not invented": Promise(
        ts(LITERAL, "process.env.ID"),
        py(LITERAL, "os.environ['ID']"),
        [{"cron": DAILY, "runs_as": (), "key_space": None, "unread": ("name",)}],
    ),
    "a zone that is unknown leaves the schedule known": Promise(
        f"queue.upsertJobScheduler('sweep', {{ pattern: {LITERAL}, tz: process.env.ZONE }});",
        f"scheduler.add_job(run, CronTrigger.from_crontab({LITERAL}, os.environ['ZONE']), id='sweep')",
        [{"cron": DAILY, "timezone": None, "unread": ("timezone",)}],
    ),
    "comments and strings declare nothing": Promise(
        f'// {ts(LITERAL)}\nconst help = "{ts(LITERAL)}";', f'# {py(LITERAL)}\nhelp = "{py(LITERAL)}"', []
    ),
}


@pytest.fixture(params=LANGUAGES)
def language(request):
    return request.param


@pytest.fixture
def read(write):
    def read_files(files, **options):
        folder = write(MANIFESTS | files)
        return read_inventory(folder, load_config(folder), **options)

    return read_files


@pytest.fixture
def program(language):
    """One job, in a file that ends with a line break."""
    return HEADS[language] + DECLARATIONS[language].format(name="'sweep'", cron=LITERAL) + "\n"


@pytest.mark.parametrize("title", PROMISES)
def test_promise(read, language, title):
    promise = PROMISES[title]
    files = {
        f"jobs.{language}": HEADS[language] + getattr(promise, language),
        f"times.{language}": promise.times[LANGUAGES.index(language)],
    }
    inventory = read(files)
    assert len(inventory.jobs) == len(promise.jobs)
    for job, expected in zip(inventory.jobs, promise.jobs, strict=True):
        assert {field: getattr(job, field) for field in expected} == expected
        assert bool(job.unresolved) == bool(job.unread)
    assert inventory.complete
    listed = [replace(job, faults=()) for job in read(files, jobs_only=True).jobs]
    assert listed == [replace(job, faults=()) for job in inventory.jobs]


def test_a_job_has_its_place_and_its_scheduler(read, language, program):
    [job] = read({f"src/jobs.{language}": program}).jobs
    assert (job.file, job.line) == (f"src/jobs.{language}", program.count("\n"))
    assert job.scheduler == {"ts": "bullmq", "py": "apscheduler"}[language]


def test_a_bom_and_crlf_change_nothing(read, language, program):
    as_saved = program.replace("\n", "\r\n").encode("utf-8-sig")
    [job] = read({f"jobs.{language}": program}).jobs
    assert read({f"jobs.{language}": as_saved}).jobs == (job,)


def test_tests_and_ignored_files_declare_nothing(read, language, program):
    files = {f"{folder}/jobs.{language}": program for folder in ("src", "tests", "old")}
    assert [job.file for job in read(files | {".gitignore": "old/"}).jobs] == [f"src/jobs.{language}"]


@pytest.mark.parametrize("jobs_only", [False, True])
@pytest.mark.parametrize("fault", ["syntax", "encoding", "size"])
def test_a_job_that_cannot_be_read_is_never_dropped_in_silence(read, language, program, fault, jobs_only):
    unreadable = {
        "syntax": program.replace("'sweep'", "'sweep' ]]( ="),
        "encoding": program.encode("utf-16"),
        "size": program.encode().ljust(MAX_FILE_BYTES + 1),
    }
    inventory = read({f"good.{language}": program, f"bad.{language}": unreadable[fault]}, jobs_only=jobs_only)
    assert [problem.file for problem in inventory.problems] == [f"bad.{language}"]
    files_with_jobs = [job.file for job in inventory.jobs]
    assert f"good.{language}" in files_with_jobs
    assert f"bad.{language}" in files_with_jobs or not inventory.complete


def test_one_reason_for_several_jobs_is_printed_once(write, language):
    declarations = {
        "ts": "queue.upsertJobScheduler('{0}', {{ pattern: process.env.AT_{0}, tz: process.env.ZONE }});\n",
        "py": "scheduler.add_job(run, CronTrigger.from_crontab(os.environ['AT_{0}'], os.environ['ZONE']), id='{0}')\n",
    }
    code = HEADS[language] + "".join(map(declarations[language].format, "ABC"))
    printed = invoke("inventory", write(MANIFESTS | {f"jobs.{language}": code})).out
    assert [printed.count(variable) for variable in ("ZONE", "AT_A", "AT_B", "AT_C")] == [1, 1, 1, 1]


def test_a_saved_inventory_loads_as_it_was(read, language, program, tmp_path):
    read({f"jobs.{language}": program})
    printed = invoke("inventory", tmp_path, "--format", "json")
    (tmp_path / "saved.json").write_text(printed.out)
    assert invoke("inventory", "--inventory", tmp_path / "saved.json", "--format", "json").json == printed.json


@pytest.mark.parametrize(
    ("version", "cron", "words"),
    [
        ("5", "0 9 */1 * 1", "Mondays at 09:00"),
        ("6", "0 9 */1 * 1", "daily at 09:00"),
        ("5", "0 9 5 * 1-7", "monthly on the 5th at 09:00"),
        ("5", "0 9 * * 2/2", "0 9 * * 2/2"),  # it adds Sunday, so no times are given
    ],
)
def test_bullmq_5_is_read_as_cron_parser_4_reads_it(write, version, cron, words):
    manifest = f'{{"dependencies": {{"bullmq": "^{version}.0.0"}}}}'
    folder = write({"package.json": manifest, "jobs.ts": HEADS["ts"] + ts(repr(cron))})
    (job,) = read_inventory(folder, load_config(folder)).jobs
    assert Timing(job).words == words
