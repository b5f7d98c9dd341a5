"""A table whose last columns are long: owners, reasons, errors."""

from collections.abc import Sequence

from cronctl.output.prose import say_wrapped
from cronctl.output.table import Cell, table
from cronctl.output.terminal import Styled


def print_records(headers: Sequence[str], rows: Sequence[Sequence[Cell]], *, columns: int) -> None:
    """One line a row where that fits. Else the first `columns` stay a table, with the rest labelled below each row."""
    whole = table(headers, rows)
    if len(whole) == len(rows) + 1 or not columns:
        print("\n".join(whole))
        return
    heads = table(headers[:columns], [row[:columns] for row in rows])
    if len(heads) != len(rows) + 1:
        print_records(headers, rows, columns=columns - 1)
        return
    size = max(map(len, headers[columns:])) + 2
    print(heads[0])
    for head, row in zip(heads[1:], rows, strict=True):
        print(head)
        for header, cell in zip(headers[columns:], row[columns:], strict=True):
            text, style = cell if isinstance(cell, Styled) else (cell, None)
            if text:
                label = Styled(f"{header.lower()}:".ljust(size), "dim")
                say_wrapped(text, style, label=label, indent=2)
