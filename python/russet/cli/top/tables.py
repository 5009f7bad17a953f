"""Filling Textual's tables."""

from collections.abc import Iterable, Sequence

from rich.text import Text
from textual.widgets import DataTable


def add_rows(table: DataTable[Text], rows: Iterable[Sequence[Text]]) -> None:
    """Textual widens its columns only when idle, and a cell that it draws sooner stays cut."""
    for row in rows:
        for column, cell in zip(table.ordered_columns, row, strict=True):
            column.content_width = max(column.content_width, cell.cell_len)
        table.add_row(*row)
