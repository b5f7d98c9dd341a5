"""How many schedules each call of `add` leaves, against real Bull and BullMQ."""

import json
import os
import subprocess

import pytest

from tests.support.bullmq import PACKAGES, redis_server
from tests.support.npm import node_modules
from tests.support.typescript import jobs

HOURLY = "{cron_key}: '0 * * * *'"
CALLS = {
    "data differs": [f"'a', {{ region: {n} }}, {{ repeat: {{ {HOURLY} }} }}" for n in (1, 2)],
    "id differs": [f"'a', {{}}, {{ jobId: 'j{n}', repeat: {{ {HOURLY} }} }}" for n in (1, 2)],
    "key differs": [f"'a', {{}}, {{ repeat: {{ {HOURLY}, key: 'k{n}' }} }}" for n in (1, 2)],
    "key is the same": [f"'a{n}', {{}}, {{ repeat: {{ {HOURLY}, key: 'k' }} }}" for n in (1, 2)],
    "zone differs": [f"'a', {{}}, {{ repeat: {{ {HOURLY}, tz: '{zone}' }} }}" for zone in ("UTC", "Asia/Tokyo")],
    "interval differs": [f"'a', {{}}, {{ repeat: {{ every: {n}000 }} }}" for n in (60, 90)],
    "both kinds": [f"'a', {{}}, {{ repeat: {{ {HOURLY}, every: 60000 }} }}"],
    "pattern": ["'a', {}, { repeat: { pattern: '0 * * * *' } }"],
}
SCRIPT = """
const [name, path, cases] = process.argv.slice(1);
const library = require(name);
(async () => {
  const counts = {};
  for (const [id, calls] of Object.entries(JSON.parse(cases))) {
    const options = { prefix: name, connection: { path }, redis: { path } };
    const queue = new (library.Queue ?? library)(id, options);
    for (const call of calls) await eval(`(async () => queue.add(${call}))()`).catch(() => {});
    counts[id] = (await (queue.getRepeatableJobs ?? queue.getJobSchedulers).call(queue)).length;
  }
  process.stdout.write(JSON.stringify(counts), () => process.exit());
})();
"""


@pytest.fixture(scope="module")
def socket():
    with redis_server() as path:
        yield path


@pytest.mark.parametrize("package", ["bull", "bullmq5-1", "bullmq5", "bullmq6"])
def test_schedules_that_redis_ends_up_with(socket, package):
    library, version = ("bull", PACKAGES["bull"]) if package == "bull" else ("bullmq", PACKAGES[package].split("@")[1])
    key = "cron" if library == "bull" else "pattern"
    cases = {case: [call.replace("{cron_key}", key) for call in calls] for case, calls in CALLS.items()}
    environment = os.environ | {"NODE_PATH": str(node_modules("bullmq", PACKAGES))}
    command = ["node", "-e", SCRIPT, package, socket, json.dumps(cases)]
    real = json.loads(subprocess.run(command, env=environment, capture_output=True, check=True, timeout=60).stdout)

    read = {}
    for case, calls in cases.items():
        head = f"import {'Queue' if library == 'bull' else '{ Queue }'} from '{library}';\nconst q = new Queue('q');\n"
        code = head + "".join(f"q.add({call});\n" for call in calls)
        found = jobs({"package.json": json.dumps({"dependencies": {library: version}}), "a.ts": code})
        read[case] = len({(job.key_space, job.runs_as) for job in found if not job.invalid})
    assert read == real


@pytest.mark.parametrize(("job_id", "faults"), [("'a'", ["duplicate-name"]), ("region", [])])
def test_a_loop_that_changes_only_the_data(job_id, faults):
    head = "import { Queue } from 'bullmq';\nconst queue = new Queue('q');\nfor (const region of load())\n"
    (job,) = jobs({"a.ts": f"{head}queue.add('a', {{ region }}, {{ jobId: {job_id}, repeat: {{ every: 1000 }} }});"})
    assert [fault.rule for fault in job.faults] == faults


@pytest.mark.parametrize(("worker", "consumed"), [("'q'", True), ("'other'", None)])
def test_a_worker_in_the_source_consumes_its_queue(worker, consumed):
    code = "import { Queue, Worker } from 'bullmq';\nnew Queue('q').upsertJobScheduler('a', { every: 1000 });\n"
    (job,) = jobs({"a.ts": f"{code}new Worker({worker}, run);"})
    assert (job.queue, job.consumed, job.faults) == ("q", consumed, ())
