"""A plain NestJS application that goes from one replica to three, in each way that teams take."""

import json

import pytest

from tests.support.applications import invoke

MAIN = """
import { NestFactory } from '@nestjs/core';
import { App } from './app';
NestFactory.create(App).then((app) => app.listen(3000));
"""
APP = """
import { Controller, Get, Injectable, Module } from '@nestjs/common';
import { Cron, ScheduleModule } from '@nestjs/schedule';
import { appendFile } from 'node:fs/promises';
import { jobsOff } from './settings';
@Injectable()
export class Jobs {
  plans = [];
  @Cron('0 7 * * *'OPTIONS)
  async bill() {
    FIRST
    await appendFile('bills', '1');
  }

  @Cron('0 8 * * *')
  refresh() {
    this.plans = [1];
  }
  MORE
}
@Controller()
export class Plans {
  constructor(private readonly jobs: Jobs) {}
  @Get() list() { return this.jobs.plans; }
}
@Module({ imports: [ROOT], providers: [Jobs], controllers: [Plans] }) export class App {}
"""
OFF = "process.env.RUN_JOBS !== 'true'"
DISABLED = f", {{ disabled: {OFF} }}"
GATE = ("--gate", "RUN_JOBS")
SERVICES = {
    "api": {"build": ".", "scale": 3, "environment": {"RUN_JOBS": "false"}},
    "worker": {"build": ".", "environment": {"RUN_JOBS": "true"}},
}


@pytest.fixture
def replicate(write, monkeypatch):
    """Gives each job's runs, and each finding's rule and jobs."""

    def run(*arguments, services=SERVICES, stage="", **parts):
        source = APP
        for name, code in (
            {"options": "", "first": "", "more": "", "root": "ScheduleModule.forRoot()"} | parts
        ).items():
            source = source.replace(name.upper(), code)
        files = {
            "package.json": '{"name": "shop"}',
            "Dockerfile": 'FROM node\nCMD ["node", "dist/main"]\n' + stage,
            "compose.yaml": json.dumps({"services": services}),
            "src/main.ts": MAIN,
            "src/app.ts": source,
            "src/settings.ts": f"export const jobsOff = {OFF};",
        }
        monkeypatch.chdir(write(files))
        result = invoke("role", "check", "--format", "json", *arguments).json
        findings = [(one["rule"], *(job["name"] for job in one["jobs"])) for one in result["findings"]]
        return {job["name"].removeprefix("Jobs::"): job["runs_per_tick"] for job in result["jobs"]}, findings

    return run


def test_only_the_job_that_writes_is_reported(replicate):
    runs, findings = replicate(services={"api": {"build": ".", "scale": 3}})
    assert (runs, findings) == ({"bill": 3, "refresh": 3}, [("multiple-workers", "Jobs::bill")])


@pytest.mark.parametrize("arguments", [(), GATE])
@pytest.mark.parametrize(
    "parts",
    [
        {"options": DISABLED},
        {"options": ", { disabled: jobsOff }"},
        {"first": f"if ({OFF}) return;"},
        {"first": "if (this.config.get<string>('RUN_JOBS') !== 'true') return;"},
    ],
)
def test_the_jobs_that_must_run_once_are_switched_off_one_by_one(replicate, parts, arguments):
    assert replicate(*arguments, **parts) == ({"bill": 1, "refresh": 4}, [])


@pytest.mark.parametrize("arguments", [(), GATE])
def test_a_new_job_that_forgets_the_gate_is_reported(replicate, arguments):
    more = "@Cron('0 9 * * *')\n  async remind() {\n    await appendFile('mail', '1');\n  }"
    runs, findings = replicate(*arguments, options=DISABLED, more=more)
    assert (runs["remind"], findings) == (4, [("multiple-workers", "Jobs::remind")])


def test_a_job_that_tests_the_gate_later_is_left_to_it(replicate):
    more = f"@Cron('0 9 * * *')\n  async remind() {{\n    log();\n    if ({OFF}) return;\n  }}"
    assert replicate(*GATE, options=DISABLED, more=more)[0]["remind"] == 1


@pytest.mark.parametrize("arguments", [(), GATE])
def test_switching_off_every_job_leaves_the_servers_cache_stale(replicate, arguments):
    runs, findings = replicate(*arguments, root=f"...({OFF} ? [] : [ScheduleModule.forRoot()])")
    assert (runs, findings) == ({"bill": 1, "refresh": 1}, [("stale-in-server", "Jobs::refresh")])


def test_a_queues_workers_are_not_taken_for_servers(replicate):
    services = {"api": SERVICES["worker"], "queue-worker": SERVICES["api"]}
    assert replicate(services=services, root=f"...({OFF} ? [] : [ScheduleModule.forRoot()])")[1] == []


def test_a_pulled_image_is_not_the_front_end_at_the_end_of_the_dockerfile(replicate):
    stage = 'FROM nginx\nCMD ["nginx"]\n'
    assert replicate(services={"api": {"image": "acme/shop"}}, stage=stage) == ({"bill": 1, "refresh": 1}, [])


def test_a_job_that_a_variable_switches_off_is_not_said_to_write_everywhere(replicate):
    replicate(options=DISABLED)
    assert invoke("lint", "--deep", "--format", "json").json["findings"] == []


def test_manifests_beside_the_compose_file_are_named_as_not_checked(replicate, write, cronctl):
    replicate(options=DISABLED)
    write({"deploy/k8s/api.yaml": "kind: Deployment", "src/charts/pie.ts": ""})
    assert "Not checked: deploy/k8s/." in cronctl("role", "check").err
    assert not cronctl("role", "check", "compose.yaml").err


def test_scope_marks_a_job_that_never_runs(replicate, cronctl):
    replicate(more="}\nexport class Forgotten {\n  @Cron('0 9 * * *') purge() {}")
    assert "Forgotten::purge (never runs)" in cronctl("scope").out
