"""A value that any code may write to is unknown, and one that is only read stays known."""

import pytest

from tests.support.typescript import one_job

AT = "0 3 * * *"
OBJECT = f"{{ report: '{AT}', other: 'x' }}"
TIMES = f"export const TIMES = {OBJECT};"
IMPORT = "import { TIMES } from './times';\n"


def schedule(other, times=TIMES, head=IMPORT, expression="TIMES.report"):
    job = f"import {{ CronJob }} from 'cron';\n{head}\nnew CronJob({expression}, run);"
    return one_job({"times.ts": times, "job.ts": job, "other.ts": other, "all.ts": "export * from './times';"}).cron


@pytest.mark.parametrize(
    "other",
    [
        IMPORT + "if (process.env.STAGING) TIMES.report = '*/5 * * * *';",
        IMPORT + "export function set(key, at) { TIMES[key] = at; }",
        IMPORT + "Object.assign(TIMES, overrides);",
        IMPORT + "delete TIMES.report;",
        IMPORT + "(TIMES as any).report = at;",
        IMPORT + "const own = TIMES; own.report = at;",
        IMPORT + "function f() { const own = TIMES; own.report ||= at; }",
        IMPORT + "function override(_, times) { times.report = at; } override(1, TIMES);",
        IMPORT + "let own; own = TIMES; own.report = at;",
        IMPORT + "class A { constructor() { this.times = TIMES; } set() { this.times.report = at; } }",
        IMPORT + "class A { times = TIMES; } new A().times.report = at;",
        IMPORT + "const all = { times: TIMES }; all.times.report = at;",
        "import { TIMES as T } from './times'; T.report = at;",
        "import { TIMES } from './all'; TIMES.report = at;",
        "import * as times from './times'; times.TIMES.report = at;",
        "const { TIMES: T } = require('./times'); T.report = at;",
    ],
)
def test_a_write_in_another_file_makes_it_unknown(other):
    assert schedule(other) is None


@pytest.mark.parametrize(
    "other",
    [
        IMPORT + "if (TIMES.report === at) log(TIMES, TIMES.report);",
        IMPORT + "TIMES.other = 'y';",
        IMPORT + "const own = TIMES; own.other = 'y';",
        IMPORT + "class A { times = TIMES; set() { this.times.other = this.times.report; } }",
        IMPORT + "class A { times = TIMES; } class B { times = {}; set() { this.times.report = at; } }",
        IMPORT + "class A { times = TIMES; } // never write a.times.report = at",
        IMPORT + "const copy = { ...TIMES }; copy.report = at;",
        IMPORT + "Object.assign({}, TIMES);",
        IMPORT + "let at = TIMES.report; at = 'x';",
        IMPORT + "// TIMES.report = at;",
        IMPORT + "function f(TIMES) { TIMES.report = at; }",
        "const TIMES = {}; TIMES.report = at;",
        "import { TIMES } from 'a-package'; TIMES.report = at;",
    ],
)
def test_reads_namesakes_and_other_keys_change_nothing(other):
    assert schedule(other) == AT


@pytest.mark.parametrize(
    ("times", "head", "expression"),
    [
        (f"export default {OBJECT};", "import all from './times';", "all.report"),
        (f"module.exports = {OBJECT};", "const all = require('./times');", "all.report"),
        (f"export const TIMES = {{ daily: {OBJECT} }};", IMPORT, "TIMES.daily.report"),
        (f"export const TIMES = [{OBJECT}];", IMPORT, "TIMES[0].report"),
        (f"export class TIMES {{ static report = '{AT}'; }}", IMPORT, "TIMES.report"),
        (f"export class TIMES {{ static readonly all = {OBJECT}; }}", IMPORT, "TIMES.all.report"),
        (f"class Times {{ report = '{AT}'; }} export const TIMES = new Times();", IMPORT, "TIMES.report"),
    ],
)
def test_wherever_the_value_is_kept(times, head, expression):
    assert schedule(f"{head} log({expression});", times, head, expression) == AT
    assert schedule(f"{head} {expression} = at;", times, head, expression) is None


@pytest.mark.parametrize(
    "loop", ["for (const each of TIMES) each.report = at;", "TIMES.forEach((t) => t.report = at);"]
)
def test_a_loop_may_change_each_item(loop):
    assert schedule(IMPORT + loop, f"export const TIMES = [{OBJECT}];", IMPORT, "TIMES[0].report") is None


def test_a_loop_that_keeps_a_handle_on_each_item_loses_no_schedule():
    code = f"import {{ CronJob }} from 'cron';\nconst JOBS = [\n{OBJECT},\n];\n"
    job = one_job({"a.ts": code + "for (const job of JOBS) job.timer = new CronJob(job.report, run);"})
    assert (job.cron, job.line) == (AT, 3)


def test_a_local_object_that_is_changed_under_another_name_is_unknown():
    code = f"function f() {{ const a = {OBJECT}; const b = a; b.report = at; new CronJob(a.report, run); }}"
    assert one_job({"a.ts": "import { CronJob } from 'cron';" + code}).unread == ("schedule",)


def test_a_function_that_passes_the_object_to_itself_is_followed_once():
    assert schedule(IMPORT + "function f(times) {" + "f(times);" * 200 + "} f(TIMES);") == AT
