"""`make demo`: real commands on the reference application, in an SQLite file that is made afresh each time."""

import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

ROOT = Path(__file__).parents[1]
DATABASE = ROOT / ".cronctl" / "demo.db"

# Whatever this shell has set, the tour reaches no database, monitor or collector but its own.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("HEARTBEAT_", "OTEL_"))} | {
    "no_proxy": "127.0.0.1",
    "CRONCTL_DATABASE_URL": f"sqlite:///{DATABASE}",
    "CRON_ROLE": "all",
    "DISABLED_PROCESSES": "",
    "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]),
}


class Monitor(BaseHTTPRequestHandler):
    """Stands for the service that alerts when a job's pings stop."""

    def do_GET(self) -> None:
        self.send_response_only(HTTPStatus.NO_CONTENT)
        self.end_headers()


def start_monitor() -> None:
    server = HTTPServer(("127.0.0.1", 0), Monitor)
    Thread(target=server.serve_forever, daemon=True).start()
    for name in ("BILLING", "LIFECYCLE", "SCHEDULER"):
        ENVIRONMENT[f"HEARTBEAT_URL_{name}"] = f"http://127.0.0.1:{server.server_port}/"


def main() -> None:
    start_monitor()
    for file in DATABASE.parent.glob(f"{DATABASE.name}*"):
        file.unlink()

    heading("What is declared? cronctl reads the source, and runs none of it.")
    run("cronctl inventory")

    heading("Where will it run? inventory/compose.yaml splits it into an api and a worker.")
    run("cronctl role check")

    heading("A new SQLite file, with cronctl's tables and the application's.")
    run("cronctl db upgrade --yes")
    run("python -m inventory.sample")
    show_a_lease()

    heading("The scheduler, here as one process with CRON_ROLE=all.")
    with running("cronctl run", until="settled payment"):
        show_a_switch()
        heading("Every run leaves a record.")
        run("cronctl history settle_payments")
    show_a_replay()
    heading(f"That is the tour. These commands still work on {DATABASE.relative_to(ROOT)}.")


def show_a_lease() -> None:
    heading("A run holds a lease, and a live lease is not released by mistake.")
    with running("cronctl run --once collect_due", until="collected obligation"):
        run("cronctl lease list")
        run("cronctl lease release collect_due --reason 'it looks stuck' --yes", may_exit=1)


def show_a_switch() -> None:
    heading("A kill switch holds from the very next tick, and says who threw it and why.")
    run("cronctl switch disable Payments --reason 'the provider is down' --yes")
    run("cronctl switch list")
    run("cronctl switch enable Payments --reason 'the provider is back' --yes")


def show_a_replay() -> None:
    heading("Each organisation has its own local day. The sample's last ran yesterday.")
    run("cronctl lifecycle status subscription_lifecycle", may_exit=1)
    heading("Replay today. Doing it again would change nothing, and send nothing.")
    run("cronctl lifecycle replay subscription_lifecycle --all --reason 'the tour' --yes")
    heading("What happens to one organisation over the next ten days?")
    run("cronctl lifecycle replay subscription_lifecycle --org 2 --from tomorrow --to +10 --dry-run")


def heading(text: str) -> None:
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    print(f"\n\x1b[1;36m# {text}\x1b[0m" if coloured else f"\n# {text}", flush=True)


def run(command: str, *, may_exit: int = 0) -> None:
    print(f"\n$ {command}", flush=True)
    code = subprocess.run(shlex.split(command), cwd=ROOT, env=ENVIRONMENT).returncode
    if code not in (0, may_exit):
        sys.exit(f"The tour stopped: `{command}` exited with {code}.")


@contextmanager
def running(command: str, *, until: str) -> Iterator[None]:
    """Shows the command's output up to a line that holds `until`, and keeps it running through the block."""
    print(f"\n$ {command} &", flush=True)
    process = subprocess.Popen(
        shlex.split(command), cwd=ROOT, env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    try:
        for line in process.stdout or ():
            print(line, end="", flush=True)
            if until in line:
                break
        else:
            sys.exit(f"The tour stopped: `{command}` ended early.")
        yield
    finally:
        process.send_signal(signal.SIGTERM)
        process.communicate()


if __name__ == "__main__":
    main()
