"""Runs per tick, from real source and each kind of start command."""

import json
from textwrap import dedent

import pytest

from cronctl.jobs import Inventory, Job
from tests.support.applications import invoke

APSCHEDULER = """
from apscheduler.schedulers.background import BackgroundScheduler
def send(): ...
scheduler = BackgroundScheduler()
scheduler.add_job(send, "cron", hour=7, id="digest")
"""
AT_IMPORT = {"requirements.txt": "", "web.py": "import jobs\n", "jobs.py": APSCHEDULER + "scheduler.start()\n"}
CELERY = """
from celery import Celery
from celery.schedules import crontab
app = Celery("shop")
@app.task
def send(): ...
app.conf.beat_schedule = {"digest": {"task": "shop.send", "schedule": crontab(0, 7)}}
"""
HUEY = """
from huey import RedisHuey, crontab
huey = RedisHuey()
@huey.periodic_task(crontab(minute="0"))
def digest(): ...
"""
NEST = {
    "package.json": json.dumps({"scripts": {"start": "prisma migrate deploy && npm run up", "up": "node dist/main"}}),
    "src/main.ts": "import { NestFactory } from '@nestjs/core';\nimport { App } from './app'\nNestFactory.create(App);",
    "src/app.ts": """
        import { Module } from '@nestjs/common';
        import { Cron, ScheduleModule } from '@nestjs/schedule';
        export class Mail {
          @Cron('0 7 * * *') send() {}
        }
        @Module({ imports: [ScheduleModule.forRoot()], providers: [Mail] }) export class App {}
    """,
}


@pytest.fixture
def deploy(write, monkeypatch):
    """Each service is a command, or Compose's own keys. Gives the only job's runs, and the findings."""

    def run(files, *services, options=()):
        declared = [service if isinstance(service, dict) else {"command": service} for service in services]
        compose = {f"s{index}": {"build": "."} | service for index, service in enumerate(declared)}
        compose["db"] = {"image": "postgres:16"}
        monkeypatch.chdir(write({"compose.yaml": json.dumps({"services": compose})} | files))
        result = invoke("role", "check", "--format", "json", *options).json
        [job] = result["jobs"]
        assert job["why"]
        return job["runs_per_tick"], [f"{row['severity']} {row['rule']}" for row in result["findings"]]

    return run


def scaled(command, count):
    return {"command": command, "scale": count}


ONCE = (1, [])
UNKNOWN = (None, [])
NO_BEAT = (0, ["error no-scheduler"])
NO_WORKER = (0, ["error queue-unserved"])
WORKER, BEAT = "celery -A shop worker", "celery -A shop beat"


def workers(count):
    return count, ["error multiple-workers"]


@pytest.mark.parametrize(
    ("service", "files", "expected"),
    [
        ("gunicorn web:app", {}, ONCE),
        (scaled("gunicorn -w4 web:app", 2), {}, workers(8)),
        ("gunicorn --workers=4 --preload web:app", {}, ONCE),
        ({"command": "gunicorn web:app", "environment": {"WEB_CONCURRENCY": "3"}}, {}, workers(3)),
        ({"command": "gunicorn web:app", "environment": {"GUNICORN_CMD_ARGS": "-w 2"}}, {}, workers(2)),
        ("gunicorn web:app", {"gunicorn.conf.py": "workers = 5"}, workers(5)),
        ("gunicorn web:app", {"gunicorn.conf.py": "workers = cpu_count() * 2"}, workers(None)),
        ({"command": "gunicorn web:app", "environment": {"WEB_CONCURRENCY": "${NOT_SET_HERE}"}}, {}, UNKNOWN),
        ("gunicorn -c absent.py web:app", {}, UNKNOWN),
        ("poetry run python -m uvicorn web:app --workers 2", {}, workers(2)),
        ("uvicorn web:app --workers 2 --reload", {}, ONCE),
        ("uwsgi --module web:app --processes 4", {}, ONCE),
        ("uwsgi --ini u.ini", {"u.ini": "[uwsgi]\nmodule = web:app\nprocesses = 4\nlazy-apps = true"}, workers(4)),
        ({}, {"Dockerfile": 'FROM python\nENV WEB_CONCURRENCY=2\nCMD ["uvicorn", \\\n "web:app"]'}, workers(2)),
        ({}, {"Dockerfile": "FROM python\r\nCMD gunicorn -w ${N:-3} web:app\r\n"}, workers(3)),
        ("gunicorn -w 2 other:app", {"other.py": ""}, (None, ["warning multiple-workers"])),
        ("./absent.sh", {}, UNKNOWN),
    ],
)
def test_a_scheduler_in_the_application_fires_in_each_server_worker(deploy, service, files, expected):
    assert deploy(AT_IMPORT | files, service) == expected


def test_preloading_does_not_help_a_scheduler_that_a_startup_hook_starts(deploy):
    hook = "from jobs import scheduler\n@app.on_event('startup')\ndef boot():\n    scheduler.start()\n"
    files = {"requirements.txt": "", "jobs.py": APSCHEDULER, "web.py": hook}
    assert deploy(files, "gunicorn -w 4 --preload web:app")[1] == ["error multiple-workers"]


def test_a_scheduler_under_the_main_guard_is_not_started_by_a_server(deploy):
    files = {"requirements.txt": "", "jobs.py": APSCHEDULER + "if __name__ == '__main__':\n    scheduler.start()\n"}
    assert deploy(files, "gunicorn -w 4 jobs:app", "python jobs.py")[1] == []
    assert deploy(files, "gunicorn -w 4 jobs:app") == (0, ["warning no-scheduler"])


def test_a_condition_is_judged_in_each_environment(deploy):
    guarded = APSCHEDULER + "import os\nif os.getenv('CLOCK', 'no').lower() == 'yes':\n    scheduler.start()\n"
    files = {"requirements.txt": "", "jobs.py": guarded}
    clock = {"command": "gunicorn jobs:app", "environment": {"CLOCK": "Yes"}}
    assert deploy(files, "gunicorn -w 4 jobs:app", clock) == ONCE
    assert deploy(files, "gunicorn jobs:app") == (0, ["warning no-scheduler"])
    assert deploy(files, clock, clock) == workers(2)


ROUTED = "app.conf.task_routes = {'shop.*': {'queue': 'mail'}}"


@pytest.mark.parametrize(
    ("services", "settings", "expected"),
    [
        ([scaled(WORKER, 3), BEAT, "celery -A shop flower"], "", ONCE),
        ([WORKER], "", NO_BEAT),
        ([WORKER, {"command": BEAT, "profiles": ["jobs"]}], "", NO_BEAT),
        ([{"command": WORKER, "volumes": [".:/app"]}], "", (0, ["warning no-scheduler"])),
        ([WORKER, "./absent.sh"], "", UNKNOWN),
        ([f"{WORKER} -B", BEAT], "", (2, ["error multiple-schedulers"])),
        ([WORKER, scaled(f"{BEAT} -S redbeat.RedBeatScheduler", 2)], "", ONCE),
        ([WORKER, scaled(BEAT, 2)], "app.conf.beat_scheduler = 'redbeat.RedBeatScheduler'", ONCE),
        (
            [WORKER, scaled(f"{BEAT} -S redbeat.RedBeatScheduler", 2)],
            "app.conf.redbeat_lock_key = None",
            (2, ["error multiple-schedulers"]),
        ),
        ([WORKER, scaled(f"{BEAT} -S shop.Locked", 2)], "", (None, ["warning multiple-schedulers"])),
        ([BEAT], "", NO_WORKER),
        ([f"{WORKER} -Q images", BEAT], "", NO_WORKER),
        ([f"{WORKER} -X celery", BEAT], "", NO_WORKER),
        ([f"{WORKER} -Q images", BEAT], "app.conf.task_default_queue = 'images'", ONCE),
        ([WORKER, BEAT], ROUTED, NO_WORKER),
        ([f"{WORKER} --queues=celery,mail", BEAT], ROUTED, ONCE),
        ([WORKER, BEAT], f"from kombu import Queue\n{ROUTED}\napp.conf.task_queues = [Queue('mail')]", ONCE),
        ([f"{WORKER} -Q images", BEAT], "app.conf.task_routes = ('shop.route',)", UNKNOWN),
        ([f"{WORKER} -Q mail", BEAT], "app.conf.task_routes = ([('shop.*', {'queue': 'mail'})],)", ONCE),
        ([f"sh -c '{BEAT} & {WORKER}'"], "", ONCE),
        ([WORKER + " -Q ${NOT_SET_HERE}", BEAT], ROUTED, UNKNOWN),
        ([WORKER + " -Q ${NOT_SET_HERE:?}", BEAT], ROUTED, UNKNOWN),
        ([WORKER + " -Q ${NOT_SET_HERE:-mail} -c ${NOR_THIS}", BEAT], ROUTED, ONCE),
    ],
)
def test_celery_needs_one_beat_and_a_worker_on_the_queue(deploy, services, settings, expected):
    assert deploy({"requirements.txt": "", "shop.py": CELERY + settings}, *services) == expected


@pytest.mark.parametrize(
    "script",
    [
        f'if [ "$1" = beat ]; then # it\'s one\n  exec {BEAT}\nelif [ "$1" = worker ]; then\n  exec {WORKER}\nfi',
        'APP="celery -A shop"\ncase "$1" in\n  beat|clock)\n    $APP beat ;;\n  *) $APP worker ;;\nesac',
        'wait_for() {\n  sleep $(echo 1)\n}\npython prepare.py\nexec celery -A shop "$@"',
    ],
)
def test_an_entrypoint_script_is_followed(deploy, script):
    dockerfile = 'FROM python\nCOPY docker/start /start\nENTRYPOINT ["/start"]'
    files = {
        "requirements.txt": "",
        "shop.py": CELERY,
        "Dockerfile": dockerfile,
        "docker/start": f"#!/bin/sh\n{script}",
    }
    assert deploy(files, scaled("worker", 2), "beat") == ONCE
    assert deploy(files, "worker") == NO_BEAT


def test_supervisord_and_a_procfile_are_read(deploy, cronctl, tmp_path):
    settings = f"[program:a]\ncommand={WORKER} -B\nnumprocs=2\n"
    files = {"requirements.txt": "", "shop.py": CELERY, "s.conf": settings, "Procfile": f"worker: {WORKER}"}
    assert deploy(files, "supervisord -c /etc/s.conf") == (2, ["error multiple-schedulers"])
    (tmp_path / "compose.yaml").unlink()
    assert "error[no-scheduler]" in cronctl("role", "check").out


def test_each_huey_consumer_sends_the_tick_unless_told_not_to(deploy):
    files = {"requirements.txt": "", "shop.py": HUEY}
    consumer = "huey_consumer shop.huey"
    assert deploy(files, scaled(consumer, 2))[1] == ["error multiple-schedulers"]
    assert deploy(files, consumer, scaled(f"{consumer} --no-periodic", 2))[1] == []
    assert deploy(files, f"{consumer} -n") == NO_BEAT


ECOSYSTEM = "module.exports = { apps: [{ name: 'a', script: 'dist/main.js', instances: process.env.N || 3 }] };"


@pytest.mark.parametrize(
    ("services", "files", "expected"),
    [
        ([{"scale": 3}], {}, workers(3)),
        ([{"scale": 2}], {"Dockerfile": "FROM node AS a\nCMD npm start\nFROM a"}, workers(2)),
        (["npm start", "npx prisma migrate deploy", {"build": "front"}], {"front/Dockerfile": ""}, ONCE),
        (["pm2-runtime start dist/main.js -i max"], {}, workers(None)),
        (["pm2-runtime ecosystem.config.js"], {"ecosystem.config.js": ECOSYSTEM}, workers(3)),
        (["pm2-runtime p.yml"], {"p.yml": "apps: [{script: dist/main.js, instances: 2}]"}, workers(2)),
        (
            ["pm2-runtime dist/main.js -i 2"],
            {"src/first.ts": "export const first = process.env.NODE_APP_INSTANCE === '0';"},
            (None, ["warning multiple-workers"]),
        ),
    ],
)
def test_a_nest_job_runs_in_each_node_process(deploy, services, files, expected):
    assert deploy(NEST | files, *services) == expected


def test_a_role_that_the_source_never_reads_protects_nothing(deploy):
    split = [{"environment": {"CRON_ROLE": "api"}, "scale": 3}, {"environment": {"CRON_ROLE": "worker"}}]
    assert deploy(NEST, *split) == (4, ["error multiple-workers", "warning role-unread"])


def test_a_gate_may_be_one_where_true_means_off(deploy, cronctl):
    files = NEST | {"src/gate.ts": "export const off = process.env.DISABLE_JOBS === 'true';"}
    off, options = {"environment": {"DISABLE_JOBS": "true"}}, ("--gate", "DISABLE_JOBS=false")
    assert deploy(files, off | {"scale": 3}, {}, options=options) == ONCE
    assert deploy(files, off, {"scale": 3}, options=options) == workers(3)
    assert deploy(files, {"scale": 3}, options=options) == workers(3)
    assert cronctl("role", "check", "--gate", "DISABLE_JOBS").code == 2


def test_a_job_with_its_own_lock_is_accepted_by_name_or_by_a_comment(deploy):
    config = "lint: {ignore: [{rule: multiple-workers, name: 'Mail::send', reason: it takes a lock}]}"
    commented = NEST["src/app.ts"].replace("@Cron(", "// cronctl: ignore[multiple-workers] it takes a lock\n@Cron(")
    assert deploy(NEST | {"src/app.ts": commented}, {"scale": 2}) == (2, [])
    assert deploy(NEST | {"cronctl.yaml": config}, {"scale": 2}) == (2, [])


def test_a_compose_file_of_stock_images_is_nothing_to_check(cronctl, write):
    write(NEST | {"compose.yaml": "services: {db: {image: postgres}}"})
    result = cronctl("role", "check")
    assert (result.code, "seems to be the application" in result.err) == (2, True)


def test_a_listing_counts_neither_ended_pods_nor_a_deployments_own(check):
    pod = {"containers": [{"name": "a", "image": "app", "env": [{"name": "CRON_ROLE", "value": "all"}]}]}
    owner = [{"kind": "ReplicaSet", "name": "app-5bb9f"}]
    items = [
        {"kind": "Deployment", "metadata": {"name": "app"}, "spec": {"template": {"spec": pod}}},
        {"kind": "Pod", "metadata": {"name": "app-5bb9f-x", "ownerReferences": owner}, "spec": pod},
        {"kind": "Pod", "metadata": {"name": "evicted"}, "spec": pod, "status": {"phase": "Failed"}},
    ]
    checked = check({"a.json": json.dumps({"apiVersion": "v1", "kind": "List", "items": items})})
    assert (checked.roles, checked.rules) == ({"app": "all"}, [])


@pytest.mark.parametrize(("minutes", "count"), [((0, 4, 10, 14, 20), 2), ((0, 10, 20), 1), ((0, 10, 14, 24), 1)])
def test_two_series_of_heartbeats_in_one_stream_are_two_processes(write, monkeypatch, minutes, count):
    lines = [f"2027-01-02T10:{at:02}:00Z CronRole worker: heartbeat, 8 jobs registered, lease ok\n" for at in minutes]
    monkeypatch.chdir(write({"app.log": "".join(lines)}))
    result = invoke("role", "check", "--logs", "app.log", "--now", "2027-01-02T10:25Z", "--format", "json")
    assert len(result.json["processes"]) == count


def test_a_pulled_image_is_taken_to_be_built_from_the_projects_dockerfile(deploy):
    files = AT_IMPORT | {"docker/Dockerfile": "FROM python\nCMD gunicorn -w 3 web:app"}
    assert deploy(files | {"compose.yaml": "services: {web: {image: acme/backend}}"}) == workers(3)


def test_a_dockerfile_is_one_container_and_says_nothing_of_others(deploy):
    files = AT_IMPORT | {"docker/Dockerfile": "FROM python\nCMD gunicorn -w 3 web:app"}
    assert deploy(files, options=["docker/Dockerfile"]) == workers(3)


def test_beats_are_counted_where_their_schedule_is_not_in_the_source(cronctl, write):
    write({"requirements.txt": "", "Procfile": f"worker: {WORKER} --beat"})
    assert cronctl("role", "check").code == 0
    assert "error[multiple-schedulers]" in cronctl("role", "check", "--scale", "worker=2").out
    write({"Procfile": "web: gunicorn shop.wsgi"})
    assert cronctl("role", "check").code == 2
    write({"vercel.json": json.dumps({"crons": [{"path": "/api/digest", "schedule": "0 7 * * *"}]})})
    assert cronctl("role", "check").code == 2


def test_another_makers_image_is_not_proved_to_run_the_jobs(cronctl, write):
    write(NEST | {"compose.yaml": "services: {n1: {image: acme/bitcoind}, n2: {image: acme/bitcoind}}"})
    result = cronctl("role", "check")
    assert (result.code, "(n1, n2)" in result.err) == (2, True)
    assert cronctl("role", "check", "--process", "n1").code == 0
    write({"compose.yaml": "services: {n1: {image: acme/backend}, n2: {image: acme/backend}}"})
    assert cronctl("role", "check").code == 1


def test_each_nest_application_runs_only_its_own_jobs(deploy):
    api = """
        import { Module } from '@nestjs/common';
        import { NestFactory } from '@nestjs/core';
        @Module({}) class Api {}
        NestFactory.create(Api);
    """
    files = NEST | {"src/api.ts": api}
    assert deploy(files, scaled("node dist/api.js", 3), "node dist/main.js") == ONCE
    assert deploy(files, "node dist/api.js") == (0, ["warning no-scheduler"])
    assert deploy(files, {}, {}) == UNKNOWN


@pytest.mark.parametrize(("test", "runs"), [("process.env.CRON_ROLE !== 'api'", 1), ("isWorker('CRON_ROLE')", None)])
def test_a_scheduler_that_is_loaded_by_role_is_not_counted_in_the_api(deploy, test, runs):
    app = NEST["src/app.ts"].replace("[ScheduleModule.forRoot()]", f"{test} ? [ScheduleModule.forRoot()] : []")
    split = [{"environment": {"CRON_ROLE": "api"}, "scale": 3}, {"environment": {"CRON_ROLE": "worker"}}]
    assert deploy(NEST | {"src/app.ts": app}, *split) == (runs, [])


def test_a_disabled_job_is_marked_wherever_jobs_are_listed(write):
    root = write(NEST | {"src/app.ts": NEST["src/app.ts"].replace("* *')", "* *', { disabled: true })")})
    assert "Mail::send (disabled)" in invoke("inventory", root).out
    assert "`Mail::send` (disabled)" in invoke("inventory", root, "--format", "markdown").out
    assert "Mail::send  disabled by `disabled: true`" in invoke("schedule", "list", root, "--to", "+1d").out


@pytest.mark.parametrize("script", ["cd a\n./s.sh\n" * 40, "A=a\n" + "A=$A$A\n" * 2000 + "$A", "echo 'open"])
def test_a_script_that_cannot_be_followed_leaves_the_count_unknown(deploy, script):
    assert deploy({"requirements.txt": "", "shop.py": CELERY, "s.sh": script}, "./s.sh") == UNKNOWN


def test_a_bare_timer_in_several_processes_may_be_meant(check):
    timer = Job(name="flush", file="a.ts", line=1, via="setInterval", scheduler="setInterval")
    files = {"c.yaml": "services: {api: {image: app, scale: 2}}"}
    [finding] = check(files, inventory=Inventory(jobs=(timer,))).findings
    assert (finding.rule, finding.severity) == ("multiple-workers", "warning")


IN_FUNCTION = "import fcntl\n" + APSCHEDULER + "def begin():\n    LOCK\n    scheduler.start()\n"
LIFESPAN = "from jobs import begin\nasync def lifespan(app):\n    begin()\n"
SERVER = "uvicorn web:app --workers 4"


def python_app(web=LIFESPAN, lock="pass", **more):
    files = {"web": web, "jobs": IN_FUNCTION.replace("LOCK", lock)} | more
    return {"requirements.txt": ""} | {f"{name}.py": code for name, code in files.items()}


CLOCK = "from jobs import begin\nbegin()\n"
MAY_OVERLAP = (None, ["warning multiple-workers"])


@pytest.mark.parametrize(
    ("files", "services", "expected"),
    [
        (python_app(), [SERVER], workers(4)),
        (python_app(lock="fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)"), [SERVER], UNKNOWN),
        (python_app(lock="connection = pool.acquire()"), [SERVER], workers(4)),
        (python_app(lock="file_lock.acquire(timeout=0)"), [SERVER], UNKNOWN),
        (python_app(lock="sock.bind(('127.0.0.1', 47200))"), [SERVER], UNKNOWN),
        (python_app("import jobs", jobs=APSCHEDULER), [SERVER], UNKNOWN),
        (python_app("", clock=CLOCK), [SERVER, "python clock.py"], ONCE),
        (python_app("from jobs import send", clock=CLOCK), [SERVER, "python clock.py"], ONCE),
        (python_app("__import__(name)", clock=CLOCK), [SERVER, "python clock.py"], MAY_OVERLAP),
        (python_app("if is_clock():\n    import clock", clock=CLOCK), [SERVER], MAY_OVERLAP),
        (python_app("def create_app():\n    import clock", clock=CLOCK), [SERVER], workers(4)),
        (python_app(LIFESPAN + "uvicorn.run('web:app', workers=4)"), ["python web.py"], MAY_OVERLAP),
        (python_app(wsgi=CLOCK), ["python manage.py runserver"], UNKNOWN),
        (python_app(wsgi=CLOCK), ["python manage.py runserver --noreload"], ONCE),
    ],
)
def test_a_python_process_counts_only_where_it_is_seen_to_start_the_scheduler(deploy, files, services, expected):
    assert deploy(files, *services) == expected


def test_a_consumer_sends_the_ticks_of_the_modules_that_it_imports(deploy):
    files = {"requirements.txt": "", "shop.py": HUEY, "main.py": "from shop import huey", "other.py": ""}
    assert deploy(files, "huey_consumer main.huey") == ONCE
    assert deploy(files, "huey_consumer other.huey") == UNKNOWN
    assert deploy(files, "huey_consumer main.huey", "huey_consumer other.huey") == ONCE


def test_a_librarys_management_command_is_no_beat(deploy):
    assert deploy({"requirements.txt": "", "shop.py": CELERY}, WORKER, BEAT, "./manage.py createcachetable") == ONCE


def nest_application(name, imports="", providers="", head=""):
    return f"""
        import {{ Module }} from '@nestjs/common';
        import {{ NestFactory }} from '@nestjs/core';
        import {{ ScheduleModule }} from '@nestjs/schedule';
        {head}
        @Module({{ imports: [{imports}], providers: [{providers}] }}) class {name} {{}}
        NestFactory.create({name});
    """


def test_each_nest_application_has_its_own_condition(deploy):
    mail, head = NEST["src/app.ts"].partition("@Module(")[0], "import { Mail } from './mail';"
    optional = "...(process.env.TICKS === 'on' ? [ScheduleModule.forRoot()] : [])"
    files = {
        "package.json": "{}",
        "src/mail.ts": mail,
        "src/main.ts": nest_application("Api", optional, "Mail", head),
        "src/worker.ts": nest_application("Worker", "ScheduleModule.forRoot()", "Mail", head),
    }
    api = scaled("node dist/main.js", 3)
    assert deploy(files, api, "node dist/worker.js") == ONCE
    assert deploy(files, api | {"environment": {"TICKS": "on"}}, "node dist/worker.js") == workers(4)
    assert deploy(files | {".env": "TICKS=on", "src/env.ts": "import 'dotenv/config';"}, api) == UNKNOWN


def test_a_bullmq_job_needs_a_process_that_boots_its_processor(deploy):
    mail = """
        import { InjectQueue, Processor } from '@nestjs/bullmq';
        import { Queue } from 'bullmq';
        export class Mail {
          constructor(@InjectQueue('mail') private queue: Queue) {}
          onModuleInit() { this.queue.upsertJobScheduler('digest', { pattern: '0 7 * * *' }); }
        }
    """
    sender = "import { Processor } from '@nestjs/bullmq';\n@Processor('mail') class Sender {}"
    files = {"package.json": "{}", "src/main.ts": nest_application("Api", "", "Mail", mail)}
    assert deploy(files, "node dist/main.js") == UNKNOWN
    files["src/worker.ts"] = nest_application("Worker", "", "Sender", sender)
    assert deploy(files, "node dist/main.js") == NO_WORKER
    assert deploy(files, scaled("node dist/main.js", 3), "node dist/worker.js") == ONCE
    files["src/worker.ts"] = nest_application("Worker", "", "...(sendsMail() ? [Sender] : [])", sender)
    assert deploy(files, "node dist/main.js", "node dist/worker.js") == UNKNOWN


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("process.env.KIND !== 'clock'", ONCE),
        ("!this.isLeader()", MAY_OVERLAP),
        ("this.isBusy", workers(3)),
        ("!process.env.OTHER", UNKNOWN),
    ],
)
def test_a_job_that_returns_at_once_in_some_processes(deploy, test, expected):
    app = NEST["src/app.ts"].replace("send() {}", f"send() {{\n if ({test}) {{\n return;\n }}\n }}")
    assert deploy(NEST | {"src/app.ts": app}, {"scale": 2}, {"environment": {"KIND": "clock"}}) == expected


def test_a_node_program_that_forks_is_not_one_process(deploy):
    main = "import { run } from './cluster';\n" + NEST["src/main.ts"]
    files = NEST | {"src/main.ts": main, "src/cluster.ts": "export const run = () => cluster.fork();"}
    assert deploy(files, "node dist/main.js") == MAY_OVERLAP


@pytest.mark.parametrize(
    ("server", "jobs", "expected"),
    [
        ("require('./jobs');", "CALL", workers(2)),
        ("if (isClock) require('./jobs');", "CALL", MAY_OVERLAP),
        ("require('./jobs');", "exports.begin = () => { CALL };", MAY_OVERLAP),
    ],
)
def test_a_plain_node_job_is_proved_only_where_loading_its_file_adds_it(deploy, server, jobs, expected):
    jobs = "const cron = require('node-cron');\n" + jobs.replace("CALL", "cron.schedule('0 7 * * *', send);")
    files = {"package.json": "{}", "server.js": server, "jobs.js": jobs}
    assert deploy(files, scaled("node server.js", 2)) == expected


def test_a_job_that_is_skipped_or_stopped_by_hand_is_not_proved_to_run_everywhere(deploy):
    app = NEST["src/app.ts"].replace("send() {}", "send() {\n if (process.env.KIND === 'clock') {\n work();\n }\n }")
    assert deploy(NEST | {"src/app.ts": app}, {"scale": 2}, {"environment": {"KIND": "clock"}}) == UNKNOWN
    stop = "if (isApi) registry.getCronJobs().forEach((job) => job.stop());"
    assert deploy(NEST | {"src/stop.ts": stop}, {"scale": 2}) == MAY_OVERLAP


def test_a_variable_that_the_shell_does_not_have_here_may_be_set_at_the_deploy(deploy):
    app = NEST["src/app.ts"].replace(
        "[ScheduleModule.forRoot()]", "process.env.TICKS ? [] : [ScheduleModule.forRoot()]"
    )
    files = NEST | {"src/app.ts": app}
    assert deploy(files, {"scale": 2, "environment": {"TICKS": "${NOT_SET_HERE}"}}, {}) == UNKNOWN
    assert deploy(files, {"scale": 2, "environment": {"TICKS": "${NOT_SET_HERE:-off}"}}, {}) == ONCE


def test_a_front_end_beside_the_application_runs_no_job(deploy, cronctl, write):
    stages = {"Dockerfile": "FROM node AS api\nCMD node dist/main\nFROM nginx:alpine AS front"}
    assert deploy(NEST | stages, *({"build": {"context": ".", "target": name}} for name in ("api", "front"))) == ONCE
    write({"compose.yaml": "services: {api: {image: 'acme/app:api'}, web: {image: 'acme/app:frontend'}}"})
    assert cronctl("role", "check").code == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_dockerfile_as_people_save_it(deploy, encoding):
    dockerfile = "FROM python\r\nENV A=1 \\ \r\n WEB_CONCURRENCY=3\r\nCMD gunicorn \\\r\n # why\r\n\r\n web:app"
    assert deploy(AT_IMPORT | {"Dockerfile": dockerfile.encode(encoding)}, {})[0] == 3


def test_uwsgi_takes_true_in_any_case(deploy):
    settings = "[uwsgi]\nmodule = web\nprocesses = 3\nlazy-apps = True\n"
    assert deploy(AT_IMPORT | {"uwsgi.ini": settings}, "uwsgi --ini uwsgi.ini")[0] == 3


@pytest.mark.parametrize(
    ("compose", "advice"),
    [
        ({}, "deploy/compose.yaml, compose.dev.yaml"),
        ({"compose.yaml": "services: {db: {image: postgres}}"}, "deploy/compose.yaml"),
        ({"compose.yaml": "services: {api: {scale: 2}}"}, "base file"),
        ({"compose.yaml": "services: {api: {build: ., profiles: [jobs]}}"}, "--profile"),
    ],
)
def test_nothing_to_check_names_the_next_step(cronctl, write, compose, advice):
    write(NEST | compose | {"deploy/compose.yaml": "", "compose.dev.yaml": ""})
    result = cronctl("role", "check")
    assert (result.code, advice in " ".join(result.err.split())) == (2, True)


def test_the_users_word_settles_which_process_runs_the_jobs_and_no_count(deploy, cronctl):
    files = AT_IMPORT | {"other.py": ""}
    assert deploy(files, "./absent.sh") == UNKNOWN
    files["cronctl.yaml"] = " ".join(cronctl("role", "check").out.split()).split("`")[1]  # the advice, as printed
    assert deploy(files, "./absent.sh", "./other.sh") == ONCE
    assert deploy(files, scaled("./absent.sh", 2)) == workers(2)
    assert deploy(files, "gunicorn -w 3 other:app") == workers(3)
    assert deploy(files, "./absent.sh", "gunicorn web:app") == workers(2)
    assert deploy(files, "gunicorn -c absent.py other:app") == UNKNOWN


def test_a_job_whose_worker_is_neither_shown_nor_ruled_out_is_unknown(deploy):
    schedule = CELERY.replace("shop.send", "mail.send") + "app.conf.include = modules()"
    task = "from shop import app\n@app.task\ndef send(): ..."
    assert deploy({"requirements.txt": "", "shop.py": schedule, "mail.py": task}, WORKER, BEAT) == UNKNOWN


def test_a_bullmq_worker_that_no_process_is_seen_to_start_is_unknown(deploy):
    head = "import { Queue, Worker } from 'bullmq';\n"
    server = head + "new Queue('mail').upsertJobScheduler('digest', { pattern: '0 7 * * *' });"
    files = {"package.json": "{}", "server.js": server, "worker.js": head + "new Worker('mail', send);"}
    assert deploy(files, "node server.js") == UNKNOWN


def test_s6_overlay_starts_each_service_of_its_bundle(deploy):
    files = {"requirements.txt": "", "shop.py": CELERY, "Dockerfile": 'FROM a\nCOPY root /\nENTRYPOINT ["/init"]'}
    folder = "root/etc/s6-overlay/s6-rc.d"
    for name, command in {"beat": BEAT, "worker": WORKER, "web": "granian shop:app", "unused": BEAT}.items():
        files |= {f"{folder}/{name}/run": f"exec s6-setuidgid shop {command}", f"{folder}/{name}/type": "longrun"}
    files |= {f"{folder}/user/contents.d/{name}": "" for name in ("beat", "worker", "web")}
    assert deploy(files, {}) == ONCE
    assert deploy(files, {"scale": 2}) == (2, ["error multiple-schedulers"])


def test_an_entry_is_followed_through_the_projects_aliases(deploy):
    files = {
        "package.json": "{}",
        "tsconfig.json": json.dumps({"compilerOptions": {"paths": {"@shop/*": ["libs/*"]}}}),
        "server.ts": "import '@shop/jobs';",
        "libs/jobs.ts": "import cron from 'node-cron';\ncron.schedule('0 7 * * *', send);",
    }
    assert deploy(files, scaled("nodemon -e ts --watch libs server.ts", 2)) == workers(2)


@pytest.mark.parametrize(("strategy", "overlaps"), [({}, True), ({"type": "Recreate"}, False)])
def test_a_count_of_one_names_the_second_pod_of_a_rolling_update(cronctl, write, strategy, overlaps):
    pod = {"spec": {"containers": [{"name": "a", "image": "acme/api", "args": ["node", "dist/main"]}]}}
    workload = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "api"}}
    write(NEST | {"k.json": json.dumps(workload | {"spec": {"template": pod, "strategy": strategy}})})
    [job] = cronctl("role", "check", "k.json", "--format", "json").json["jobs"]
    assert (job["runs_per_tick"], "rolling update" in job["why"]) == (1, overlaps)


def test_the_deployment_is_also_looked_for_beside_the_named_source(cronctl, write):
    files = NEST | {"compose.yaml": "services: {api: {build: ., scale: 2}}"}
    write({f"shop/{name}": text for name, text in files.items()})
    assert "error[multiple-workers]" in cronctl("role", "check", "--source", "shop").out


@pytest.mark.parametrize(
    ("apps", "expected"),
    [
        ("INSTALLED_APPS = ['mail']\nif DEBUG:\n    INSTALLED_APPS.append('toolbar')", ONCE),
        ("INSTALLED_APPS = ['mail', *extra_apps()]", ONCE),
        ("INSTALLED_APPS = ['mail']\nif A:\n    INSTALLED_APPS += ['a']\nif B:\n    INSTALLED_APPS += ['b']", ONCE),
        ("INSTALLED_APPS = []\nif A:\n    INSTALLED_APPS += ['mail']\nINSTALLED_APPS += ['b']", UNKNOWN),
        ("INSTALLED_APPS = []\nif DEBUG:\n    INSTALLED_APPS.append('mail')", UNKNOWN),
        ("INSTALLED_APPS = []\nif DEBUG:\n    INSTALLED_APPS += ['mail']", UNKNOWN),
        ("MORE = ['mail']\nINSTALLED_APPS = []\nif DEBUG:\n    INSTALLED_APPS += MORE", UNKNOWN),
        ("MORE = ['mail']\nINSTALLED_APPS = []\nif DEBUG:\n    INSTALLED_APPS.extend(MORE)", UNKNOWN),
        ("INSTALLED_APPS = ['mail']\nif DEBUG:\n    INSTALLED_APPS.remove('mail')", UNKNOWN),
        ("INSTALLED_APPS = [app for app in ['mail'] if wanted(app)]", UNKNOWN),
    ],
)
def test_a_worker_has_the_tasks_of_the_django_apps_that_are_surely_installed(deploy, apps, expected):
    app = """
        import os
        from celery import Celery
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
        app = Celery("shop")
        app.config_from_object("django.conf:settings", namespace="CELERY")
        app.autodiscover_tasks()
    """
    schedule = "CELERY_BEAT_SCHEDULE = {'a': {'task': 'mail.tasks.send', 'schedule': 60}}"
    task = "from celery import shared_task\n@shared_task\ndef send(): ..."
    files = {"shop.py": dedent(app), "settings.py": f"{apps}\n{schedule}", "mail/tasks.py": task}
    assert deploy(files | {"requirements.txt": "", "mail/__init__.py": ""}, WORKER, BEAT) == expected
