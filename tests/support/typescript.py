"""Reading small TypeScript projects in-process."""

import json
from pathlib import Path
from textwrap import dedent

from cronctl.config import Config
from cronctl.source.project import ProjectPaths
from cronctl.source.read import read_project
from cronctl.source.storage import ListedFiles

PACKAGE = json.dumps({"dependencies": {"@nestjs/schedule": "^4.0.0", "bullmq": "^5.0.0", "cron": "^3.1.0"}})
NEST = "import { Cron, CronExpression, Interval, SchedulerRegistry, Timeout } from '@nestjs/schedule';\n"
MAIN = "import { AppModule } from './app.module';\nNestFactory.create(AppModule);"


def read(files, **written):
    data = {path: dedent(code).lstrip("\n").encode() for path, code in ({"package.json": PACKAGE} | files).items()}
    paths = ProjectPaths(top=Path(), base="", reported=("",), ignores=(), excludes=())
    return read_project(paths, Config(Path(), written=written), ListedFiles(data, data.__getitem__))


def jobs(files, **written):
    return sorted(read(files, **written).jobs, key=lambda job: (job.file, job.line))


def one_job(files, **written):
    (job,) = jobs(files, **written)
    return job


def service(members, name="Tasks", head=NEST):
    return f"{head}export class {name} {{\n{dedent(members)}\n}}\n"


def application(wiring="providers: [Tasks]", head="import { Tasks } from './tasks';"):
    """An application that boots one module."""
    module = f"{head}\n@Module({{ imports: [ScheduleModule.forRoot()], {wiring} }})\nexport class AppModule {{}}"
    return {"src/main.ts": MAIN, "src/app.module.ts": module}
