"""Placing the jobs of small NestJS applications in-process."""

from textwrap import dedent

import pytest

from cronctl.config import load_config
from cronctl.lint import Application
from cronctl.lint.placement import place, placement_findings

HEAD = """\
import { Controller, Get, Injectable, Module, Post } from '@nestjs/common';
import { Cron, ScheduleModule } from '@nestjs/schedule';
import { DataSource, Repository } from 'typeorm';
import Redis from 'ioredis';
"""


def nest(job, members="", *, inject="", above="", routes=""):
    """One service with the job `run`, and a controller that has it as `tasks`."""
    return f"""{HEAD}{dedent(above)}
class Row {{ id: number; }}
@Injectable()
export class Tasks {{
  constructor(private rows: Repository<Row>, private db: DataSource, private redis: Redis, {inject}) {{}}
  @Cron('* * * * *')
  {job if "run()" in job else f"async run() {{ {job} }}"}
  {dedent(members)}
}}
@Controller()
export class Routes {{
  constructor(private tasks: Tasks) {{}}
  {dedent(routes)}
}}
"""


@pytest.fixture
def placed(write):
    """The placement of the job `run`, and the subjects of the findings about memory by their rule."""

    def run(source, files=None):
        root = write({"package.json": "{}", "src/app.ts": source} | (files or {}))
        application = Application.read(root, load_config(root))
        placements = place(application, in_full=application.inventory.jobs)
        findings = {(one.rule, one.subject) for one in placement_findings(placements) if one.subject}
        return next(one for one in placements if one.job.name.endswith("run")), findings

    return run
