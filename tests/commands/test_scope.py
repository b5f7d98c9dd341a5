import json

import pytest

from tests.support.cli import REPOSITORY
from tests.support.scope import nest

TRAPS = """\
import { CanActivate, Controller, Get, Injectable, Module, Post } from '@nestjs/common';
import { Cron, ScheduleModule } from '@nestjs/schedule';
import { Repository } from 'typeorm';

class Row { id: number; name: string; }
let banned = new Set<string>();
let closed = false;

@Injectable()
export class Shop {
  private names?: string[];
  private prices?: Row[];
  private brake = false;
  private busy = false;
  constructor(private readonly rows: Repository<Row>) {}

  @Cron('* * * * *')
  async loadBans() { banned = new Set((await this.rows.find()).map((r) => r.name)); }
  @Cron('* * * * *')
  async syncClosed() { closed = this.brake || (await this.rows.count()) === 0; }
  @Cron('* * * * *')
  async audit() { await this.rows.save(new Row()); this.brake = (await this.rows.count()) > 9; }
  @Cron('* * * * *')
  async match() { for (const name of await this.allNames()) await this.rows.update({ name }, {}); }
  @Cron('* * * * *') async bill() {
    if (this.busy) return;
    this.busy = true;
    try { await this.rows.save(await this.priceList()); } finally { this.busy = false; }
  }

  async priceList() { if (!this.prices) this.prices = await this.rows.find(); return this.prices; }
  private async allNames() { if (!this.names) this.names = (await this.rows.find()).map(String); return this.names; }
  async add(name: string) { await this.rows.insert({ name }); this.names?.push(name); }
}

@Injectable()
export class BanGuard implements CanActivate { canActivate() { return !banned.has('someone'); } }

@Controller()
export class ShopController {
  constructor(private readonly shop: Shop) {}
  @Get('prices') prices() { return this.shop.priceList(); }
  @Post('items') add() { if (closed) return; return this.shop.add('x'); }
}

@Module({ imports: [ScheduleModule.forRoot()], providers: [Shop, BanGuard], controllers: [ShopController] })
export class AppModule {}
"""
SCOPED = """
import { SetMetadata } from '@nestjs/common';
export const AppCron = (schedule: string, options: { scope: string }) => SetMetadata('cron', { schedule, ...options });
"""


@pytest.fixture
def shop(write):
    return write({"package.json": "{}", "src/app.ts": TRAPS})


def about(result):
    return [(one["rule"], one["subject"], [job["name"] for job in one["jobs"]]) for one in result.json["findings"]]


def test_two_process_traps(cronctl, shop):
    result = cronctl("scope", "--format", "json")
    assert {job["name"]: (job["side"], job["writes_shared"], job["feeds_requests"]) for job in result.json["jobs"]} == {
        "Shop::loadBans": ("requests", False, True),
        "Shop::syncClosed": ("requests", False, True),
        "Shop::audit": ("worker", True, True),
        "Shop::match": ("worker", True, False),
        "Shop::bill": ("worker", True, False),
    }
    assert about(result) == [
        ("job-needs-split", "Shop.brake", ["Shop::audit"]),
        ("request-state-in-worker", "Shop.names", ["Shop::match"]),
        ("shared-write-everywhere", None, ["Shop::audit", "Shop::match", "Shop::bill"]),
    ]
    assert (result.code, cronctl("scope", "--strict").code) == (0, 1)


def test_the_table_groups_jobs_by_what_to_do(cronctl, shop):
    assert cronctl("scope").out.splitlines()[:6] == [
        "Must run once, and no guard was found (2)",
        "JOB          WHY",
        "Shop::match  writes to the database: this.rows.update()",
        "Shop::bill   writes to the database: this.rows.save()",
        "",
        "Must run where requests are served (2)",
    ]


def test_one_job_shows_its_chains_from_the_folder_that_was_named(cronctl, shop):
    assert cronctl("scope", "match", "--source", "src").out.splitlines()[2:14] == [
        "├ Shared writes (1)",
        "│ └ this.rows.update()  app.ts:24  writes to the database",
        "├ No guard found",
        "└ Memory that requests update",
        "  └ Shop.names  app.ts:11",
        "    ├ this job",
        "    │ └ Shop.allNames  app.ts:24",
        "    │   └ this.names  app.ts:32  reads Shop.names",
        "    └ ShopController.add  app.ts:43",
        "      └ Shop.add  app.ts:43",
        "        └ this.names?.push()  app.ts:33  sets Shop.names",
        "",
    ]
    (job,) = cronctl("scope", "match", "--format", "json").json["jobs"]
    assert job["evidence"]["writes"][0]["chain"][0]["place"] == {"file": "src/app.ts", "line": 24}


def test_a_guard_is_given_with_its_line_and_its_limit(cronctl, write):
    write({"app.ts": nest("if (await this.redis.setnx('k', 1)) await this.rows.save({});")})
    assert cronctl("scope", "--format", "json").json["jobs"][0]["guard"] == {"file": "app.ts", "line": 11}
    assert "repeat the tick" in cronctl("scope").out


def test_a_declared_scope_decides_the_findings(cronctl, write):
    source = TRAPS.replace("import { Cron, ", "import { AppCron } from './cron';\nimport { ")
    source = source.replace("@Cron('* * * * *')", "@AppCron('* * * * *', { scope: 'worker' })")
    config = "decorators: {AppCron: {schedule: 0, scope: 1.scope}}"
    write({"src/app.ts": source, "src/cron.ts": SCOPED, "cronctl.yaml": config})
    result = cronctl("scope", "--format", "json")
    assert (result.code, [(rule, subject) for rule, subject, _ in about(result)]) == (
        1,
        [
            ("worker-feeds-requests", "banned"),
            ("worker-feeds-requests", "closed"),
            ("job-needs-split", "Shop.brake"),
            ("request-state-in-worker", "Shop.names"),
        ],
    )


def test_a_worker_job_is_not_sent_to_every_process_past_a_call_that_could_write(cronctl, write):
    source = nest(
        "this.rate = await fetch('/pay', { method: 'POST' });",
        "rate: number;",
        above="import { AppCron } from './cron';",
        routes="@Get() rate() { return this.tasks.rate; }",
    )
    source = source.replace("@Cron('* * * * *')", "@AppCron('* * * * *', { scope: 'worker' })")
    config = "decorators: {AppCron: {schedule: 0, scope: 1.scope}}"
    write({"src/app.ts": source, "src/cron.ts": SCOPED, "cronctl.yaml": config})
    (finding,) = cronctl("scope", "--format", "json").json["findings"]
    assert finding["rule"] == "worker-feeds-requests"
    assert "fetch() at src/app.ts:11" in finding["help"]


def test_a_job_whose_decorator_names_a_queue_is_not_said_to_run_anywhere(cronctl, write):
    source = nest("return { all: true };", above="import { AppCron } from './cron';")
    source = source.replace("@Cron('* * * * *')", "@AppCron('* * * * *', { queueName: 'tidy' })")
    write({"src/app.ts": source, "src/cron.ts": SCOPED, "cronctl.yaml": "decorators: {AppCron: {schedule: 0}}"})
    assert cronctl("scope", "--format", "json").json["jobs"][0]["group"] == "unknown"


def test_lint_has_the_findings_and_judges_their_suppressions_only_when_deep(cronctl, write):
    source = TRAPS.replace("brake = false;", "brake = false; // cronctl: ignore[job-needs-split] one process")
    source = source.replace("busy = false;\n", "busy = false; // cronctl: ignore[job-needs-split] stale\n", 1)
    write({"package.json": "{}", "src/app.ts": source})
    assert about(cronctl("lint", "--format", "json")) == []
    deep = cronctl("lint", "--deep", "--format", "json")
    assert [rule for rule, _, _ in about(deep)] == [
        "stale-ignore",
        "request-state-in-worker",
        "shared-write-everywhere",
    ]
    assert [one["subject"] for one in deep.json["suppressed"]] == ["Shop.brake"]
    sarif = json.loads(cronctl("scope", "--format", "sarif").out)["runs"][0]
    assert {one["ruleId"] for one in sarif["results"]} == {"request-state-in-worker", "shared-write-everywhere"}


def test_plain_lint_does_not_load_the_analysis(cronctl, shop):
    assert "cronctl.effects" not in cronctl("lint", env={"PYTHONVERBOSE": "1"}).err
    assert "cronctl.effects" in cronctl("lint", "--deep", env={"PYTHONVERBOSE": "1"}).err


def test_other_jobs_are_said_not_to_be_analysed(cronctl):
    result = cronctl("scope", "--source", REPOSITORY, "--format", "json")
    assert {(job["group"], job["side"], job["writes_shared"]) for job in result.json["jobs"]} == {
        ("not-analysed", None, None)
    }


def test_role_check_points_here(cronctl, shop, write):
    write({"compose.yaml": "services: {api: {build: ., command: node dist/main, deploy: {replicas: 2}}}"})
    assert "`cronctl scope`" in cronctl("role", "check").out
