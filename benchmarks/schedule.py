"""Times `schedule load` over a year against `inventory`, and the next tick against other libraries.

Usage: python benchmarks/schedule.py CHECKOUT
CHECKOUT is an application's source. The second part needs croniter and cronsim to be importable.
"""

import sys
from datetime import datetime
from itertools import islice
from timeit import repeat

from timing import CRONCTL, compare

from cronctl.schedule import load_zone, parse

EXPRESSIONS = ("* * * * *", "*/5 9-17 * * 1-5", "30 2 * * *", "0 0 1 */3 *")
TICKS = 200


def commands(checkout: str) -> None:
    compare(
        {
            "inventory": [CRONCTL, "inventory", checkout],
            "schedule load, a year (target: 2x)": [CRONCTL, "schedule", "load", checkout, "--to", "+1y"],
            "schedule list, a year": [CRONCTL, "schedule", "list", checkout, "--to", "+1y"],
        }
    )


def ticks() -> None:
    from croniter import croniter
    from cronsim import CronSim

    start = datetime(2030, 1, 1, tzinfo=load_zone("Europe/Zurich"))
    engines = {
        "cronctl": lambda expression: parse(expression).times(start, start.tzinfo),
        "croniter": lambda expression: croniter(expression, start).all_next(datetime),
        "cronsim": lambda expression: CronSim(expression, start),
    }
    print(f"\n{'microseconds a tick':<24}" + "".join(f"{name:>18}" for name in engines))
    for expression in EXPRESSIONS:
        costs = [microseconds(engine, expression) for engine in engines.values()]
        print(f"{expression:<24}" + "".join(f"{cost:10.1f} {cost / costs[0]:6.1f}x" for cost in costs))


def microseconds(engine, expression: str) -> float:
    return min(repeat(lambda: list(islice(engine(expression), TICKS)), number=1, repeat=9)) / TICKS * 1e6


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    commands(sys.argv[1])
    ticks()
