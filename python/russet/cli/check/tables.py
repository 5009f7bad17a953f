"""A census as text."""

import heapq
from collections.abc import Iterable, Iterator, Sequence

from russet.cli.check.census import Census, Tally
from russet.cli.display import as_count, as_name
from russet.kernel.info import human_size


def describe(census: Census, functions: int, most: int) -> Iterator[str]:
    whole = _sum(census.by_database.values())
    parts = [f"{as_count(whole.keys, 'key')}, {human_size(whole.size)} in memory"]
    if census.with_deadline:
        parts.append(f"{census.with_deadline:,} with a TTL, {census.expired:,} of them expired")
    if functions:
        parts.append(as_count(functions, "function library", "function libraries"))
    yield from ("", "; ".join(parts))
    if not whole.keys:
        return
    if set(census.by_database) != {0}:
        yield from _tallies("Database", ((str(db), t) for db, t in census.by_database.items()))
    yield from _tallies("Type", sorted(census.by_type.items(), key=lambda row: -row[1].size))
    if most:
        yield from _tallies("Prefix", _prefixes(census, most))
        rows = [(human_size(k.size), k.type, str(k.db), as_name(k.name)) for k in census.largest]
        yield from _table(("Bytes", "Type", "Database", "Largest keys"), rows)


def _prefixes(census: Census, most: int) -> Iterator[tuple[str, Tally]]:
    shown = dict(heapq.nlargest(most, census.by_prefix.items(), key=lambda row: row[1].size))
    for prefix, tally in shown.items():
        yield as_name(prefix) if prefix else "(none)", tally
    if others := len(census.by_prefix) - len(shown):
        rest = (tally for prefix, tally in census.by_prefix.items() if prefix not in shown)
        yield f"({others:,} more)", _sum(rest)


def _sum(tallies: Iterable[Tally]) -> Tally:
    whole = Tally()
    for tally in tallies:
        whole.keys += tally.keys
        whole.size += tally.size
    return whole


def _tallies(heading: str, rows: Iterable[tuple[str, Tally]]) -> Iterator[str]:
    cells = [(f"{tally.keys:,}", human_size(tally.size), name) for name, tally in rows]
    return _table(("Keys", "Bytes", heading), cells)


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Names come last, since the width of a user's text cannot be known."""
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    yield ""
    for *figures, name in (headings, *rows):
        yield "  ".join(["", *map(str.rjust, figures, widths), name])
