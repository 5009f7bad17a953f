"""The view of figures, nodes and slow commands."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Grid, Vertical
from textual.widgets import DataTable, Label, Sparkline

from russet.cli.display import as_line
from russet.cli.top.nodes import Fleet, Node, numbered
from russet.cli.top.tables import add_rows
from russet.declare.replies import raw
from russet.kernel.info import human_size

_POINTS = 60
_SLOW_ROWS = 32


@dataclass(frozen=True)
class Figure:
    title: str
    measure: Callable[[Fleet], float | None]
    show: Callable[[float], str]


def _hit_ratio(source: Fleet | Node) -> float | None:
    hits, misses = source.rate("keyspace_hits"), source.rate("keyspace_misses")
    return hits / (hits + misses) if hits + misses else None


def _worst_lag(fleet: Fleet) -> int | None:
    return max((lag for lag in map(fleet.lag_of, fleet.nodes) if lag is not None), default=None)


def _worst_ping(fleet: Fleet) -> float:
    return max(node.latest.seconds_to_ping for node in fleet.nodes)


def _keys(node: Node) -> int:
    return sum(each["keys"] for each in numbered(node.latest.info, "db"))


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.2f} ms"


_count, _percentage = "{:,.0f}".format, "{:.1%}".format
_FIGURES = (
    Figure("Commands/s", lambda fleet: fleet.rate("total_commands_processed"), _count),
    Figure("Latency", _worst_ping, _milliseconds),
    Figure("Hit ratio", _hit_ratio, _percentage),
    Figure("Memory", lambda fleet: fleet.total("used_memory"), human_size),
    Figure("Evictions/s", lambda fleet: fleet.rate("evicted_keys"), _count),
    Figure("Expiries/s", lambda fleet: fleet.rate("expired_keys"), _count),
    Figure("Clients", lambda fleet: fleet.total("connected_clients"), _count),
    Figure("Replication lag", _worst_lag, human_size),
)


class Tile(Vertical):
    def __init__(self, figure: Figure) -> None:
        super().__init__()
        self.border_title = figure.title
        self._figure = figure
        self._history = deque([0.0] * _POINTS, _POINTS)

    def compose(self) -> ComposeResult:
        yield Label()
        yield Sparkline()

    def show(self, fleet: Fleet) -> None:
        value = self._figure.measure(fleet)
        self._history.append(value or 0)
        self.query_one(Label).update(_or_dash(value, self._figure.show))
        self.query_one(Sparkline).data = list(self._history)


class Overview(Vertical):
    DEFAULT_CSS = """
    Overview Grid { grid-size: 4; height: 10; }
    Overview Tile, Overview DataTable { border: round $primary; }
    Overview Label { text-style: bold; }
    Overview Sparkline { height: 2; }
    Overview #nodes { height: auto; max-height: 50%; }
    Overview #slow { height: 1fr; }
    """

    def compose(self) -> ComposeResult:
        yield Grid(*map(Tile, _FIGURES))
        self._servers = DataTable[Text](id="nodes", cursor_type="none")
        self._slow = DataTable[Text](id="slow", cursor_type="none")
        self._servers.border_title, self._slow.border_title = "Servers", "Slow commands"
        yield from (self._servers, self._slow)

    def on_mount(self) -> None:
        figures = ("Commands/s", "Latency", "Hits", "Memory", "Keys", "Clients", "Lag")
        self._servers.add_columns("Address", "Role", *figures)
        self._slow.add_columns("When", "Server", "Took", "Command")

    def show(self, fleet: Fleet) -> None:
        for tile in self.query(Tile):
            tile.show(fleet)
        _fill(self._servers, [_node_row(fleet, node) for node in fleet.nodes])
        _fill(self._slow, _slow_rows(fleet))


def _node_row(fleet: Fleet, node: Node) -> list[str]:
    if not (info := node.latest.info):
        return [node.name, "down", node.latest.problem[:40]]
    role = {"slave": "replica"}.get(role := info.get("role", "sentinel"), role)
    limit = f" of {human_size(info['maxmemory'])}" if info.get("maxmemory") else ""
    is_cut_off = info.get("master_link_status") == "down"
    return [
        node.name,
        role,
        _count(node.rate("total_commands_processed")),
        _milliseconds(node.latest.seconds_to_ping),
        _or_dash(_hit_ratio(node), _percentage),
        _or_dash(info.get("used_memory"), human_size) + limit,
        _count(_keys(node)),
        _count(info.get("connected_clients", 0)),
        "no link" if is_cut_off else _or_dash(fleet.lag_of(node), human_size),
    ]


def _slow_rows(fleet: Fleet) -> list[list[str]]:
    entries = [(node, entry) for node in fleet.nodes for entry in node.latest.slow_commands]
    entries.sort(key=lambda each: each[1]["start_time"], reverse=True)
    return [
        [
            time.strftime("%X", time.localtime(entry["start_time"])),
            node.name,
            _milliseconds(entry["duration"] / 1e6),
            as_line(entry["command"][:200]),
        ]
        for node, entry in entries[:_SLOW_ROWS]
    ]


def _fill(table: DataTable[Text], rows: list[list[str]]) -> None:
    """Cells are `Text`, so that nothing in them is taken for markup."""
    position, blanks = table.scroll_y, [""] * len(table.columns)
    table.clear()
    padded = ((row + blanks)[: len(blanks)] for row in rows)
    add_rows(table, ([Text(as_line(raw(cell))) for cell in row] for row in padded))
    table.scroll_y = table.scroll_target_y = position


def _or_dash(value: float | None, show: Callable[[float], str]) -> str:
    return "-" if value is None else show(value)
