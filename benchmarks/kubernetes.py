"""Holds the Kubernetes backend against a real API server and CronJob controller. With no kubelet, pods are ended by
patching their status. Needs etcd, kube-apiserver, kube-controller-manager, kubectl and openssl, and takes 4 minutes:

    python benchmarks/kubernetes.py
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from timing import CRONCTL

from tests.support.operating import eventually
from tests.support.postgres import free_port


def start_cluster(folder: Path, running: ExitStack) -> subprocess.Popen:
    """On loopback, with a kubeconfig of its own. Returns the controller."""

    def start(command: str) -> subprocess.Popen:
        log = running.enter_context((folder / f"{command.split()[0]}.log").open("w"))
        process = running.enter_context(subprocess.Popen(command.split(), cwd=folder, stdout=log, stderr=log))
        running.callback(process.kill)
        return process

    etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port = free_port()
    subprocess.run(["openssl", "genrsa", "-out", folder / "key", "2048"], check=True, capture_output=True)
    (folder / "tokens").write_text("token,admin,1,system:masters\n")
    config = {
        "clusters": [
            {"name": "c", "cluster": {"server": f"https://127.0.0.1:{port}", "insecure-skip-tls-verify": True}}
        ],
        "users": [{"name": "u", "user": {"token": "token"}}],
        "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "x",
    }
    (folder / "config").write_text(json.dumps(config))
    os.environ |= {"KUBECONFIG": str(folder / "config"), "KUBECACHEDIR": str(folder / "cache")}
    start(f"etcd --data-dir etcd --listen-client-urls {etcd} --advertise-client-urls {etcd} --listen-peer-urls {peer}")
    start(
        f"kube-apiserver --etcd-servers {etcd} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 "
        f"--secure-port {port} --endpoint-reconciler-type none --cert-dir certs --token-auth-file tokens "
        "--service-account-key-file key --service-account-signing-key-file key --service-account-issuer local "
        "--service-cluster-ip-range 10.0.0.0/24 --disable-admission-plugins ServiceAccount"
    )
    eventually(lambda: subprocess.run(["kubectl", "get", "namespace", "default"], capture_output=True).returncode == 0)
    return start(
        "kube-controller-manager --kubeconfig config --controllers cronjob,job --leader-elect=false --secure-port 0"
    )


def kubectl(line: str) -> str:
    return subprocess.run(["kubectl", *shlex.split(line)], check=True, capture_output=True, text=True).stdout


def cronctl(folder: Path, *arguments: str) -> subprocess.CompletedProcess:
    objects = kubectl("get cronjobs,jobs -o json")
    command = [CRONCTL, *arguments, "--kubernetes", "-"]
    return subprocess.run(command, cwd=folder, input=objects, capture_output=True, text=True)


def advice(folder: Path, *arguments: str) -> str:
    [line] = [line.strip() for line in cronctl(folder, *arguments).stderr.splitlines() if "kubectl --" in line]
    return line.removeprefix("kubectl ")


def follow_advice(folder: Path, *arguments: str) -> None:
    line = advice(folder, *arguments)
    print(f"kubectl {line}\n  {kubectl(line)}", end="")


def race(folder: Path) -> None:
    """Each line is run only after something else has happened to its CronJob."""
    create = "create cronjob raced --image none --restart Never --schedule '0 3 * * *'"
    suspend = """patch cronjob raced -p '{"spec": {"suspend": %s}}'"""
    tick = """patch cronjob raced --subresource status -p '{"status": {"lastScheduleTime": "2040-01-01T00:00:00Z"}}'"""
    kubectl(create)
    for action, meanwhile, is_accepted in (
        ("disable", [tick], True),
        ("enable", [suspend % "false", suspend % "true"], False),
        ("enable", [tick.replace("2040", "2041")], True),
        ("disable", ["delete cronjob raced", create], False),
    ):
        line = advice(folder, "switch", action, "--job", "raced")
        for other in meanwhile:
            kubectl(other)
        done = subprocess.run(["kubectl", *shlex.split(line)], capture_output=True, text=True)
        print(f"{action}, after {meanwhile}:\n  {done.stdout}{done.stderr}", end="")
        assert (done.returncode == 0) == is_accepted
    kubectl("delete cronjob raced")


def end_pods(name: str, phase: str) -> bool:
    pods = [pod for pod in kubectl("get pods -o name --field-selector status.phase=Pending").split() if name in pod]
    for pod in pods:
        kubectl(f"""patch {pod} --subresource status --type merge -p '{{"status": {{"phase": "{phase}"}}}}'""")
    return bool(pods)


def main() -> None:
    with tempfile.TemporaryDirectory() as name, ExitStack() as running:
        folder = Path(name)
        controller = start_cluster(folder, running)
        race(folder)

        def wait_for(rule: str) -> None:
            while f"[{rule}]" not in cronctl(folder, "status").stdout:
                time.sleep(3)

        for job, cron in {"payout": "* * * * *", "broken": "* * * * *", "nightly": "0 2 * * *"}.items():
            kubectl(f"create cronjob {job} --image none --restart Never --schedule '{cron}'")
        kubectl("""patch cronjob broken -p '{"spec": {"jobTemplate": {"spec": {"backoffLimit": 0}}}}'""")
        follow_advice(folder, "trigger", "nightly")
        follow_advice(folder, "switch", "disable", "--job", "nightly")
        for job, phase in {"payout": "Succeeded", "broken": "Failed", "nightly": "Succeeded"}.items():
            while not end_pods(job, phase):
                time.sleep(3)
        wait_for("job-failing")
        print(cronctl(folder, "status").stdout, cronctl(folder, "history").stdout, sep="\n")
        if len(sys.argv) > 1:  # to record the objects for the tests
            Path(sys.argv[1]).write_text(kubectl("get cronjobs,jobs -o json"))
        follow_advice(folder, "switch", "enable", "--job", "nightly")

        controller.kill()
        killed = time.monotonic()
        wait_for("scheduler-silent")
        print(f"With a job each minute, red {time.monotonic() - killed:.0f} s after the controller was killed")


if __name__ == "__main__":
    main()
