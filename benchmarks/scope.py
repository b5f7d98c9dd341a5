"""Times `cronctl scope` beside one ast-grep pattern, and on ten copies of the same source.

Needs a NestJS checkout, and ast-grep on PATH or in AST_GREP. For example:

    python benchmarks/scope.py CHECKOUT --pattern 'Cron($$$A)' --under src
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

from timing import CRONCTL, compare

COPIES = 10


def scope(path: Path) -> list[str]:
    return [CRONCTL, "scope", "--source", str(path)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--pattern", required=True)
    parser.add_argument("--under", default=".", help="the folder that ast-grep searches; cronctl reads the checkout")
    options = parser.parse_args()
    checkout = options.checkout.resolve()

    peer = [os.environ.get("AST_GREP", "ast-grep"), "run", "-l", "ts", "-p", options.pattern, "--json=stream"]
    compare({"ast-grep": [*peer, options.under], "cronctl scope": scope(checkout)}, checkout, runs=5)

    with tempfile.TemporaryDirectory() as scratch:
        large = Path(scratch)
        for copy in range(COPIES):
            shutil.copytree(checkout, large / f"copy{copy}", symlinks=True, ignore=shutil.ignore_patterns(".git"))
        compare({"one copy": scope(large / "copy0"), f"{COPIES} copies": scope(large)}, runs=1)


if __name__ == "__main__":
    main()
