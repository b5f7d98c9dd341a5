"""Generated applications, read by cronctl and started by Celery. CELERY_APPS=300 runs more of them; `-s` counts."""

import json
import os
import subprocess
import sys
from collections import Counter

from tests.support.celery_apps import generate
from tests.support.python_source import read

COUNT = int(os.environ.get("CELERY_APPS", "20"))
FIRST_SEED = int(os.environ.get("FIRST_SEED", "0"))


def started_by_celery(applications, tmp_path):
    for seed, (files, _) in enumerate(applications):
        for path, code in files.items():
            file = tmp_path / str(seed) / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(code)
    folders = [str(tmp_path / str(seed)) for seed in range(len(applications))]
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("DJANGO", "CELERY"))}
    command = [sys.executable, "-m", "tests.support.celery_oracle", *folders]
    output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def test_cronctl_agrees_with_celery(tmp_path):
    applications = [generate(FIRST_SEED + seed) for seed in range(COUNT)]
    tally, wrong = Counter(), []
    for seed, runnable in enumerate(started_by_celery(applications, tmp_path)):
        files, names = applications[seed]
        jobs = {job.name: job for job in read(files).jobs}
        for name in names:
            job = jobs[name]
            truth = (1, runnable[name]) if name in runnable else (0, None)
            said = (job.registrations, job.consumed if name in runnable else None)
            is_reported = bool(job.faults or job.invalid)
            if any(own not in (real, None) for own, real in zip(said, truth, strict=True)):
                wrong.append((seed, name, said, truth))
            elif truth == (1, True) and any(fault.proved and said == truth for fault in job.faults):
                wrong.append((seed, name, "a false alarm"))
            elif False in (job.registered, job.consumed) and job.faults and not any(f.proved for f in job.faults):
                wrong.append((seed, name, "false, on the evidence of a warning"))
            elif said == truth != (1, True) and not is_reported:
                wrong.append((seed, name, "not reported"))
            tally[truth if said == truth else "unknown"] += 1
    print(f"{COUNT} applications, {tally.total()} jobs, by (registrations, runnable): {dict(tally)}")
    assert wrong == []
    assert tally["unknown"] <= tally.total() / 10
    assert min(tally[1, True], tally[1, False], tally[0, None]) > 0
