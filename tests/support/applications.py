"""Small applications to list, lint and compare, and the commands run on them in-process."""

from textwrap import dedent, indent

from typer.testing import CliRunner

from cronctl.cli import app
from cronctl.errors import CronctlError
from cronctl.jobs import Job
from tests.support.cli import Result

SCHEDULING = """
    import { SetMetadata } from '@nestjs/common';
    export enum CronScope { WORKER = 'worker', API = 'api', BOTH = 'both' }
    export enum Flag {
      PAY_IN = 'PayIn',
    }
    export function AppCron(expression: string, options: { scope?: CronScope; flag?: Flag; timeout?: number }) {
      return SetMetadata('app-cron', { expression, ...options });
    }
"""
RUNNER = """
    import { Injectable } from '@nestjs/common';
    import { DiscoveryService } from '@nestjs/core';
    import { CronJob } from 'cron';
    @Injectable()
    export class Runner {
      constructor(private readonly discovery: DiscoveryService) {}
      onModuleInit() {
        for (const { instance } of this.discovery.getProviders())
          for (const method of Object.getOwnPropertyNames(Object.getPrototypeOf(instance))) {
            const job = Reflect.getMetadata('app-cron', instance[method]);
            if (job) CronJob.from({ cronTime: job.expression, timeZone: 'UTC', onTick: instance[method] }).start();
          }
      }
    }
"""
GOOD_JOB = "@AppCron('*/5 * * * *', { scope: CronScope.WORKER, flag: Flag.PAY_IN })\npay() {}\n"


def nest(methods="", *, module="providers: [Runner, Shop]", after="", scheduling=SCHEDULING):
    """The files of a NestJS application that lints clean, with `methods` from line 8 of src/shop.ts."""
    return {
        "package.json": '{"dependencies": {"@nestjs/schedule": "^6.0.0", "@nestjs/core": "^11.0.0", "cron": "^4.3.0"}}',
        "src/scheduling.ts": scheduling,
        "src/runner.ts": RUNNER,
        "src/shop.ts": (
            "import { Injectable, Module } from '@nestjs/common';\n"
            "import { Cron } from '@nestjs/schedule';\n"
            "import { Runner } from './runner';\n"
            "import { AppCron, CronScope, Flag } from './scheduling';\n"
            f"@Injectable() export class Shop {{\n{indent(GOOD_JOB + dedent(methods).lstrip(), '  ')}\n}}\n"
            f"{dedent(after).lstrip()}\n@Module({{ {module} }})\nexport class AppModule {{}}\n"
        ),
    }


def job(name="Shop::pay", **fields):
    defaults = {"file": "src/shop.ts", "line": 1, "via": "@AppCron", "cron": "*/5 * * * *", "dialect": "npm-cron"}
    return Job(name=name, **defaults | {"runs_as": (name,), "symbol": name, "registered": True} | fields)


def invoke(*arguments, columns=None):
    """As the `cronctl` fixture, without the cost of a process."""
    done = CliRunner().invoke(app, list(map(str, arguments)), env={"COLUMNS": columns and str(columns)})
    if isinstance(done.exception, CronctlError):
        return Result(done.exception.exit_code, done.stdout, done.stderr + str(done.exception))
    if done.exception and not isinstance(done.exception, SystemExit):
        raise done.exception
    return Result(done.exit_code, done.stdout, done.stderr)
