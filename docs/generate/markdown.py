"""The little Markdown that the references need."""

from collections.abc import Iterable, Sequence


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [_row(headings), "|---" * len(headings) + "|", *map(_row, rows)]
    return "\n".join(lines)


def code(*texts: str) -> str:
    return ", ".join(f"`{text}`" for text in texts if text)


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
