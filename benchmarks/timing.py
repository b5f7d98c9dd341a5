"""Times whole commands side by side. The runs alternate, so that a busy moment costs each command alike."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

CRONCTL = str(Path(sys.executable).with_name("cronctl"))
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed wheel has its bytecode; the first round writes ours


@dataclass(frozen=True)
class Measure:
    seconds: float
    megabytes: float


def once(command: list[str], cwd: Path | None = None) -> Measure:
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        sys.exit(f"{' '.join(command)} exited with {process.returncode}")
    return Measure(seconds, usage.ru_maxrss / 1024)


def compare(commands: dict[str, list[str]], cwd: Path | None = None, runs: int = 11) -> dict[str, Measure]:
    """Prints each command's median time, its ratio to the first command's, and its peak memory."""
    rounds = [{name: once(command, cwd) for name, command in commands.items()} for _ in range(runs + 1)][1:]
    results = {
        name: Measure(median(one[name].seconds for one in rounds), max(one[name].megabytes for one in rounds))
        for name in commands
    }
    base = next(iter(results.values())).seconds
    for name, result in results.items():
        print(f"{name:<52}{result.seconds * 1000:8.0f} ms {result.seconds / base:6.2f}x {result.megabytes:6.0f} MB")
    return results
