"""Rows for a spreadsheet, which must not take a project's text for a formula."""

import csv
import sys
from collections.abc import Iterable, Sequence

from cronctl.output.terminal import visible

FORMULA_STARTS = ("=", "+", "-", "@")


def print_csv(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(headers)
    writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, tuple):
        value = ", ".join(value)
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith(FORMULA_STARTS):
        return "'" + visible(value)
    return visible(value)
