"""How the command-line tools show a time series: its labels, a graph, and its samples."""

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from russet.types.viewers import ITEMS_A_PAGE, Viewer

_COLUMNS, _ROWS = 40, 8
_BARS = " ▁▂▃▄▅▆▇█"
_STEPS_A_ROW = len(_BARS) - 1
_YEAR_10000 = 253_402_300_800_000


def _read(client: Any, key: bytes) -> Iterator[bytes]:
    def ask(*words: object) -> Any:
        return client.execute_command(*words)

    info = dict(_pairs(ask("TS.INFO", key), is_flat=True))
    first, last = info[b"firstTimestamp"], info[b"lastTimestamp"]
    yield b"samples: %d" % info[b"totalSamples"]
    yield from (b"%s=%s" % (name, value) for name, value in _pairs(info[b"labels"], is_flat=False))
    if not info[b"totalSamples"]:
        return
    duration = (last - first) // _COLUMNS + 1
    rows = ask("TS.RANGE", key, first, last, "ALIGN", first, "AGGREGATION", "avg", duration)
    averages = {(time - first) // duration: float(value) for time, value in rows}
    columns = [averages.get(at, math.nan) for at in range((last - first) // duration + 1)]
    lines = ["", *graph(columns), f"{_when(first)} to {_when(last)}", ""]
    yield from map(str.encode, lines)
    while last >= 0 and (rows := ask("TS.REVRANGE", key, "-", last, "COUNT", ITEMS_A_PAGE)):
        yield from (f"{_when(time)}  {float(value)}".encode() for time, value in rows)
        last = rows[-1][0] - 1


def graph(values: Sequence[float]) -> list[str]:
    """A bar for each finite value, with the greatest and the least marked on the axis."""
    if not (finite := list(filter(math.isfinite, values))):
        return []
    least, greatest = min(finite), max(finite)
    # Halves, since the difference of two doubles may be too large for one.
    span = greatest / 2 - least / 2

    def height(value: float) -> int:
        share = (value / 2 - least / 2) / span if span else 0.5
        return 1 + round(share * (_ROWS * _STEPS_A_ROW - 1))

    heights = [height(value) if math.isfinite(value) else 0 for value in values]
    marks = {_ROWS - 1: f"{greatest:.6g}", 0: f"{least:.6g}"}
    width = max(map(len, marks.values()))
    return [
        f"{marks.get(row, ''):>{width}} │"
        + "".join(_BARS[min(max(each - row * _STEPS_A_ROW, 0), _STEPS_A_ROW)] for each in heights)
        for row in reversed(range(_ROWS))
    ]


def _when(time: int) -> str:
    if not 0 <= time < _YEAR_10000:
        return str(time)
    return f"{datetime.fromtimestamp(time // 1000, UTC):%Y-%m-%d %H:%M:%S}.{time % 1000:03}"


def _pairs(reply: Any, *, is_flat: bool) -> Any:
    """Those of a map, in either protocol."""
    if isinstance(reply, dict):
        return reply.items()
    return zip(reply[::2], reply[1::2], strict=True) if is_flat else reply


VIEWER = Viewer(_read)
