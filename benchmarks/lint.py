"""Times lint, diff and schedule load against inventory.

Usage: python benchmarks/lint.py CHECKOUT [REF]

CHECKOUT is a git checkout of an application with scheduled jobs. REF is what diff compares it with, by default HEAD.
"""

import sys
from pathlib import Path

from timing import CRONCTL, compare

LIMITS = {"lint": 1.25, "diff": 2.5, "schedule load, a year": 2.0}


def main(checkout: str, ref: str = "HEAD") -> None:
    year = ["--from", "2026-01-01T00:00:00Z", "--to", "2027-01-01T00:00:00Z"]
    commands = {
        "inventory": [CRONCTL, "inventory"],
        "lint": [CRONCTL, "lint"],
        "diff": [CRONCTL, "diff", ref],
        "schedule load, a year": [CRONCTL, "schedule", "load", *year],
    }
    results = compare(commands, cwd=Path(checkout))
    for name, limit in LIMITS.items():
        ratio = results[name].seconds / results["inventory"].seconds
        print(f"{name}: {ratio:.2f}x of inventory, {'within' if ratio <= limit else 'OVER'} {limit}x")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
