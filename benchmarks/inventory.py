"""Times `cronctl inventory` beside one ast-grep pattern, and on ten copies of the same source.

Needs a checkout, and ast-grep on PATH or in AST_GREP. For example:

    python benchmarks/inventory.py CHECKOUT --language ts --pattern 'Cron($$$A)' --under src
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from timing import CRONCTL, compare

COPIES = 10


def inventory(path: Path) -> list[str]:
    return [CRONCTL, "inventory", str(path), "--format", "json"]


def count_jobs(path: Path) -> int:
    return len(json.loads(subprocess.run(inventory(path), capture_output=True, check=True).stdout)["jobs"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--language", required=True, help="ast-grep's name for it: ts, python")
    parser.add_argument("--pattern", required=True)
    parser.add_argument("--under", default=".", help="the folder that ast-grep searches; cronctl reads the checkout")
    options = parser.parse_args()
    checkout = options.checkout.resolve()

    peer = [os.environ.get("AST_GREP", "ast-grep"), "run", "-l", options.language, "-p", options.pattern]
    ours = {"cronctl inventory": [CRONCTL, "inventory"], "cronctl inventory --format json": inventory(checkout)}
    compare({"ast-grep": [*peer, "--json=stream", options.under], **ours}, checkout)

    with tempfile.TemporaryDirectory() as scratch:
        large = Path(scratch)
        for copy in range(COPIES):
            shutil.copytree(checkout, large / f"copy{copy}", symlinks=True, ignore=shutil.ignore_patterns(".git"))
        sizes = {"one copy": large / "copy0", f"{COPIES} copies": large}
        compare({f"{name}, {count_jobs(path)} jobs": inventory(path) for name, path in sizes.items()}, runs=3)


if __name__ == "__main__":
    main()
