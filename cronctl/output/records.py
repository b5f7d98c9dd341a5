"""A table whose last columns are long: owners, reasons, errors."""

from collections.abc import Sequence

from cronctl.output.prose import say_wrapped
from cronctl.output.table import GAP, Cell, as_styled, table
from cronctl.output.terminal import Styled


def print_records(headers: Sequence[str], rows: Sequence[Sequence[Cell]], *, columns: int) -> None:
    """One line a row where that fits. Else the first `columns` stay a table, with the rest labelled below each row."""
    one_line_each = len(rows) + 1  # and the header
    whole = table(headers, rows)
    if len(whole) == one_line_each or not columns:
        print("\n".join(whole))
        return
    lines = table(headers[:columns], [row[:columns] for row in rows])
    if len(lines) != one_line_each:
        print_records(headers, rows, columns=columns - 1)
        return
    print(lines[0])
    for line, row in zip(lines[1:], rows, strict=True):
        print(line)
        _print_labelled(headers[columns:], row[columns:])


def _print_labelled(headers: Sequence[str], cells: Sequence[Cell]) -> None:
    label_width = max(map(len, headers)) + len(": ")
    for header, cell in zip(headers, cells, strict=True):
        text, style = as_styled(cell)
        if text:
            label = Styled(f"{header.lower()}:".ljust(label_width), "dim")
            say_wrapped(text, style, label=label, indent=GAP)
