"""Times `cronctl role check` on generated deployments and logs.

    python benchmarks/roles.py [PATH/TO/docker-compose]

Needs nothing else, and 500 MB of temporary space. With a Compose binary, `docker-compose config` is timed beside it.
"""

import json
import os
import sys
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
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
NOW = datetime.now(UTC)
NEST = f"\x1b[32m[Nest] 7  - \x1b[39m{NOW:%m/%d/%Y, %I:%M:%S %p} \x1b[32m    LOG\x1b[39m [Jobs] "
LOG_FORMS: dict[str, Callable[[str], str]] = {
    "plain": lambda message: f"{NEST}{message}",
    "docker compose logs -t": lambda message: f"worker-1  | {NOW:%Y-%m-%dT%H:%M:%S.%f}000Z {NEST}{message}",
    "JSON lines": lambda message: json.dumps({"time": NOW.isoformat(), "hostname": "worker-1", "msg": message}),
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


def logs(folder: Path) -> None:
    """Rates include the command's start. A real log has a heartbeat in thousands of lines."""
    for form, megabytes, every in (
        *((form, 400, 1000) for form in LOG_FORMS),
        ("plain", 100, 1000),
        ("plain", 200, 10),
        ("plain", 20, 1),
    ):
        other = LOG_FORMS[form]("GET /v1/assets/3f2a 200 12 ms trace_id=4bf92f3577b34da6a3ce929d0e0e4736") + "\n"
        beat = LOG_FORMS[form]("CronRole worker: heartbeat, 139 jobs registered, lease ok") + "\n"
        block = (other * (every - 1) + beat).encode()
        with (folder / "worker.log").open("wb") as log:
            log.writelines(block for _ in range(megabytes * 10**6 // len(block)))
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
