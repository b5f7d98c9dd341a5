"""Times `cronctl role check` on generated deployments and logs.

    python benchmarks/roles.py [PATH/TO/docker-compose]

Needs nothing else, and 500 MB of temporary space. With a Compose binary, `docker-compose config` is timed beside it.
"""

import json
import os
import random
import sys
import tempfile
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from timing import CRONCTL, compare

CHECK = [CRONCTL, "role", "check"]
SIZES = (5, 500, 5000)
HEADER = """x-app: &app
  image: shop/api:${TAG:-1.4}
  restart: unless-stopped
  env_file: app.env
services:
"""
SERVICE = """  service-{number}:
    <<: *app
    command: [node, dist/main.js]
    environment:
      CRON_ROLE: {role}
      PORT: {port}
      LOG_LEVEL: ${{LOG_LEVEL:-info}}
    ports:
      - "{port}:{port}"
"""
WORKLOAD = """---
apiVersion: apps/v1
kind: Deployment
metadata: {{name: service-{number}}}
spec:
  template:
    spec:
      containers:
        - name: app
          image: shop/api:1.4
          env: [{{name: CRON_ROLE, value: {role}}}, {{name: PORT, value: "{port}"}}]
"""


def nest(time: datetime, process: int, message: str) -> str:
    clock = f"{time:%m/%d/%Y}, {time.hour % 12 or 12}:{time:%M:%S %p}"
    return f"\x1b[32m[Nest] {process}  - \x1b[39m{clock} \x1b[32m    LOG\x1b[39m [Jobs] {message}"


def pod(process: int) -> str:
    return "worker-5d9f7c-" + "".join(random.Random(process).choices("bcdfghjklmnpqrstvwxz2456789", k=5))


def record(time: datetime, process: int, message: str) -> str:
    fields = {"time": int(time.timestamp() * 1000), "pid": process, "hostname": PODS[process]}
    return json.dumps({"level": 30, **fields, "trace_id": random.randbytes(16).hex(), "msg": message})


PODS = [pod(process) for process in range(40)]
STAMP = "%Y-%m-%dT%H:%M:%S.%f000Z"
LOG_FORMS: dict[str, Callable[[datetime, int, str], str]] = {
    "plain": nest,
    "docker compose logs -t": lambda time, n, message: f"worker-{n:<3}| {time:{STAMP}} {nest(time, n, message)}",
    "kubectl logs --prefix": lambda time, n, message: f"[pod/{PODS[n]}/app] {time:{STAMP}} {message}",
    "JSON lines": record,
}


def deployment(folder: Path, header: str, entry: str, size: int) -> str:
    roles = ["worker", *["api"] * (size - 1)]
    entries = (entry.format(number=number, role=role, port=3000 + number) for number, role in enumerate(roles))
    (path := folder / f"{size}.yaml").write_text(header + "".join(entries))
    return path.name


def deployments(folder: Path, compose: str | None) -> None:
    (folder / "app.env").write_text("".join(f"SETTING_{number}=value-{number}\n" for number in range(200)))
    for kind, header, entry in (("Kubernetes workloads", "", WORKLOAD), ("Compose services", HEADER, SERVICE)):
        files = {size: deployment(folder, header, entry, size) for size in SIZES}
        compare({f"{size} {kind}": [*CHECK, file] for size, file in files.items()}, folder, runs=9)
        print()
    for size in SIZES[:2] if compose else ():
        peer = [compose, "-p", "shop", "-f", files[size], "config"]
        compare({f"cronctl, {size} services": [*CHECK, files[size]], "docker-compose config": peer}, folder, runs=3)
        print()


def heartbeats(form: str) -> Iterator[tuple[str, str]]:
    """Each beat of 40 processes, newest last and now and then unhealthy, with another line of the same process."""
    time = datetime(2026, 1, 1, tzinfo=UTC)
    while True:
        for process in range(len(PODS)):
            time += timedelta(seconds=random.uniform(14, 16))
            lease = "ok"
            if random.random() < 0.01:
                lease = f"unusable: {random.randint(1, 20)} failure(s) since the last heartbeat, last error: timeout"
            beat = f"CronRole worker: heartbeat, {90 + time.day} jobs registered, lease {lease}"
            other = "GET /v1/assets/3f2a 200 12 ms trace_id=4bf92f3577b34da6a3ce929d0e0e4736"
            yield LOG_FORMS[form](time, process, beat), LOG_FORMS[form](time, process, other)


def logs(folder: Path) -> None:
    """Rates include the command's start. A real log has a heartbeat in thousands of lines."""
    random.seed(1)
    sizes = [(form, megabytes, every) for megabytes, every in ((400, 1000), (200, 1)) for form in LOG_FORMS]
    for form, megabytes, every in (*sizes, ("plain", 200, 10)):
        with (folder / "worker.log").open("wb") as log:
            for beat, other in heartbeats(form):
                log.write((f"{other}\n" * (every - 1) + f"{beat}\n").encode())
                if log.tell() > megabytes * 10**6:
                    break
        name = f"{megabytes} MB, {form}, 1 beat in {every}"
        measure = compare({name: [*CHECK, "--logs", "worker.log"]}, folder, runs=3)[name]
        print(f"{'':<52}{megabytes / measure.seconds:8.0f} MB/s")


def main() -> None:
    compose = os.path.abspath(sys.argv[1]) if len(sys.argv) > 1 else None
    os.environ["CRON_ROLE"] = "worker"
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        compare({"cronctl --version": [CRONCTL, "--version"], "role check --env": [*CHECK, "--env"]}, Path(one))
        print()
        deployments(Path(one), compose)
        logs(Path(other))


if __name__ == "__main__":
    main()
