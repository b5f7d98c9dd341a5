import pytest

from cronctl.source.typescript.lang.scopes import File
from tests.support.typescript import NEST, application, jobs, read, service

JOB = "@Cron('0 3 * * *')\nrun() {}"
FILLER = "    work();\n" * 30


@pytest.mark.parametrize(
    "members",
    [
        "@Cron('0 3 * * *' run() {}",
        "a() { const s = `never closed; }\n" + JOB,
        "a() { if (x) { {\n" + JOB,
    ],
)
def test_a_job_lost_to_broken_syntax_is_a_problem(members):
    inventory = read({"src/tasks.ts": service(members)})
    assert inventory.jobs or not inventory.complete
    assert [problem.file for problem in inventory.problems] == ["src/tasks.ts"]


def test_an_error_beside_a_job_loses_nothing():
    inventory = read({"src/tasks.ts": service("a() { let = = 1; }\n" + JOB)})
    assert (len(inventory.jobs), len(inventory.problems), inventory.complete) == (1, 1, True)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("indent", ["  ", "\t"])
@pytest.mark.parametrize("before", ["", "  text = `\n  fake() {\n" + FILLER + "  }\n`;\n"])
def test_long_bodies_are_read_when_they_matter(newline, indent, before):
    code = (
        f"import {{ CronJob }} from 'cron';\nexport class Tasks {{\n  onModuleInit() {{\n{FILLER}"
        f"    const hour = 3; // é\n    new CronJob(this.at(hour), run).start();\n  }}\n{before}"
        f"  private at(hour) {{\n{FILLER}    return `0 ${{hour}} * * *`;\n  }}\n}}\n"
    )
    (job,) = jobs(application() | {"src/tasks.ts": code.replace("  ", indent).replace("\n", newline)})
    assert (job.cron, job.line, job.symbol, job.registered) == ("0 3 * * *", 35, "Tasks::onModuleInit", True)


def test_comments_cover_the_code_beside_or_below_them():
    code = NEST + (
        "export class Tasks {\n"
        "  // cronctl: above\n"
        "  @Lock()\n"
        "  @Cron('0 3 * * *') /* cronctl: beside */\n"
        "  run() {\n"
        "    // cronctl: statement\r\n"
        "    start(\n"
        "      'cronctl: text');\n"
        "  }\n"
        "}\n"
        "enum E {\n"
        "  A = 1, // cronctl: member\n"
        "  B = 2,\n"
        "}\n"
    )
    assert [(each.line, each.text, each.covers) for each in read({"src/tasks.ts": code}).comments] == [
        (3, "cronctl: above", (4, 6)),
        (5, "cronctl: beside", (4, 6)),
        (7, "cronctl: statement", (8, 9)),
        (13, "cronctl: member", (13, 13)),
    ]


def conflict(ours, theirs):
    return f"<<<<<<< HEAD\n{ours}\n=======\n{theirs}\n>>>>>>> other\n"


BROKEN = {
    "conflict in the job": {"src/tasks.ts": service(conflict("@Cron('1 * * * *')", "@Cron('2 * * * *')") + "a() {}")},
    "conflict in its constant": {
        "src/tasks.ts": service("@Cron(AT) run() {}", head=NEST + "import { AT } from './at';\n"),
        "src/at.ts": conflict("export const AT = '1 * * * *';", "export const AT = '2 * * * *';"),
    },
    "import": {"src/tasks.ts": service("@Timeout(9) a() {}", head="import { Timeout from '@nestjs/schedule';\n")},
    "only use of its decorator": {"src/tasks.ts": service("a( {\n@AppCron(AT, { run() {}")},
    "call": {"src/a.ts": "queue.upsertJobScheduler('a' ]]( =, { pattern: '0 3 * * *' });"},
    "neutral name": {"src/tasks.ts": service("a( {\n@Task('0 3 * * *', { run() {}")},
}


@pytest.mark.parametrize("case", BROKEN)
def test_broken_syntax_is_never_silent_and_proves_nothing_dead(case):
    inventory = read(application() | BROKEN[case])
    assert not inventory.complete
    assert all(job.registered is not False for job in inventory.jobs)


def test_a_walk_sees_the_calls_in_long_bodies():
    file = File("a.ts", f"class Tasks {{\n  a() {{\n{FILLER}  }}\n  b() {{\n{FILLER}  }}\n}}\n".encode())
    calls = list(file.descendants(file.root, {"call_expression"}))
    assert len(calls) == 60
    assert file.enclosing(calls[-1], {"method_definition"}).child_by_field_name("name").text == b"b"
